"""The package imports its public names lazily."""

import subprocess
import sys
from pathlib import Path

import topicmodels

ROOT = Path(__file__).parents[2]


def test_importing_and_inspecting_the_package_loads_nothing_heavy():
    script = "import inspect, sys, topicmodels; inspect.stack(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "topicmodels" in loaded
    assert not {"torch", "numpy", "scipy", "sklearn"} & set(loaded)


def test_every_public_name_resolves():
    assert "TopicModel" in topicmodels.__all__
    for name in topicmodels.__all__:
        assert getattr(topicmodels, name).__name__.endswith(name)


def test_an_unknown_name_raises_attribute_error():
    assert not hasattr(topicmodels, "undefined_name")
