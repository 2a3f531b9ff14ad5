"""Tuning the priorities within one run, on the user's own score."""

from ._search import Search as Search
