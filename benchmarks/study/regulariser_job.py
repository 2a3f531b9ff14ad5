"""Train a model whose last loss is a regulariser that is no weight penalty, at a constant rate."""

from __future__ import annotations

import warnings
from pathlib import Path

import torch

from benchmarks.study.autoencoders import Autoencoder, Decorrelated, Sparse, Variational
from benchmarks.study.ppo import Ppo
from benchmarks.study.records import Metrics, Settings
from gradcombine import MSOO

_MODELS: dict[str, type[Autoencoder | Ppo]] = {
    "vae": Variational,
    "sparse": Sparse,
    "decorrelated": Decorrelated,
    "ppo": Ppo,
}


def run(data: Path, settings: Settings, seed: int) -> Metrics:
    """Return the model's scores, and whether a warning told the user to exempt a loss."""
    torch.manual_seed(seed)
    model = _MODELS[settings["model"]](**settings["options"])
    adam = torch.optim.Adam(model.network.parameters(), settings["lr"], fused=True)
    msoo = MSOO(adam, **settings["training"]) if settings["training"]["solver"] else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for losses in model.batches():
            if msoo is not None:
                msoo.step(losses)
                continue
            sum(losses[1:], losses[0]).backward()
            adam.step()
            adam.zero_grad()
    with torch.no_grad():
        return model.scores() | {"warned": any("exempt=" in str(w.message) for w in caught)}
