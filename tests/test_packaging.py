"""What an import loads, and what a wheel holds."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_core_imports_nothing_that_only_some_users_need():
    script = "import sys, gradcombine; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    optional = {"matplotlib", "cvxpy", "sklearn", "lightning", "accelerate", "topicmodels", "toy"}
    assert "gradcombine" in loaded
    assert not {*optional, "scipy.optimize", "torch._dynamo"} & set(loaded)


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_three_packages(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(ROOT).as_posix()
        for package in ("gradcombine", "topicmodels", "toy")
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
