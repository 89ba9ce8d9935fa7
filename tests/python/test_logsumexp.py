import numpy as np
import pytest
import reference
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from problems import DECAYING_KERNELS, DOT_FAMILIES, families_except, problems, seeded
from scipy.special import logsumexp

from mercer import kernel_logsumexp
from mercer.kernels import Gaussian, Linear, Tophat


def assert_matches_scipy(logs, kernel, targets, sources, weights):
    with np.errstate(divide="ignore"):
        terms = reference.log_kernel_matrix(kernel, targets, sources)[:, :, None] + np.log(weights, dtype=np.float64)
    assert logs.dtype == targets.dtype
    epsilon = reference.EPSILON[logs.dtype]
    assert_allclose(logs.astype(np.float64), logsumexp(terms, axis=1), rtol=epsilon, atol=epsilon, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", DECAYING_KERNELS, ids=str)
def test_every_kernel_matches_scipy(kernel, dtype, device, random):
    targets, sources, weights = (random.uniform(size=shape).astype(dtype) for shape in [(23, 3), (91, 3), (91, 2)])
    weights[::3, 1] = 0
    logs = kernel_logsumexp(targets, sources, weights, kernel=kernel, device=device)
    assert_matches_scipy(logs, kernel, targets, sources, weights)


# At the edge of a compact kernel, the logarithm magnifies rounding without bound.
# A radial function ends where it underflows.
@seeded(80)
@given(problems(families_except(*DOT_FAMILIES, "tophat", "epanechnikov", "radial"), scales=(0.01, 0.3, 1, 30)))
def test_any_problem_matches_scipy(device, problem):
    problem = problem._replace(weights=np.abs(problem.weights))
    logs = kernel_logsumexp(*problem.laid_out(), kernel=problem.kernel, device=device)
    assert_matches_scipy(logs, *problem[:4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_hundred_bandwidths_from_all_data(dtype, device):
    sources = np.linspace(-1, 0, 50, dtype=dtype)[:, None]
    logs = kernel_logsumexp(np.array([[20]], dtype), sources, kernel=Gaussian(0.2), device=device)
    assert_allclose(logs, [-5000], atol=0.01)


def test_a_narrow_density_in_eight_dimensions(device, random):
    sources, targets = random.normal(size=(2000, 8)), random.normal(size=(200, 8))
    expected = logsumexp(reference.log_kernel_matrix(Gaussian(0.2), targets, sources), axis=1)
    assert_allclose(kernel_logsumexp(targets, sources, kernel=Gaussian(0.2), device=device), expected, 0, 1e-9)


def test_the_nearest_source_may_have_no_weight(device):
    logs = kernel_logsumexp([[0]], [[0], [100]], [[0, 1], [1, 0]], device=device)
    assert_allclose(logs, [[-5000, 0]], atol=1e-9)


def test_a_sum_that_is_truly_zero(device):
    assert_array_equal(kernel_logsumexp([[0], [5]], [[0]], kernel=Tophat(), device=device), [0, -np.inf])
    assert_array_equal(kernel_logsumexp([[0]], [[0]], [0], device=device), [-np.inf])
    assert_array_equal(kernel_logsumexp([[0]], np.empty((0, 1)), device=device), [-np.inf])


def test_what_may_be_negative_is_refused(device):
    with pytest.raises(ValueError, match="negative"):
        kernel_logsumexp([[0]], [[0], [1]], [1, -1], device=device)
    with pytest.raises(ValueError, match="linear"):
        kernel_logsumexp([[1]], [[1]], kernel=Linear(), device=device)
