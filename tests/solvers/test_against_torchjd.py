"""Agreement with TorchJD wherever the definitions coincide. Its iterative solves are loose."""

import numpy as np
import pytest
import torch

import gradcombine as gc
from tests.solvers.harness import Run, assert_close, jacobian

aggregation = pytest.importorskip("torchjd.aggregation")
scalarization = pytest.importorskip("torchjd.scalarization")
pytestmark = pytest.mark.filterwarnings("ignore")


def ramp(count):
    return torch.linspace(0.2, 1, count, dtype=torch.float64)


def smoothed_imtl_g():
    weighting = aggregation.CRMOGMWeighting(aggregation.IMTLGWeighting())
    return lambda rows: weighting(rows @ rows.T) @ rows


# Each makes our solver, TorchJD's and a tolerance, for n losses.
AGGREGATORS = {
    "sum": lambda n: ("sum", aggregation.Sum(), 1e-12),
    "mean": lambda n: ("mean", aggregation.Mean(), 1e-12),
    "constant": lambda n: (gc.Constant(ramp(n)), aggregation.Constant(ramp(n)), 1e-12),
    "fairgrad": lambda n: ("fairgrad", aggregation.FairGrad(0.5), 1e-5),
    "imtl-g": lambda n: ("imtl-g", aggregation.IMTLG(), 1e-9),
    "config": lambda n: (gc.ConFIG(ramp(n)), aggregation.ConFIG(ramp(n)), 1e-9),
    "aligned-mtl": lambda n: ("aligned-mtl", aggregation.AlignedMTL(), 1e-9),
    "aligned-mtl-median": lambda n: (
        gc.AlignedMTL(ramp(n), "median"),
        aggregation.AlignedMTL(ramp(n), "median"),
        1e-9,
    ),
    "upgrad": lambda n: (gc.UPGrad(ramp(n)), aggregation.UPGrad(ramp(n)), 2e-3),
    "dualproj": lambda n: (gc.DualProj(ramp(n)), aggregation.DualProj(ramp(n)), 2e-3),
    "pcd": lambda n: (gc.PCD(0.3, 0.9), aggregation.PCD(0.3, 0.9), 1e-7),
    "cr-mogm": lambda n: (gc.CRMOGM("imtl-g"), smoothed_imtl_g(), 1e-9),
    "trimmed-mean": lambda n: ("trimmed-mean", aggregation.TrimmedMean(int(n > 2)), 1e-12),
    "graddrop": lambda n: (gc.GradDrop(leak=1), aggregation.GradDrop(leak=torch.ones(n)), 1e-12),
}


def assert_agree(solver, theirs, tolerance, count, steps=3, factor=1):
    run = Run(solver)
    for seed in range(steps):
        rows = jacobian("independent", count, seed)

        assert_close(run.step(rows), factor * theirs(torch.tensor(rows)).numpy(), tolerance)


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("name", AGGREGATORS)
def test_aggregators(name, count):
    assert_agree(*AGGREGATORS[name](count), count)


@pytest.mark.parametrize("name", ["PCGrad", "GradVac"])
def test_surgery_on_two_losses_where_the_order_is_not_random(name):
    assert_agree(name, getattr(aggregation, name)(), 1e-6, count=2, steps=10)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_mgda_is_as_short_as_the_frank_wolfe_answer_or_a_little_shorter(count):
    rows = jacobian("independent", count)
    theirs = aggregation.MGDA()(torch.tensor(rows)).norm().item()

    assert 0.97 * theirs < np.linalg.norm(Run("mgda").step(rows)) < (1 + 1e-12) * theirs


@pytest.mark.requires_cvxpy
@pytest.mark.parametrize("count", [2, 3, 6])
def test_cagrad(count):
    assert_agree("cagrad", aggregation.CAGrad(0.5), 1e-3, count)


def test_nash_mtl():
    # Recorded from TorchJD 0.18's NashMTL(3), whose solver ecos has no wheels for Python 3.14.
    expected = [0.112653, -0.193439, 0.252174, -0.188811, -0.352515, -0.370886, -0.76735]

    assert_close(Run("nash-mtl").step(jacobian("independent", 3, 0)), np.array(expected), 1e-3)


def test_excessmtl_with_a_warm_up_up_to_the_factor_n():
    theirs = aggregation.ExcessMTL(robust_step_size=0.5, n_warmup_steps=2)

    assert_agree(gc.ExcessMTL(lr=0.5, warmup=2), theirs, 1e-6, count=3, steps=6, factor=3)


def test_krum_with_one_neighbour_where_squaring_distances_changes_nothing():
    assert_agree(gc.Krum(2, selected=2), aggregation.Krum(2, n_selected=2), 1e-12, count=5)


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("name", ["modo", "modo-tuned", "sdmgrad", "sdmgrad-tuned"])
def test_solvers_of_two_batches(name, count):
    preference = ramp(count) / ramp(count).sum()
    solver, theirs = {
        "modo": (name, aggregation.MoDoWeighting()),
        "modo-tuned": (gc.MoDo(0.01, 2), aggregation.MoDoWeighting(0.01, 2)),
        "sdmgrad": (gc.SDMGrad(lr=10), aggregation.SDMGradWeighting()),
        "sdmgrad-tuned": (
            gc.SDMGrad(0.6, preference, 0.05, 0.8, 3),
            aggregation.SDMGradWeighting(0.05, 0.8, 3, 0.6, preference),
        ),
    }[name]
    run, rows = Run(solver), jacobian("independent", count)
    # Their SDMGrad adds 1e-8 to a scale, and its overshooting steps magnify that.
    drown = 2.0**60 if "sdmgrad" in name else 1
    for seed in range(1, 7):
        odd, even = (rows + 0.3 * jacobian("independent", count, seed + half) for half in (0, 9))
        run.step((odd + even) / 2, cross=odd @ even.T)

        assert_close(run.weights, theirs(drown * torch.tensor(odd @ even.T)).numpy(), 1e-6)


def batches():
    return torch.tensor(np.random.default_rng(0).uniform(0.5, 3, (8, 3)), requires_grad=True)


def weights_of(scalarizer, losses):
    return torch.autograd.grad(scalarizer(losses), losses, retain_graph=True)[0].numpy()


def our_weights(run, losses):
    return run.step(np.eye(3), losses.detach().numpy())


@pytest.mark.parametrize(
    ("solver", "theirs"),
    [
        (gc.GeometricMean(), scalarization.GeometricMean()),
        (gc.STCH(0.5), scalarization.STCH(0.5)),
        (gc.COSMOS(2, ramp(3)), scalarization.COSMOS(2, ramp(3))),
        (gc.PBI(5, ramp(3), -ramp(3)), scalarization.PBI(5, ramp(3), -ramp(3))),
    ],
    ids=["geometric-mean", "stch", "cosmos", "pbi"],
)
def test_stateless_scalarizers(solver, theirs):
    for losses in batches():
        assert_close(our_weights(Run(solver), losses), weights_of(theirs, losses))


@pytest.mark.parametrize(("name", "kind"), [("imtl-l", "IMTLL"), ("uncertainty", "UW")])
def test_learned_scales_under_adam(name, kind):
    run, theirs = Run(name), getattr(scalarization, kind)(3).double()
    adam = torch.optim.Adam(theirs.parameters(), lr=0.025)
    for losses in batches():
        assert_close(our_weights(run, losses), weights_of(theirs, losses), 1e-7)
        adam.zero_grad()
        theirs(losses).backward()
        adam.step()


def test_dwa_with_an_epoch_of_two_steps():
    run, theirs = Run(gc.DWA(period=2)), scalarization.DWA()
    for step, losses in enumerate(batches()):
        assert_close(our_weights(run, losses), weights_of(theirs, losses))
        if step % 2:
            theirs.step()


def test_famo_when_updated_with_the_next_batch():
    run, theirs = Run("famo"), scalarization.FAMO(3).double()
    for step, losses in enumerate(batches()):
        if step:
            theirs.update(losses)
        assert_close(our_weights(run, losses), weights_of(theirs, losses), 1e-6)
