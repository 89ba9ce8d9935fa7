import importlib.util
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import mercer
from mercer import _core


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and len(mercer.devices()) == 1:
        pytest.skip(f"needs a GPU: {_core.why_no_gpu()}")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def device(request):
    return request.param


@pytest.fixture
def default_device(device, monkeypatch):
    """For tests whose estimators leave `device` at "auto"."""
    monkeypatch.setenv("MERCER_DEVICE", device)


@pytest.fixture
def global_random_seed():
    """scikit-learn's own tests ask for it."""
    return 42


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def torch():
    if importlib.util.find_spec("torch") is None:
        pytest.skip("needs PyTorch")
    return importlib.import_module("torch")


@pytest.fixture
def variable(torch, device):
    return lambda values, dtype=np.float64: torch.tensor(np.asarray(values, dtype), device=device, requires_grad=True)


@pytest.fixture
def blobs(random):
    """Makes overlapping classes in random order."""

    def make(classes=3, rows=240, features=5):
        y = random.permutation(rows) % classes
        return 1.2 * random.normal(size=(classes, features))[y] + random.normal(size=(rows, features)), y

    return make


@pytest.fixture
def run_python():
    """Runs a script in a fresh interpreter, and returns what it printed. The time limit only ends a hang."""

    def run(script, *arguments, **environment):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
