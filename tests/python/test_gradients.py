import numpy as np
import pytest
import reference
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from problems import DOT_KERNELS, SMOOTH_KERNELS, families_except, problems, seeded

from mercer import kernel_sum_gradient
from mercer.kernels import Absdiff, Gaussian, Matern, Tophat

STEP = 2.0**-17  # A power of two, so that the stepped points are nearly always exact.
TOLERANCE = {np.dtype("float32"): 3e-5, np.dtype("float64"): 1e-7}  # The second is that of the differences.


def assert_matches_finite_differences(gradient, kernel, targets, sources, weights):
    slopes = reference.finite_differences(kernel, targets, sources, STEP)
    expected = np.einsum("jik,ir->jrk", slopes, weights)
    # A slope's error goes with the kernel's value too: the slope itself is 0 at the kernel's peak.
    sizes = np.abs(slopes) + np.abs(reference.kernel_matrix(kernel, targets, sources))[:, :, None]
    magnitude = np.einsum("jik,ir->jrk", sizes, np.abs(weights))
    assert gradient.shape == expected.shape
    assert gradient.dtype == targets.dtype
    assert np.linalg.norm(gradient - expected) <= TOLERANCE[gradient.dtype] * np.linalg.norm(magnitude) + 1e-30


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", SMOOTH_KERNELS + DOT_KERNELS, ids=str)
def test_every_kernel_matches_finite_differences(kernel, dtype, device, random):
    targets, sources = (random.uniform(0.05, 1, (count, 3)).astype(dtype) for count in (23, 41))
    weights = random.normal(size=(41, 2)).astype(dtype)
    gradient = kernel_sum_gradient(targets, sources, weights, kernel=kernel, device=device)
    assert_matches_finite_differences(gradient, kernel, targets, sources, weights)


# Differences would straddle the corners of two kernels, and at an offset of 0 the floor of the sentropic one.
@seeded(60)
@given(
    problems(
        families_except("tophat", "absdiff", "epanechnikov", "laplacian", "sentropic", "root-sentropic"),
        scales=(0.3, 1, 30),
    )
    | problems(["sentropic", "root-sentropic"], offsets=(8, 1000), scales=(0.3, 1))
)
def test_any_problem_matches_finite_differences(device, problem):
    gradient = kernel_sum_gradient(*problem.laid_out(), kernel=problem.kernel, device=device)
    assert_matches_finite_differences(gradient, *problem[:4])


def test_the_weights_decide_the_shape(device):
    targets, sources = np.array([[1.0, 2.0]]), np.zeros((3, 2))
    for weights, shape in [(None, (1, 2)), (np.ones(3), (1, 2)), (np.ones((3, 1)), (1, 1, 2))]:
        gradient = kernel_sum_gradient(targets, sources, weights, device=device)
        assert gradient.shape == shape
        assert_allclose(gradient.ravel(), -3 * np.exp(-2.5) * targets[0], rtol=1e-12)


def test_no_targets_or_no_sources(device):
    none, some = np.empty((0, 2)), np.ones((3, 2))
    assert kernel_sum_gradient(none, some, np.ones((3, 4)), device=device).shape == (0, 4, 2)
    assert_array_equal(kernel_sum_gradient(some, none, device=device), np.zeros((3, 2)), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("nu", "slope"), [(0.5, -1), (1.5, -3e-8), (2.5, -5e-8 / 3)])
def test_matern_at_and_beside_a_source(nu, slope, dtype, device):
    points = np.array([[0, 5], [1e-8, 5]], dtype)
    gradient = kernel_sum_gradient(points, points[:1], kernel=Matern(nu=nu), device=device)
    assert_allclose(gradient, [[0, 0], [slope, 0]], rtol=1e-5)


@pytest.mark.parametrize("kernel", [Tophat(), Absdiff(), Gaussian() + Tophat()], ids=str)
def test_kernels_without_a_gradient_are_refused(kernel):
    with pytest.raises(ValueError, match=r"tophat|absdiff"):
        kernel_sum_gradient([[0]], [[1]], kernel=kernel)
