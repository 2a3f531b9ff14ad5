"""The record of a run: its bounded store, its file and its figure."""

from ._history import History as History
