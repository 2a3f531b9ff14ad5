"""Migrations of the estimator parameters that earlier releases stored."""

from typing import Any

from topicmodels._defaults import ADDED_PARAMETERS
from topicmodels._estimator._choices import Parameters, find_neural_settings, is_auto

# The pickles of releases 0.1.0 and 0.2.0 have no version.
PICKLE_VERSION = 1


def migrate_parameters(parameters: Parameters) -> dict[str, Any]:
    """Name the model that release 0.2.0 chose for ``model="auto"`` with a neural setting."""
    if is_auto(parameters["model"]) and find_neural_settings(parameters):
        return {**parameters, "model": "ecrtm"}
    return dict(parameters)


def migrate_estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of a pickled ``TopicModel`` of any release."""
    state = dict(state)
    if state.pop("_pickle_version", None) is not None:
        return state
    state = migrate_parameters(ADDED_PARAMETERS | state)
    fitted = state.get("_fitted")
    if fitted is not None and fitted.profile is None and state["word_ranking"] == "correlation":
        # Without a profile, the stored word scores are the only ranking that the model has.
        state["word_ranking"] = fitted.parameters["word_ranking"]
    return state
