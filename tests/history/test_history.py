import pickle
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gradcombine import MSOO, History, Report
from gradcombine._reporting._history import _record


def reports(steps, count=3, seed=0, names=None):
    rng = np.random.default_rng(seed)
    for step in range(1, steps + 1):
        rows = rng.normal(size=(count, 4))
        yield Report(
            step=step,
            names=names or tuple("abc"[:count] if count <= 3 else map(str, range(count))),
            losses=rng.uniform(1, 2, count) / step,
            present=np.ones(count, bool),
            balanced=np.ones(count, bool),
            lam=rng.uniform(size=count),
            effective_weights=rng.uniform(1, 2, count),
            gramian=rows @ rows.T,
        )


def recorded(given, **options):
    history = History(**options)
    for report in given:
        history.record(report)
    return history


def trained(losses, steps=4, **options):
    x = torch.zeros(2, requires_grad=True)
    opt, history = MSOO(torch.optim.SGD([x], lr=0.01), **options), History()
    for step in range(steps):
        opt.step(losses(x, step))
        history.record(opt.report)
    return history


def two(x, step):
    return {"a": 3 * x[0] + 1, "b": 4 * x[1] - 3 * x[0] + 2}


def test_the_latest_step_matches_a_hand_calculation():
    # PCGrad on (3, 0) and (−3, 4) gives the weights 2 and 1.36, and the step (1.92, 5.44).
    latest = trained(two, steps=1, solver="pcgrad", lam=0).latest()
    expected = {
        "loss": (1, 2),
        "lambda": (0, 0),
        "weight": (2, 1.36),
        "norm": (3, 5),
        "share": (11.52 / 33.28, 21.76 / 33.28),
        "min_cosine": (-0.6, -0.6),
    }
    flat = {
        f"{key}/{name}": pair[i] for key, pair in expected.items() for i, name in enumerate("ab")
    }
    assert latest == pytest.approx({**flat, "cosine/a/b": -0.6})
    assert {type(number) for number in latest.values()} == {float}


@pytest.mark.parametrize("max_points", [2, 7, 10, 100])
def test_points_are_the_means_of_equal_spans(max_points):
    given = list(reports(53))
    rows = recorded(given, max_points=max_points).rows()
    span = next(2**power for power in range(9) if 2**power * max_points >= 53)
    spans = [given[start : start + span] for start in range(0, 53, span)]
    for row, some in zip(rows, spans, strict=True):
        assert row["step"] == np.mean([report.step for report in some])
        assert row["norm/b"] == pytest.approx(np.mean([report.norms[1] for report in some]))
        assert row["cosine/a/c"] == pytest.approx(np.mean([r.cosines[0, 2] for r in some]))


def test_memory_does_not_grow_with_the_run():
    short, long = (len(pickle.dumps(recorded(reports(n), max_points=20))) for n in (20, 2000))
    assert long < short + 16


def test_memory_is_bounded_for_the_most_losses_that_there_can_be():
    history = recorded(reports(20, count=500))
    assert len(pickle.dumps(history)) < 40e6
    assert len(history.latest()) == 6 * 500


def test_only_every_tenth_step_from_a_resumed_run():
    rows = recorded(list(reports(200))[100::10], max_points=100).rows()
    assert [row["step"] for row in rows] == list(range(101, 200, 10))


def test_what_a_step_did_not_measure_is_left_out():
    held = trained(two, refresh=3).rows()
    assert ["norm/a" in row for row in held] == [True, False, False, True]
    assert all("weight/a" in row for row in held)
    assert {key.split("/")[0] for key in trained(two, solver="sum").latest()} == {
        "loss",
        "lambda",
        "weight",
    }
    absent = trained(lambda x, step: {**two(x, step), "c": x.sum() if step else None}).rows()
    assert not {"loss/c", "norm/c", "cosine/a/c"} & absent[0].keys()
    assert {"loss/c", "norm/c", "cosine/a/c"} <= absent[1].keys()


def test_skipped_steps_are_counted_and_spoil_no_mean():
    def losses(x, step):
        return {**two(x, step), "c": x.sum() * (np.inf if step in (1, 2) else 1)}

    history = trained(losses, on_nonfinite="skip")
    assert repr(history) == "History(3 losses, steps 1 to 2, 2 skipped)"
    assert np.isfinite([list(row.values()) for row in history.rows()]).all()


def test_none_and_repeats_are_ignored():
    given = list(reports(3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        twice = recorded([None, *(report for report in given for _ in range(2))])
    assert twice.rows() == recorded(given).rows()


def select_run(history, index):
    rows = [dict(row) for row in history.rows()]
    return [row for row in rows if row.pop("run") == index]


def test_a_resumed_run_keeps_the_steps_that_it_supersedes():
    history = recorded([*reports(6), *list(reports(9))[2:]])
    assert select_run(history, 0) == recorded(reports(6)).rows()[2:]
    assert select_run(history, 1) == recorded(reports(9)).rows()


@pytest.mark.parametrize("storage", ["none", "file", "state_dict", "pickle"])
def test_new_runs_keep_every_row_of_the_earlier_ones(storage, tmp_path):
    runs = [
        [replace(report, losses=index + report.losses) for report in reports(step_count)]
        for index, step_count in enumerate([10, 1, 1, 5])
    ]
    history = recorded([report for run in runs for report in run])
    if storage == "file":
        history.save(tmp_path / "history.npz")
        history = History.load(tmp_path / "history.npz")
    elif storage == "state_dict":
        state, history = history.state_dict(), History()
        history.load_state_dict(state)
    elif storage == "pickle":
        history = pickle.loads(pickle.dumps(history))
    history.record(runs[-1][-1])  # A repeat, even after loading.
    assert len(history.rows()) == 17
    for index, run in enumerate(runs):
        assert select_run(history, index) == recorded(run).rows()


@pytest.mark.parametrize("max_points", [8, 1000])
@pytest.mark.parametrize("kept", [0, 16])
def test_steps_that_were_undone_do_not_enter_the_latest_runs_means(kept, max_points):
    real = list(reports(30))
    trial = [replace(report, losses=1e6 * report.losses) for report in real]
    history = recorded(real[:kept] + trial[kept:], max_points=max_points)
    undone_rows = [row for row in history.rows() if row["step"] > kept]
    history.record(real[kept])
    assert history.latest() == recorded(real[: kept + 1]).latest()
    for report in real[kept + 1 :]:
        history.record(report)
    assert select_run(history, 0) == undone_rows
    assert select_run(history, 1) == recorded(real, max_points=max_points).rows()


def test_bad_input_names_the_cure_and_changes_nothing():
    history = recorded(reports(2))
    with pytest.raises(ValueError, match="new History for each run"):
        history.record(list(reports(3, count=2))[-1])
    with pytest.raises(TypeError, match=r"opt\.report"):
        history.record({"a": 1.0})
    with pytest.raises(ValueError, match="max_points"):
        History(1)
    with pytest.raises(ValueError, match="empty"):
        History().plot()
    assert history.rows() == recorded(reports(2)).rows()


@pytest.mark.parametrize("stop", [0, 1, 25])
def test_a_loaded_history_goes_on_as_if_never_saved(tmp_path, stop):
    given, path = list(reports(60, names=("é/x", '"q"', "=1"))), tmp_path / "new" / "run"
    recorded(given[:stop], max_points=8).save(path)
    loaded, whole = History.load(path), recorded(given, max_points=8)
    assert loaded.latest() == recorded(given[:stop]).latest()
    for report in given[stop:]:
        loaded.record(report)
    assert loaded.rows() == whole.rows()
    assert loaded.plot().get_suptitle() == whole.plot().get_suptitle()


def test_format_version_1_opens():
    history = History.load(Path(__file__).with_name("history-v1.npz"))
    expected = trained(two, steps=5, solver="pcgrad", lam=0.5, length="solver")
    assert history.latest() == pytest.approx(expected.latest())
    assert history.rows() == [pytest.approx(row) for row in expected.rows()]


def test_a_damaged_foreign_or_newer_file_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "run.npz"
    recorded(reports(5)).save(path)
    whole = path.read_bytes()
    np.savez(path, header=np.array([object()]))
    for content in (b"", b"step,loss", whole[:-40], whole[:300] + whole[310:], path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is not a history"):
            History.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(_record, "VERSION", 99)
        recorded(reports(5)).save(path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        History.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    recorded(reports(2)).save(tmp_path / "run.npz")
    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="No space"):
        recorded(reports(5)).save(tmp_path / "run.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["run.npz"]
    assert len(History.load(tmp_path / "run.npz").rows()) == 2


def test_the_flat_dict_drops_into_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from torch.utils.tensorboard import SummaryWriter

    latest = trained(two).latest()
    with SummaryWriter(tmp_path) as writer:
        for key, number in latest.items():
            writer.add_scalar(key, number, 4)
    events = EventAccumulator(str(tmp_path)).Reload()
    assert {key: events.Scalars(key)[0].value for key in latest} == pytest.approx(latest)


def test_the_figure_says_who_wins_and_who_fights():
    figure = trained(two, steps=1, solver="pcgrad", lam=0).plot()
    share_line, conflict_line = figure.get_suptitle().splitlines()
    assert re.search(r"“b”.* 65%", share_line)
    assert re.search(r"“a”.*“b”.* 100%", conflict_line)
    (image,) = [image for axes in figure.axes for image in axes.images]
    assert image.get_array()[0, 1] == pytest.approx(-0.6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda: recorded(reports(40, count=40)),
        lambda: recorded(reports(3, count=1, names=("$\\oops$",))),
        lambda: trained(lambda x, step: [x.sum() - 1e3, 0 * x.sum(), None], solver="sum"),
    ],
    ids=["forty", "one, with dollars", "no gradients"],
)
def test_awkward_runs_draw(tmp_path, make):
    make().plot(tmp_path / "page.svg")
    assert "Effective weight" in (tmp_path / "page.svg").read_text(encoding="utf-8")


def test_a_state_dict_is_a_copy_that_torch_loads_and_a_bad_one_changes_nothing(tmp_path):
    history = History.load(Path(__file__).with_name("history-v1.npz"))
    torch.save(history.state_dict(), tmp_path / "state.pt")
    other, state = History(), torch.load(tmp_path / "state.pt", weights_only=True)
    other.load_state_dict(state)
    state["sums"].zero_()
    with pytest.raises(ValueError, match=r"History\.state_dict"):
        other.load_state_dict({"header": state["header"]})
    assert (repr(other), other.rows()) == (repr(history), history.rows())
