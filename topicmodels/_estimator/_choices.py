"""What the estimator's "auto" stands for, and the mistakes that need no documents to be found."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import torch

from gradcombine import MSOO
from topicmodels import _defaults as defaults
from topicmodels._checks import check_integer, check_positive, check_rate
from topicmodels._defaults import AUTO
from topicmodels._estimator._fitted import check_ranking, ranking_for, usable_device
from topicmodels._estimator._steering import check_seed_words
from topicmodels._models._mixture import Mixture
from topicmodels._models._registry import model_class

type Parameters = Mapping[str, Any]


def settled(parameters: Parameters) -> dict[str, Any]:
    """Return the parameters with no "auto" among them."""
    choices = {"model": defaults.MODEL, "solver": defaults.SOLVER, "lam": defaults.LAM}
    chosen = {
        name: choices[name] if name in choices and is_auto(value) else value
        for name, value in parameters.items()
    }
    ranking = ranking_for(model_class(chosen["model"]), chosen["word_ranking"])
    return chosen | {"word_ranking": ranking}


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value.lower() == AUTO


def find_neural_settings(parameters: Parameters) -> list[str]:
    """Return the names of the given settings that only a neural model uses."""
    names = [name for name in ("solver", "lam") if not is_auto(parameters[name])]
    names += [name for name in ("epochs", "batch_size", "lr") if parameters[name] is not None]
    if parameters["msoo_options"]:
        names.append("msoo_options")
    return names + [n for n in parameters["model_options"] or () if n not in Mixture._options()]


def check_parameters(given: Parameters) -> None:
    check_ranking(given["word_ranking"])
    if "seed" in (given["model_options"] or {}):
        raise ValueError("The seed is no option of the model. Give random_state (--seed).")
    if is_auto(given["model"]) and (neural_settings := find_neural_settings(given)):
        raise ValueError(
            f"The default model, the mixture, does not use {', '.join(neural_settings)}; its "
            f"options are {', '.join(Mixture._options())}. To train a neural model, name it: "
            '--model ecrtm, or model="ecrtm" in Python.'
        )
    parameters = settled(given)
    check_integer("n_topics", parameters["n_topics"], 2)
    kind = model_class(parameters["model"])
    kind._check_options(parameters["model_options"] or {})
    for name, least in (("epochs", 1), ("batch_size", 2)):
        if parameters[name] is not None:
            check_integer(name, parameters[name], least)
    if parameters["lr"] is not None:
        check_positive("lr", parameters["lr"])
    if isinstance(parameters["random_state"], Integral):
        check_integer("The seed", parameters["random_state"], 0)
    check_rate("min_fit", parameters["min_fit"])
    check_integer("stability", parameters["stability"], 0)
    check_seed_words(parameters["seed_words"], kind, parameters["n_topics"])
    usable_device(parameters["device"])
    if parameters["solver"] is not None:
        idle = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
        MSOO(idle, parameters["solver"], **msoo_options(parameters))


def msoo_options(parameters: Parameters) -> dict[str, Any]:
    if parameters["solver"] is None:
        return {}
    return {"lam": parameters["lam"], **(parameters["msoo_options"] or {})}
