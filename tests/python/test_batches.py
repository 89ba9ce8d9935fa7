"""Sums, their gradients and log-sums with a leading axis, against plain float64 code for each problem."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from problems import DECAYING_KERNELS, DOT_KERNELS, SMOOTH_KERNELS
from reference import assert_sum_is_accurate
from scipy.special import logsumexp

from mercer import kernel_logsumexp, kernel_sum, kernel_sum_gradient
from mercer.kernels import Gaussian, Linear, Matern, Tophat

DTYPES = [np.float32, np.float64]


def batch(random, dtype, problems=3, targets=10, sources=13, features=3, columns=(2,)):
    shapes = (problems, targets, features), (problems, sources, features), (problems, sources, *columns)
    return [random.uniform(0.05, 1, shape).astype(dtype) for shape in shapes]


def assert_sums_are_accurate(sums, kernel, *arrays):
    assert sums.dtype == arrays[0].dtype
    for result, *problem in zip(sums, *arrays, strict=True):
        assert_sum_is_accurate(result, kernel, *problem)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kernel", DECAYING_KERNELS + DOT_KERNELS, ids=str)
def test_sums_of_every_kernel(kernel, dtype, device, random):
    targets, sources, weights = batch(random, dtype)
    sums = kernel_sum(targets, sources, weights - 0.5, kernel=kernel, device=device)
    assert_sums_are_accurate(sums, kernel, targets, sources, weights - 0.5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kernel", [*DECAYING_KERNELS, Gaussian(0.002)], ids=str)
def test_log_sums_of_every_kernel(kernel, dtype, device, random):
    targets, sources, weights = batch(random, dtype)
    weights[:, ::3] = weights[1, :, 1] = 0
    epsilon = reference.EPSILON[weights.dtype]
    with np.errstate(divide="ignore"):
        terms = np.stack([reference.log_kernel_matrix(kernel, *pair) for pair in zip(targets, sources, strict=True)])
        log_weights = np.log(weights, dtype=np.float64)
    spread = (1000 * log_weights).astype(dtype)
    for given, logarithms in [({"weights": weights}, log_weights), ({"log_weights": spread}, spread)]:
        logs = kernel_logsumexp(targets, sources, **given, kernel=kernel, device=device)
        assert logs.dtype == dtype
        assert_allclose(logs, logsumexp(terms[..., None] + logarithms[:, None], axis=2), rtol=epsilon, atol=epsilon)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kernel", SMOOTH_KERNELS + DOT_KERNELS, ids=str)
def test_gradients_of_every_kernel(kernel, dtype, device, random):
    arrays = batch(random, dtype)
    gradients = kernel_sum_gradient(*arrays, kernel=kernel, device=device)
    for found, targets, sources, weights in zip(gradients, *arrays, strict=True):
        expected = np.einsum("jik,ir->jrk", reference.finite_differences(kernel, targets, sources, 1e-5), weights)
        assert_allclose(found, expected, atol=(1e-5 if dtype == np.float32 else 1e-8) * np.abs(expected).max())


@pytest.mark.parametrize(
    ("problems", "targets", "sources", "features"),
    [(1, 1, 1, 1), (300, 5, 3, 2), (9, 130, 257, 4), (2, 3, 20_000, 3), (3, 7, 9, 64), (3, 7, 9, 200)],
)
@pytest.mark.parametrize("max_memory", [None, 1e6])
def test_any_shape_and_budget_at_an_offset(problems, targets, sources, features, max_memory, device, random):
    x, y, weights = batch(random, np.float32, problems, targets, sources, features, ())
    offsets = random.normal(scale=1e3, size=(problems, 1, features)).astype(np.float32)
    kernel = Matern(np.sqrt(features) / 3)
    arrays = x + offsets, y + offsets, weights
    sums = kernel_sum(*arrays, kernel=kernel, device=device, max_memory=max_memory)
    assert_sums_are_accurate(sums, kernel, *arrays)
    assert_array_equal(sums, kernel_sum(*arrays, kernel=kernel, device=device, max_memory=max_memory))


@pytest.mark.parametrize(("dtype", "unit"), [(np.float32, 1e-25), (np.float32, 1e25), (float, 1e-200), (float, 1e200)])
def test_units_do_not_matter(dtype, unit, device, random):
    targets, sources, weights = batch(random, dtype)
    sums = kernel_sum(targets * unit, sources * unit, weights, kernel=Gaussian(unit), device=device)
    assert_sums_are_accurate(sums, Gaussian(), targets, sources, weights)


def test_strided_arrays_and_no_weights(device, random):
    points = random.normal(size=(3, 8, 4)).T
    sums = kernel_sum(points, points, device=device)
    assert_sums_are_accurate(sums, Gaussian(), points, points, np.ones((4, 8)))


@pytest.mark.parametrize("sizes", [(0, 4, 5), (3, 0, 5), (3, 4, 0)])
def test_an_empty_axis(sizes, device, random):
    arrays = batch(random, np.float64, *sizes)
    assert_array_equal(kernel_sum(*arrays, device=device), np.zeros((*sizes[:2], 2)), strict=True)
    assert_array_equal(kernel_logsumexp(*arrays, device=device), np.full((*sizes[:2], 2), -np.inf), strict=True)


def test_bad_input_is_named(device, random):
    targets, sources, weights = batch(random, np.float64)
    spoilt = sources.copy()
    spoilt[2, 1, 0] = np.nan
    for function, arrays, options, message in [
        (kernel_sum, (targets, sources[0]), {}, r"\(B, M, d\) and \(B, N, d\)"),
        (kernel_sum, (targets[0], sources), {}, r"\(B, M, d\) and \(B, N, d\)"),
        (kernel_sum, (targets, sources[:2]), {}, r"\(B, M, d\) and \(B, N, d\)"),
        (kernel_sum, (targets, sources, weights[0]), {}, r"needs \(3, 13\) or \(3, 13, R\)"),
        (kernel_sum, (targets, sources[..., :2]), {}, "3 and 2 features"),
        (kernel_sum, (targets, spoilt), {}, "sources contains NaN or infinity, in the row with index 27"),
        (kernel_sum, (spoilt, sources), {}, "targets contains NaN or infinity, in the row with index 27"),
        (kernel_sum, (targets, sources), {"tol": 1e-3}, "a batch sums every pair"),
        (kernel_logsumexp, (targets, sources, -weights), {}, "negative entry"),
        (kernel_logsumexp, (targets, sources), {"log_weights": spoilt}, "log_weights contains NaN"),
        (kernel_logsumexp, (targets, sources), {"kernel": Linear()}, "can be negative"),
        (kernel_sum_gradient, (targets, sources), {"kernel": Tophat()}, "not differentiable"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(*arrays, **options, device=device)
