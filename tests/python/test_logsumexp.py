import runpy
from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from problems import DECAYING_KERNELS, DOT_FAMILIES, families_except, problems, seeded
from scipy.spatial.distance import cdist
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", DECAYING_KERNELS, ids=str)
def test_log_weights_far_outside_the_range_of_exp(kernel, dtype, device, random):
    targets, sources = (random.uniform(size=shape).astype(dtype) for shape in [(23, 3), (91, 3)])
    log_weights = (random.uniform(size=(91, 4)) * [1, 3000, 3000, 1] + [0, 2000, -5000, -np.inf]).astype(dtype)
    log_weights[::3, :3] = -np.inf
    logs = kernel_logsumexp(targets, sources, log_weights=log_weights, kernel=kernel, device=device)
    with np.errstate(divide="ignore"):
        expected = logsumexp(reference.log_kernel_matrix(kernel, targets, sources)[:, :, None] + log_weights, axis=1)
    epsilon = reference.EPSILON[logs.dtype]
    assert logs.dtype == dtype
    assert_allclose(logs, expected, rtol=epsilon, atol=epsilon)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("features", "scale"), [(3, 0.02), (16, 3), (64, 0.05)])
@pytest.mark.parametrize("max_memory", [None, 3e6])
def test_log_weights_that_cancel_the_distances(features, scale, dtype, max_memory, device, random):
    """As in optimal transport, where far sources count as much as near ones."""
    targets, sources = (random.uniform(size=(rows, features)).astype(dtype) for rows in (4000, 5000))
    terms = reference.log_kernel_matrix(Gaussian(scale), targets[:20], sources)
    log_weights = (random.normal(size=5000) - terms[0]).astype(dtype)
    logs = kernel_logsumexp(
        targets, sources, log_weights=log_weights, kernel=Gaussian(scale), device=device, max_memory=max_memory
    )
    allowed = reference.EPSILON[logs.dtype] * (1 + np.abs(terms).max() / 20)
    assert_allclose(logs[:20], logsumexp(terms + log_weights, axis=1), rtol=0, atol=allowed)


def test_one_huge_log_weight_costs_the_others_no_digits(device):
    sources, log_weights = np.float32([[0], [1e4]]), np.float32([0.123456, 1e7])
    assert_allclose(kernel_logsumexp(sources[:1], sources, log_weights=log_weights, device=device), 0.123456, 1e-6)


def test_bad_log_weights_are_named(device):
    for log_weights, message in [
        ([0, np.nan], "log_weights contains NaN or positive infinity, in the row with index 1"),
        ([np.inf, 0], "log_weights contains NaN or positive infinity, in the row with index 0"),
        ([0, 1e300], "under 1e35"),
        ([0, 0, 0], "2 sources, but 3 rows"),
        (np.zeros((2, 1, 1)), "log_weights has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            kernel_logsumexp([[0]], [[0], [1]], log_weights=log_weights, device=device)
    with pytest.raises(ValueError, match="both weights and log_weights"):
        kernel_logsumexp([[0]], [[0]], [1], log_weights=[0], device=device)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sinkhorn_at_a_small_blur_equals_a_scipy_loop(dtype, device):
    example = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "sinkhorn.py"))
    x, y = (cloud.astype(dtype) for cloud in example["disc_and_spiral"](300))
    y = y[:250]
    blurs = np.geomspace(1, 0.01, 50).tolist() + [0.01] * 100
    costs = cdist(x, y, "sqeuclidean") / 2
    f, g = np.zeros(len(x)), np.zeros(len(y))
    for epsilon in np.square(blurs):
        new_f = -epsilon * logsumexp((g - costs) / epsilon, axis=1, b=1 / len(y))
        new_g = -epsilon * logsumexp((f - costs.T) / epsilon, axis=1, b=1 / len(x))
        f, g = (f + new_f) / 2, (g + new_g) / 2

    found = example["sinkhorn"](x, y, blurs, device)
    for potential, expected in zip(found, (f, g), strict=True):
        assert potential.dtype == dtype
        assert_allclose(potential, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    assert found[0].mean() + found[1].mean() == pytest.approx(f.mean() + g.mean(), rel=1e-4)
