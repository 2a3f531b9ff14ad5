"""The scikit-learn estimator: documents in, topics out, for every model."""

from topicmodels._extras import require

# First, so that a missing extra gives its install command.
require("sklearn")

from topicmodels._estimator._topic_model import TopicModel  # noqa: E402

__all__ = ["TopicModel"]
