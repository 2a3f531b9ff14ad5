"""Options that meet."""

import pytest
import torch
from torch.optim import SGD

from gradcombine import MSOO, Constant
from tests.core.test_mistakes import ones, pair


def test_held_weights_keep_the_priority_of_a_loss_that_had_no_gradient():
    weights = []
    for priority in (0, 1, 3):
        opt = MSOO(SGD([x := ones()], lr=1e-3), lam=0, refresh=9, priorities={"hinge": priority})
        for _ in range(2):
            opt.step({**pair(x), "hinge": (x - 9).relu().sum()})
        assert opt.report.stale
        weights.append(opt.report.effective_weights[2])
    assert weights[1] > 0
    assert weights == pytest.approx([0, weights[1], 3 * weights[1]])


def test_a_loss_that_arrives_in_a_later_micro_batch_gets_its_own_weight():
    opt = MSOO(SGD([x := ones()], lr=1e-3), Constant([1, 0.001]), 0, refresh=9)
    opt.step({**pair(x), "b": None})
    opt.accumulate({**pair(x), "b": None})
    opt.step(pair(x))
    assert opt.report.effective_weights.tolist() == [1, 0.001]


def test_a_loss_that_misses_solve_on_leaves_a_solver_of_loss_values():
    trunk, head, alone = ones(), ones(), ones()
    MSOO(SGD([trunk, head], lr=0.1), "famo", 0, solve_on=trunk).step(
        {**pair(trunk), "head": 1e-5 * head.sum()}
    )
    MSOO(SGD([alone], lr=0.1), "famo", 0).step(pair(alone))
    torch.testing.assert_close(trunk, alone)


@pytest.mark.parametrize("frozen", [False, True])
def test_heads_get_the_priorities_on_solved_and_held_steps_even_with_the_trunk_frozen(frozen):
    trunk, head = ones(), ones()
    opt = MSOO(SGD([trunk, head], lr=0.01), solve_on=trunk, priorities={"head": 5}, refresh=9)
    trunk.requires_grad_(not frozen)
    for _ in range(2):
        opt.step({"a": pair(trunk)["a"] + head.sum(), "head": head.sum()})
    assert opt.report.stale
    torch.testing.assert_close(head, torch.full((3,), 1 - 2 * 0.01 * 6))


def test_float32_gradients_of_bfloat16_parameters():
    x = ones(40, dtype=torch.bfloat16)
    x.grad_dtype = torch.float32
    MSOO(SGD([x], lr=0.1), "pcgrad", 0).backward([x.sum(), 2 * x.sum()])
    torch.testing.assert_close(x.grad, torch.full((40,), 3.0))


@pytest.mark.parametrize("solver", ["moco", "fairgrad", "famo"])
def test_with_every_loss_exempt_the_step_is_the_plain_sums(solver):
    MSOO(SGD([x := ones()], lr=0.1), solver, exempt=["a", "b"]).backward(pair(x))
    assert x.grad.tolist() == [2, -2, -2]
