import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tests.imitation import backend
from tests.imitation.building import obstacle
from tests.imitation.exclusions import reason_to_skip
from tests.record import write_record

NO_CVXPY = "cvxpy is not installed: its dependencies have no wheels for Python 3.15"
# A plug-in of import-linter, which a CUDA image lacks.
collect_ignore = ["import_contracts.py"]

# The suite runs in several processes, and small tensors gain nothing from threads.
torch.set_num_threads(1)


def pytest_addoption(parser):
    group = parser.getgroup("devices")
    group.addoption("--cuda", action="store_true", help="run only the device tests, on CUDA")
    group.addoption(
        "--imitation", action="store_true", help="run only the device tests, on tests/imitation"
    )
    group.addoption("--no-float64", action="store_true", help="make the imitation refuse float64")
    group.addoption("--record", type=Path, help="write what passed and failed to this JSON file")


def pytest_configure(config):
    if config.getoption("cuda") and not torch.cuda.is_available():
        raise pytest.UsageError(
            f"torch {torch.__version__} finds no CUDA device. These tests need an NVIDIA GPU, "
            "its driver and a CUDA build of torch."
        )
    if config.getoption("imitation"):
        if reason := obstacle():
            raise pytest.UsageError(reason)
        config.imitation = backend.install(float64=not config.getoption("no_float64"))
    elif config.getoption("no_float64"):
        raise pytest.UsageError("--no-float64 needs --imitation")


def only_device(config):
    return "sim" if config.getoption("imitation") else "cuda" if config.getoption("cuda") else None


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        only = only_device(metafunc.config)
        metafunc.parametrize("device", [only] if only else ["cpu", "cuda"], indirect=True)


def pytest_collection_modifyitems(config, items):
    def belongs(item):
        fixtures = getattr(item, "fixturenames", ())
        if "imitation" in fixtures:
            return config.getoption("imitation")
        return "device" in fixtures or not only_device(config)

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)
    if not find_spec("cvxpy"):
        for item in filter(requires_cvxpy, items):
            item.add_marker(pytest.mark.skip(reason=NO_CVXPY))
    if config.getoption("imitation"):
        for item in items:
            name = f"{item.path.name}::{item.name}"
            if reason := reason_to_skip(name, float64=not config.getoption("no_float64")):
                item.add_marker(pytest.mark.skip(reason=f"{item.originalname}: {reason}"))


def requires_cvxpy(item):
    imports_cvxpy = isinstance(item, pytest.DoctestItem) and "import cvxpy" in item.dtest.docstring
    return imports_cvxpy or item.get_closest_marker("requires_cvxpy") is not None


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    if path := config.getoption("record"):
        device = only_device(config) or ("cuda" if torch.cuda.is_available() else "cpu")
        arguments = config.invocation_params.args
        write_record(path, device, arguments, terminalreporter.stats, exitstatus)
        terminalreporter.write_line(f"Wrote {path}")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def device(request):
    """The CPU and CUDA in turn, or the one device that the command line names."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return torch.device(request.param)


@pytest.fixture
def imitation():
    """A test that uses this runs only on the imitation device."""


@pytest.fixture
def waits(imitation):
    """Counts the waits for the imitation device."""
    return backend.waits


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which are not ours to ship."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("GRADCOMBINE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("no data sets: set GRADCOMBINE_DATA to their folder")
    return folder
