"""The report's numbers, its table, and the warnings."""

import re
import warnings

import numpy as np
import pytest
import torch

from gradcombine import MSOO, Solution, Solver
from tests.core.models import Net, flat_grad, jacobian, linear_losses, sgd


def run(rows, steps=1, **options):
    x, losses = linear_losses(rows)
    opt = MSOO(torch.optim.SGD([x], lr=0), **options)
    for _ in range(steps):
        opt.step(dict(zip(["task", "small"], losses(), strict=True)))
    return opt


def test_the_numbers_describe_the_step():
    model = Net()
    losses = model()
    rows = jacobian(losses.values(), model.parameters())
    opt = MSOO(sgd(model), lam=0.4, length="solver")
    assert opt.report is None

    opt.backward(losses)

    report, direction = opt.report, flat_grad(model.parameters())
    units = rows / rows.norm(dim=1, keepdim=True)
    assert report.names == tuple(losses)
    np.testing.assert_allclose(report.losses, [loss.item() for loss in losses.values()])
    np.testing.assert_allclose(report.norms, rows.norm(dim=1).numpy())
    np.testing.assert_allclose(report.cosines, (units @ units.T).numpy())
    weights = report.solver_weights
    np.testing.assert_allclose(report.effective_weights, weights + 0.4 * weights.sum())
    parts = report.effective_weights * (rows @ direction / direction.square().sum()).numpy()
    np.testing.assert_allclose(report.shares, parts)


def test_the_table():
    report = run([[3, 4], [-4, 0]], solver=lambda gramian: [1, 2], lam=0).report
    title, header, *rows = str(report).splitlines()
    assert title == "Step 1"
    assert [row.split() for row in rows] == [
        ["task", "1", "0", "1", "1", "5", "0.02439", "small", "(-0.60)"],
        ["small", "1", "0", "2", "2", "4", "0.9756", "task", "(-0.60)"],
    ]
    assert re.search("value.*lambda.*solver.*effective.*norm.*share", header)
    assert {len(row) for row in rows} == {len(header)}


def test_it_says_when_it_is_stale():
    assert "stale" not in str(run(np.eye(2), refresh=5).report)
    assert "stale" in str(run(np.eye(2), steps=2, refresh=5).report)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ratio", "options", "advised"),
    [
        (3.1, {"lam": 0.5}, True),
        (2.9, {"lam": 0.5}, False),
        (100, {"lam": 0}, False),
        (100, {"normalize": True}, False),
        (100, {"exempt": "small"}, False),
    ],
)
def test_it_advises_without_warning_when_lambda_cannot_close_the_gap(ratio, options, advised):
    text = str(run([[ratio, 0], [0, 1]], **options).report)

    assert ('normalize="auto"' in text and "exempt=" in text) == advised


@pytest.mark.parametrize(
    ("steps", "options", "count"),
    [
        (60, {"lam": 0}, 1),
        (60, {"lam": 0, "refresh": 10}, 1),
        (60, {"lam": 0, "solver": "mgda"}, 1),
        (5, {"lam": 0}, 0),
        (60, {}, 0),
        (60, {"lam": 0, "normalize": True}, 0),
        (60, {"lam": 0, "exempt": "small"}, 0),
        (60, {"priorities": [1, 1e6]}, 0),
    ],
)
def test_a_lasting_thousandfold_boost_warns_once(steps, options, count):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run([[1, 0], [0, 1e-6]], steps, **options)

    assert len(caught) == count
    assert all("exempt=['small']" in str(warning.message) for warning in caught)


def test_a_fallback_is_in_every_report_and_warns_once():
    class Failing(Solver):
        def solve(self, problem, state):
            return Solution(np.ones(2), fallback="it used equal weights.")

    with pytest.warns(RuntimeWarning, match="equal weights") as caught:
        opt = run(np.eye(2), steps=3, solver=Failing())

    assert len(caught) == 1
    assert "equal weights" in str(opt.report)
