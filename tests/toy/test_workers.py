"""Worker processes know the script's solvers, and end with the process that started them."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SCRIPT = """
import os, signal, sys
from pathlib import Path

sys.path.insert(0, os.getcwd())
import gradcombine, toy

@gradcombine.register_solver("marking")
def marking(gramian):
    Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    return [1.0, 1.0]

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
    settings = {"solvers": "marking", "lams": 0, "stop_early": False, "workers": 2}
    print(len(toy.compare(steps=int(sys.argv[1]), **settings).trajectories))
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return [sys.executable, tmp_path / "script.py"]


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_workers_find_a_solver_that_the_script_registered(command):
    assert subprocess.check_output([*command, "5"], cwd=ROOT, text=True).strip() == "3"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_process_outlives_its_parent(name, command, tmp_path):
    started = [parent := psutil.Popen([*command, "100000000"], cwd=ROOT)]
    try:
        both_at_work = wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2, 120)
        started += parent.children(recursive=True)
        assert both_at_work
        parent.send_signal(getattr(signal, name))
        assert wait_until(lambda: not any(map(is_alive, started)), 30)
    finally:
        for process in filter(is_alive, started):
            process.kill()
        parent.wait()
