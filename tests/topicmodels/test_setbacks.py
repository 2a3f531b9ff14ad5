"""A full disk, a lack of memory and a diverged fit: one line with the cure, and nothing lost."""

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.topicmodels.stories import QUICK, QUICK_FLAGS, stories, write_table
from topicmodels import TopicModel
from topicmodels._cli import main
from topicmodels._commands import _folder, _parser
from topicmodels._estimator import _fitted
from topicmodels._training import _checkpoint, _epoch

TEXTS, LABELS = stories()
FIT = ["fit", "in.csv", "--out", "out", *QUICK_FLAGS]


@pytest.fixture(autouse=True)
def earlier(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "in.csv", TEXTS, LABELS)
    assert main([*FIT, "--seed", "9"]) == 0
    capsys.readouterr()
    return contents()


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def no_memory(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


def no_device_memory(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


def fill_the_disk_under_torch(monkeypatch):
    class Filling:
        room = 2000

        def write(self, data):
            self.room -= len(data)
            return len(data) if self.room > 0 else no_space()

        def flush(self):
            pass

    save = torch.save
    monkeypatch.setattr(torch, "save", lambda state, _: save(state, Filling()))


def assert_flags_exist(line, command):
    commands = _parser.make_parser()._subparsers._group_actions[0].choices
    assert set(re.findall(r"--[a-z-]+", line)) <= set(commands[command]._option_string_actions)


@pytest.mark.parametrize(
    ("failure", "cure"),
    [
        (no_space, "Free some space"),
        (no_memory, "--batch-size"),
        (no_device_memory, "--batch-size"),
    ],
)
def test_the_old_files_and_the_training_are_kept(failure, cure, earlier, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(_folder, "write_report", failure)
        assert main(FIT) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cure in line
    assert "to resume" in line
    assert_flags_exist(line, "fit")
    assert earlier.items() < contents().items()
    monkeypatch.setattr(_epoch.Trainer, "run_epoch", lambda *_: pytest.fail("trained again"))
    assert main(FIT) == 0
    assert TopicModel.load("out").random_state == 0


KILLED_FIT = """
import os, sys
from topicmodels._cli import main

def die_on_arrival(event, arguments):
    if event == "os.rename" and os.fspath(arguments[1]) == os.path.join("out", sys.argv[1]):
        os.kill(os.getpid(), 9)

sys.addaudithook(die_on_arrival)
main(sys.argv[2:])
"""


@pytest.mark.slow
@pytest.mark.parametrize(("file", "seed"), [("model.npz", 9), ("topics.csv", 0)])
def test_a_killed_fit_leaves_a_model_and_the_next_clears_up(file, seed, earlier):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.call([sys.executable, "-c", KILLED_FIT, file, *FIT], env=environment) == -9
    assert TopicModel.load("out").random_state == seed
    assert main(FIT) == 0
    assert contents().keys() == earlier.keys()


def test_a_disk_that_fills_stops_the_training_early(earlier, monkeypatch, capsys):
    monkeypatch.setattr(_checkpoint, "_SECONDS_BETWEEN_WRITES", 0)
    fill_the_disk_under_torch(monkeypatch)
    assert main(FIT) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "Cannot write into out (No space left on device). Free some space" in line
    assert contents() == earlier


def test_a_last_checkpoint_that_fails_does_not_cost_the_model(monkeypatch):
    monkeypatch.setattr(_checkpoint, "_SECONDS_BETWEEN_WRITES", 10**6)
    fill_the_disk_under_torch(monkeypatch)
    with pytest.warns(UserWarning, match="checkpoint is not up to date.*Free some space"):
        model = TopicModel(**QUICK, checkpoint="run.pt").fit(TEXTS)
    assert model.top_words() == TopicModel(**QUICK).fit(TEXTS).top_words()


@pytest.mark.parametrize("command", ["evaluate out in.csv", "transform out in.csv --out o.csv"])
def test_without_training_no_training_flag_is_advised(command, monkeypatch, capsys):
    monkeypatch.setattr(_fitted, "topic_proportions", no_memory)
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "Out of memory" in line
    assert_flags_exist(line, command.split()[0])


def test_a_fault_of_ours_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(_folder, "write_report", lambda *_, **__: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="size"):
        main(FIT)


# With one epoch, the only step is taken, and no later loss shows what it did.
@pytest.mark.parametrize("epochs", [1, 5])
@pytest.mark.parametrize("solver", ["fairgrad", None])
def test_a_diverged_fit_advises_what_exists(solver, epochs, earlier, capsys):
    assert main([*FIT, "--solver", solver or "sum", "--lr", "1e30", "--epochs", str(epochs)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.fullmatch(r"topicmodels: [^.=]*\. Try a lower --lr\.", line)
    assert contents() == earlier
    with pytest.raises(FloatingPointError, match=r"^[^.=]*\. Try a lower lr\.$"):
        TopicModel(**QUICK | {"epochs": epochs}, solver=solver, lr=1e30).fit(TEXTS)


def test_compare_advises_the_flag_too(capsys):
    assert main(["compare", "in.csv", "--seeds", "0", *QUICK_FLAGS, "--lr", "1e30"]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert [line.endswith("Try a lower --lr.") for line in lines] == [True, True]
