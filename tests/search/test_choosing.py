"""It finds weights whose best values are known, within its budget, past branches that fail."""

import math

import pytest
import torch

from gradcombine import MSOO, Search
from gradcombine._search._rounds import plan
from tests.search.runs import Pulls, kept


@pytest.mark.parametrize("goal", [0.02, 0.3, 0.9])
def test_it_finds_the_ratio_that_the_goal_needs(goal):
    pulls = Pulls(goal=goal)
    first, second = kept(pulls.run(pulls.search(steps=160)))[-1]["weights"].values()
    # Its finest move is a factor of 2.
    assert abs(math.log2(second / first * (1 - goal) / goal)) < 1
    assert pulls.error() < 0.3 * abs(0.5 - goal)


@pytest.mark.parametrize("ideal", [0, 1], ids=["its negative", "an accuracy"])
def test_a_score_to_maximize_is_judged_as_its_error_is(ideal):
    down, up = Pulls(), Pulls()
    expected = down.run(down.search(lambda: down.error() / 100, steps=40)).weights
    search = up.search(lambda: ideal - up.error() / 100, steps=40, maximize=True)
    assert up.run(search).weights == expected != {"loss_0": 1, "loss_1": 1}


@pytest.mark.parametrize(("gain", "first_change"), [(0.06, 0), (0.04, 20), (-0.01, None)])
def test_the_first_round_needs_a_gain_of_five_percent(gain, first_change):
    pulls = Pulls()
    search = pulls.search(lambda: 1 - gain * (weight() != 1), steps=40)

    def weight():
        return (pulls.opt.priorities or {}).get("loss_0", 1)

    changed = [row["start"] for row in kept(pulls.run(search)) if row["weights"]["loss_0"] != 1]
    assert next(iter(changed), None) == first_change


def test_weights_that_are_best_already_are_left_alone():
    pulls = Pulls(goal=0.75, lr=0.125, priorities=[1, 3])
    search = pulls.run(pulls.search(steps=40))
    assert search.weights == pytest.approx({"loss_0": 1, "loss_1": 3})
    assert "No other weights beat" in str(search)


def test_an_exempt_loss_is_searched_and_a_priority_of_zero_is_not():
    pulls = Pulls((0, 1, 9), exempt=1, priorities={2: 0})
    assert pulls.run().weights["loss_2"] == 0
    assert pulls.error() < 0.05


@pytest.mark.parametrize("count", [3, 12])
def test_a_loss_a_thousand_times_too_large_is_mended_in_the_first_round(count):
    x, centres = torch.zeros(1, requires_grad=True), torch.tensor([-4.0] + [4] * (count - 1))
    scales = torch.tensor([1000] + [1] * (count - 1))
    opt = MSOO(torch.optim.Adam([x], 0.05), "sum", 0)
    search = Search(opt, lambda: (x - centres).square().mean(), steps=20, restore=[x])
    for _ in search(range(20)):
        opt.step(scales * (x - centres) ** 2)
    first, *_, last = search.weights.values()
    assert last / first > 20


def test_a_negligible_loss_is_raised_until_it_counts():
    pulls = Pulls(goal=0.5)
    search = pulls.search()
    for _ in search(range(1)):
        pulls.opt.step([(pulls.x - 0.1) ** 2, 1e-12 * (pulls.x - 1) ** 2])
    assert pulls.error() < 0.15


@pytest.mark.parametrize("budget", [1.1, 1.5, 2, 2.75, 3, 4.5])
@pytest.mark.parametrize("steps", [200, 209, 1013, 123_457])
def test_the_rounds_cover_the_run_and_use_the_budget_without_passing_it(steps, budget):
    spans = plan(steps, budget)
    assert [span.start for span in spans] == [0] + [span.stop for span in spans[:-1]]
    assert spans[-1].stop == steps
    longest = max(span.length for span in spans)
    assert 20 <= min(span.length for span in spans) <= longest <= 500
    assert -1e-6 <= budget * steps - sum(span.cost for span in spans) < longest


@pytest.mark.parametrize("budget", [1.5, 3, 5])
def test_the_body_runs_budget_times_steps(budget):
    pulls, bodies = Pulls(), 0
    for _ in pulls.search(steps=40, budget=budget)(range(3)):
        pulls.opt.step(pulls.losses())
        bodies += 1
    assert bodies == budget * 40


def test_a_branch_is_scored_at_the_mean_of_its_last_parameters():
    pulls, path = Pulls(lr=0.01), []
    search = pulls.search(lambda: pulls.x.item(), steps=40)
    for _ in search(range(1)):
        pulls.opt.step(pulls.losses())
        path.append(pulls.x.item())
    scores = [row["score"] for row in search.rows()]
    assert scores[:3] == pytest.approx([sum(path[end - 6 : end]) / 6 for end in (20, 40, 60)])
    assert scores[3:] == [path[end - 1] for end in (80, 100, 120)]


@pytest.mark.parametrize("fault", ["loss", "score"])
@pytest.mark.parametrize("failing", [(0, 0.6), (0.45, 0.55)], ids=["challenger", "incumbent"])
def test_a_branch_that_fails_loses_and_the_search_goes_on(fault, failing):
    def spoil(value, kind):
        first, second = dict(pulls.opt.priorities or {0: 1, 1: 1}).values()
        share = second / (first + second)
        fails = failing[0] <= share <= failing[1] and (failing[0] or share != 0.5)
        return value * math.nan if fails and kind == fault and search.step % 20 > 4 else value

    pulls = Pulls()
    search = pulls.search(lambda: spoil(pulls.error(), "score"))
    for _ in search(range(1)):
        pulls.opt.step([spoil(loss, "loss") for loss in pulls.losses()])
    failed = [row for row in search.rows() if math.isnan(row["score"])]
    assert failed
    assert all(row["diverged"] == (fault == "loss") and not row["kept"] for row in failed)
    assert f"no finite score: {len(failed)} of 15" in str(search)
    assert pulls.error() < 0.1


@pytest.mark.parametrize("on_nonfinite", ["raise", "skip"])
def test_a_batch_that_spoils_every_branch_is_an_error_unless_such_steps_are_skipped(on_nonfinite):
    pulls = Pulls(on_nonfinite=on_nonfinite)
    search = pulls.search(steps=60)

    def run():
        for step in search(range(60)):
            pulls.opt.step([loss * (math.nan if step == 25 else 1) for loss in pulls.losses()])

    if on_nonfinite == "skip":
        run()
        assert pulls.opt.report.step == 59
        return
    with pytest.raises(FloatingPointError, match=r"Every branch.*'loss_0' was nan.*step 20"):
        run()
    assert pulls.opt.report.step == search.step == 20
