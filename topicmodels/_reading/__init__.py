"""Read documents from the files that people keep them in."""

from topicmodels._reading._arguments import add_arguments, read_from_arguments
from topicmodels._reading._documents import Documents
from topicmodels._reading._formats import is_topmost, read_documents

__all__ = ["Documents", "add_arguments", "is_topmost", "read_documents", "read_from_arguments"]
