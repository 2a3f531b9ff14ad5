"""Time a whole step beside the plain sum's, its floor and TorchJD's, and write a record.

    python -m benchmarks.step [--threads 2] [--device cuda] [WORKLOAD ...]

TorchJD is first tried in each of its modes, and the fastest then takes turns with ours. A run of
named workloads is only printed.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from typing import Any

import numpy as np
import torch

from benchmarks import recording, step_tables, stepping
from benchmarks.measuring import interleaved, median_and_interval, peak_bytes, within
from benchmarks.profiling import shares
from benchmarks.stepping import Step
from benchmarks.workloads import WORKLOADS, TrunkAndHeads, Workload, twin

_FINALISTS = 3


def rivals(model: Workload) -> dict[str, Step]:
    """Return TorchJD's ways to train this model: chunk sizes, each with both Gramians."""
    steps = {}
    for chunk in [None, 1, *([4] if len(model()) > 4 else [])]:
        for by_parameter in (False, True):
            mode = f"chunks of {chunk or 'all'}{', by parameter' * by_parameter}"
            steps[f"`backward`, {mode}"] = stepping.torchjd(twin(model), chunk, by_parameter)
            if isinstance(model, TrunkAndHeads):
                step = stepping.torchjd_trunk(twin(model), chunk, by_parameter)
                steps[f"`mtl_backward`, {mode}"] = step
    try:
        (engine := stepping.torchjd_engine(twin(model)))()
    except (RuntimeError, ValueError) as error:
        print(f"  TorchJD's Engine cannot train this model: {error}", file=sys.stderr)
        return steps
    return steps | {"`Engine`": engine}


def ways(model: Workload) -> dict[str, Step]:
    steps = {
        "plain": stepping.plain(twin(model)),
        "floor": stepping.floor(twin(model)),
        "exact": stepping.ours(twin(model)),
        "held": stepping.held(twin(model)),
        "sum": stepping.weighted_sum(twin(model)),
    }
    if isinstance(model, TrunkAndHeads):
        steps["features"] = stepping.ours_at_features(twin(model))
    return steps


def run(name: str, device: torch.device, budget: float) -> dict[str, Any]:
    torch.manual_seed(0)
    model = WORKLOADS[name]().to(device)
    steps, modes = ways(model), rivals(model)
    others = {"literal": stepping.literal(twin(model)), "batched": stepping.batched(twin(model))}
    interleaved(modes | others, rounds=1)  # Adam makes its state.
    trials = within(budget / 8, modes | others | {"plain": steps["plain"]}, least=2)
    tried = {way: float(np.median(trials[way] / trials["plain"])) for way in modes | others}
    finalists = {mode: modes[mode] for mode in sorted(modes, key=tried.__getitem__)[:_FINALISTS]}
    final = within(budget / 8, finalists, least=3)
    best = min(final, key=lambda mode: final[mode].mean())

    interleaved(steps, rounds=3)  # The first steps also check the model.
    steps["torchjd"] = modes[best]
    seconds = within(budget, steps, least=13)
    pairs = [(way, "plain") for way in steps]
    pairs += [("exact", "floor"), ("torchjd", "floor"), ("torchjd", "exact")]
    return {
        "plain seconds": float(np.median(seconds["plain"])),
        "rounds": len(seconds["plain"]),
        "ratios": {
            f"{a}/{b}": median_and_interval(seconds[a] / seconds[b]) for a, b in pairs if a != b
        },
        "tried": tried,
        "best mode": best,
        "peak bytes": {way: peak_bytes(step, device) for way, step in steps.items()},
        "gradient bytes": stepping.gradient_bytes(model),
        "shares": shares(steps["exact"]) if device.type == "cpu" else {},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a whole step beside its rivals.")
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--seconds", type=float, default=60, help="of timing for each workload")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}; choose from {', '.join(WORKLOADS)}")
    torch.set_num_threads(arguments.threads)

    # torch warns wherever vmap has no rule for an operation.
    warnings.simplefilter("ignore")

    figures, device = {}, arguments.device
    for name in arguments.workloads or WORKLOADS:
        print(f"Timing {name}", file=sys.stderr)
        try:
            figures[name] = run(name, device, arguments.seconds)
        except (OSError, ImportError) as error:  # LoRA's model needs the hub, and peft.
            print(f"  Left out: {error}", file=sys.stderr)
    if not arguments.workloads:
        name = f"step-{device.type}-{arguments.threads}"
        recording.save(name, figures, "torchjd", device=device)
    print(step_tables.all_of(figures))


if __name__ == "__main__":
    main()
