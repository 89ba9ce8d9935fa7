"""The GPU's memory runs out at one allocation after another. Each run ends in `MemoryError`, and leaks nothing."""

import ctypes
import gc

import numpy as np
import pytest
from every_model import ESTIMATORS, answers, make, rows
from numpy.testing import assert_array_equal

import mercer
from mercer import _core

gpu = ctypes.CDLL(_core.__file__)
if not hasattr(gpu, "simulated_ration"):
    pytest.skip("needs the simulated GPU", allow_module_level=True)
gpu.simulated_ration.argtypes = [ctypes.c_int64]
gpu.simulated_ration.restype = gpu.simulated_bytes_in_use.restype = ctypes.c_int64

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")]

PLENTY = 10**9
POINTS = np.random.default_rng(0).normal(size=(3000, 3))
FUNCTIONS = {
    "kernel_sum": lambda **where: mercer.kernel_sum(POINTS[:500], POINTS, **where),
    "kernel_sum with tol": lambda **where: mercer.kernel_sum(POINTS, POINTS, tol=1e-2, **where),
    "kernel_matrix": lambda **where: mercer.kernel_matrix(POINTS, POINTS[:9], **where),
    "kernel_solve": lambda **where: mercer.kernel_solve(POINTS[:200], POINTS[:200], ridge=1, solver="cg", **where),
    "sheather_jones": lambda **where: mercer.sheather_jones(POINTS[:300, 0], exact=True, **where),
    "segment_image": lambda **where: mercer.segment_image(POINTS.reshape(50, 60, 3) % 1, **where)[1],
}


@pytest.fixture(params=[{"device": "cuda"}, {"device": "cuda:0,0"}, {"device": "cuda", "max_memory": 400_000}], ids=str)
def where(request):
    yield request.param
    gpu.simulated_ration(-1)


def assert_survives_running_out(call):
    gc.collect()
    held = gpu.simulated_bytes_in_use()
    gpu.simulated_ration(PLENTY)
    expected = call()
    allocations = PLENTY - gpu.simulated_ration(-1)
    assert allocations > 0
    for allowed in np.unique(np.geomspace(1, allocations, 40).round()).astype(int) - 1:
        gpu.simulated_ration(allowed)
        with pytest.raises(MemoryError, match="the GPU ran out of memory"):
            call()
    gpu.simulated_ration(-1)
    assert_array_equal(call(), expected)
    gc.collect()
    assert gpu.simulated_bytes_in_use() == held


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_fit_runs_out(name, where):
    X, y = rows(name, 100)
    assert_survives_running_out(lambda: answers(make(name, **where).fit(X, y), X))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_outlives_a_prediction_that_runs_out(name, where):
    X, y = rows(name, 4000)
    model = make(name, **where).fit(X[:100], y[:100])
    expected = answers(make(name, **where).fit(X[:100], y[:100]), X)
    for allowed in range(PLENTY):
        gpu.simulated_ration(allowed)
        try:
            assert_array_equal(answers(model, X), expected)
            break
        except MemoryError:
            pass
    assert allowed > 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_runs_out(name, where):
    assert_survives_running_out(lambda: FUNCTIONS[name](**where))
