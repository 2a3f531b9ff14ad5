"""One self-contained web page about a model's topics."""

from topicmodels._report._page import write_report

__all__ = ["write_report"]
