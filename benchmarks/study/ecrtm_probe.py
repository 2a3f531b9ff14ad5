"""Print ECRTM's first gradients, and the variance that its encoder's batch norm then sees.

    python -m benchmarks.study.ecrtm_probe DATA_FOLDER

With TopMost installed, it also prints that ECRTM's first gradient on the same batch.
"""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np
import torch

from benchmarks.ecrtm_epoch import topmost_model
from benchmarks.ecrtm_settings import BATCH_SIZE, LEARNING_RATE, N_TOPICS, SETTINGS, make_parser
from topicmodels import ECRTM, read_topmost, train

_EPOCHS, _FIRST_STEPS = 5, 6


def main() -> None:
    folder = make_parser(__doc__).parse_args().folder
    torch.set_num_threads(1)
    corpus, settings = read_topmost(folder), SETTINGS[folder.name]
    model, norms, log_variances = ECRTM.from_corpus(corpus, N_TOPICS, **settings), [], []
    model.get_submodule("_encoder.log_variance").register_forward_hook(
        lambda *call: log_variances.append(call[-1].max().item())
    )
    train(
        model,
        corpus,
        epochs=_EPOCHS,
        lr=LEARNING_RATE,
        on_step=lambda step: norms.append(step.optimizer.report.norms),
    )
    print("Step, largest log variance, and the gradients' norms: reconstruction, KL, ECR")
    for step in range(_FIRST_STEPS):
        print(step + 1, *(f"{x:10.3g}" for x in (log_variances[step], *norms[step])))
    print("Median norms:", *(f"{x:.3g}" for x in np.median(norms, axis=0)))
    spread = model.get_buffer("_encoder.mean.1.running_var").median()
    print(f"Median variance before the mean's batch norm, after {_EPOCHS} epochs: {spread:.2g}")
    if find_spec("topmost"):
        theirs = topmost_model(corpus, settings)
        first = np.random.default_rng([0, 0]).permutation(len(corpus))[:BATCH_SIZE]
        theirs(torch.from_numpy(corpus.counts[first].toarray()))["loss"].backward()
        grads = [p.grad.flatten() for p in theirs.parameters() if p.grad is not None]
        print(f"TopMost's first gradient: {torch.cat(grads).norm():.3g}")


if __name__ == "__main__":
    main()
