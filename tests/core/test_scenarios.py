"""Over random scenarios: the gradient is the reported one, and an interruption changes no bit."""

import io
import pickle
import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from tests.core.models import assert_unchanged, flat_grad, jacobian, snapshot
from tests.core.scenarios import NAMES, STEPS, Run, Scenario

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SEEDS = [*range(50), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(50, 200))]


def true_rows(run, step):
    """Each loss's gradient, summed over the step's micro-batches."""
    params = list(run.model.parameters())
    nothing = 0 * params[0].sum()
    return sum(
        jacobian([nothing if loss is None else loss for loss in forward()[0].values()], params)
        for forward in run.micro_batches(step)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gradient_is_the_reported_weights_times_the_true_gradients(seed, device):
    scenario = Scenario.drawn(seed)
    run, seen = Run(scenario, device), []
    run.opt.inner.on_update = lambda: seen.append(flat_grad(run.model.parameters()))
    trunk = sum(param.numel() for param in run.model.trunk.parameters())
    priorities = [(scenario.options["priorities"] or {}).get(name, 1.0) for name in NAMES]
    for step in range(STEPS):
        rows = true_rows(run, step)
        run.step(step)
        report = run.opt.report
        assert (report.step, len(seen)) == (step + 1, step + 1)
        if report.effective_weights is not None:
            expected = rows.new_tensor(report.effective_weights) @ rows
            if scenario.solve_on:
                if report.multipliers is not None:
                    priorities[2] = report.multipliers[2]
                expected[trunk:] = (rows.new_tensor(priorities) @ rows)[trunk:]
            torch.testing.assert_close(seen[-1], expected, rtol=1e-9, atol=1e-9)
        if report.gramian is not None and not report.stale and not scenario.features:
            solved = (rows[:, :trunk] if scenario.solve_on else rows).cpu()
            np.testing.assert_allclose(report.gramian, solved @ solved.T, atol=1e-9)


def resumed_from_its_state(run, step):
    torch.save((run.model.state_dict(), run.opt.state_dict()), file := io.BytesIO())
    weights, state = torch.load(io.BytesIO(file.getvalue()))
    run = Run(run.scenario, next(run.model.parameters()).device)
    run.model.load_state_dict(weights)
    run.opt.load_state_dict(state)
    return run


def pickled(run, step):
    return pickle.loads(pickle.dumps(run))


def given_a_nan(run, step):
    raising = run.scenario.options["on_nonfinite"] == "raise"
    with pytest.raises(FloatingPointError) if raising else nullcontext():
        run.step(step, factor=torch.nan)
    return run


def abandoned_before_the_update(run, step):
    for forward in run.micro_batches(step):
        losses, hidden = forward()
        run.opt.accumulate(losses, features=hidden if run.scenario.features else None)
    run.opt.backward(run.model(0)[0])
    run.opt.zero_grad()
    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_interruptions_change_no_bit(seed, device):
    scenario, rng = Scenario.drawn(seed), random.Random(seed)
    straight, interrupted = Run(scenario, device), Run(scenario, device)
    kinds = [resumed_from_its_state, pickled, given_a_nan, abandoned_before_the_update]
    for step in range(STEPS):
        straight.step(step)
        interrupted = rng.choice(kinds)(interrupted, step)
        interrupted.step(step)
    assert_unchanged(snapshot(straight.model, straight.opt), interrupted.model, interrupted.opt)
