"""From texts to word counts."""

from topicmodels._text._vectorizer import Vectorizer

__all__ = ["Vectorizer"]
