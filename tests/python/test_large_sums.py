"""What only larger inputs reach: tol, streaming within max_memory, several GPUs, and lopsided shapes."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from reference import assert_sum_is_accurate

from mercer import kernel_logsumexp, kernel_sum, kernel_sum_gradient
from mercer.kernels import Epanechnikov, Gaussian, Matern

SAMPLE = slice(None, None, 97)


def normal(random, *shapes):
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
@pytest.mark.parametrize(
    "kernel", [Gaussian(0.03), Gaussian(1), Gaussian([0.1, 2]), Matern(0.02), Epanechnikov(0.2)], ids=str
)
def test_tol_bounds_the_largest_error(kernel, tol, device, random):
    targets, sources, weights = normal(random, (8000, 2), (12000, 2), (12000, 2))
    sums = kernel_sum(targets, sources, weights, kernel=kernel, tol=tol, device=device)
    matrix = reference.kernel_matrix(kernel, targets[SAMPLE], sources)
    errors = np.abs(sums[SAMPLE] - matrix @ weights).max(axis=0)
    assert np.all(errors <= tol * (matrix @ np.abs(weights)).max(axis=0))


def test_data_beyond_max_memory_streams(device, random):
    targets, sources, weights = normal(random, (500, 32), (60_000, 32), 60_000)
    options = {"kernel": Gaussian(4), "device": device, "max_memory": sources.nbytes // 2}
    assert_sum_is_accurate(
        kernel_sum(targets, sources, weights, **options)[SAMPLE], Gaussian(4), targets[SAMPLE], sources, weights
    )
    assert_sum_is_accurate(
        kernel_sum(sources, targets, **options)[SAMPLE], Gaussian(4), sources[SAMPLE], targets, np.ones(500)
    )


@pytest.mark.parametrize("shape", [(3, 300_001), (300_001, 3)])
def test_lopsided_shapes(shape, device, random):
    targets, sources, weights = normal(random, (shape[0], 3), (shape[1], 3), shape[1])
    assert_sum_is_accurate(kernel_sum(targets, sources, weights, device=device), Gaussian(), targets, sources, weights)


def test_targets_that_are_the_sources(device, random):
    points, weights = normal(random, (3001, 70), (3001, 2))
    sums = kernel_sum(points, points, weights, kernel=Gaussian(8), device=device)
    assert_sum_is_accurate(sums[SAMPLE], Gaussian(8), points[SAMPLE], points, weights)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 20_000), (20_001, 300), (5000, 5000)])
@pytest.mark.parametrize("function", [kernel_sum, kernel_sum_gradient, kernel_logsumexp])
def test_a_list_of_gpus_agrees_with_the_cpu(function, shape, random):
    arrays = random.normal(size=(shape[0], 4)), random.normal(size=(shape[1], 4)), random.uniform(size=(shape[1], 2))
    assert_allclose(function(*arrays, device="cuda:0,0"), function(*arrays, device="cpu"), rtol=1e-10, atol=1e-9)
