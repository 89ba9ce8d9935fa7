import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from problems import ALL_FAMILIES, DECAYING_KERNELS, DOT_KERNELS, problems, seeded
from reference import assert_sum_is_accurate

from mercer import kernel_matrix, kernel_sum
from mercer.kernels import Gaussian, Matern, Periodic, Polynomial, Sentropic


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", DECAYING_KERNELS + DOT_KERNELS, ids=str)
def test_sums_and_matrices_match_numpy(kernel, dtype, device, random):
    targets, sources = (random.uniform(size=(count, 3)).astype(dtype) for count in (37, 91))
    weights = random.normal(size=(91, 3)).astype(dtype)
    sums = kernel_sum(targets, sources, weights, kernel=kernel, device=device)
    matrix = kernel_matrix(targets, sources, kernel=kernel, device=device)
    assert sums.dtype == matrix.dtype == dtype
    assert_sum_is_accurate(sums, kernel, targets, sources, weights)
    assert_sum_is_accurate(matrix, kernel, targets, sources, np.eye(91))


@seeded(200)
@given(problems(ALL_FAMILIES))
def test_any_kernel_shape_offset_scale_and_layout(device, problem):
    sums = kernel_sum(*problem.laid_out(), kernel=problem.kernel, device=device)
    assert sums.dtype == problem.targets.dtype
    assert_sum_is_accurate(sums, *problem[:4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", [Matern(1e-8, nu=0.5), Matern(1e-8, nu=2.5), Sentropic(0.03, root=True)], ids=str)
def test_close_rows_keep_their_small_distances(kernel, dtype, device):
    points = np.array([[1e-3, 0.5], [1e-3 + 1e-8, 0.5], [0.9, 0.1]], dtype)
    assert_sum_is_accurate(kernel_matrix(points, kernel=kernel, device=device), kernel, points, points, np.eye(3))


def test_the_periodic_kernel_is_semidefinite_on_a_grid(device):
    points = np.mgrid[:4, :4].reshape(2, 16).T
    assert np.linalg.eigvalsh(kernel_matrix(points, kernel=Periodic(period=2.3), device=device)).min() > -1e-10


def test_the_weights_decide_the_shape(device, random):
    points = random.normal(size=(6, 2))
    expected = reference.kernel_matrix(Gaussian(1), points[:4], points).sum(axis=1)
    for weights, shape in [(None, (4,)), (np.ones(6), (4,)), (np.broadcast_to(1.0, (6, 1)), (4, 1))]:
        sums = kernel_sum(points[:4], points, weights, device=device)
        assert sums.shape == shape
        assert_allclose(sums.ravel(), expected, rtol=1e-12)


def test_one_argument_gives_the_gram_matrix(device, random):
    points = random.normal(size=(20, 3))
    assert_allclose(kernel_matrix(points, device=device), reference.kernel_matrix(Gaussian(1), points, points), 1e-12)


@pytest.mark.parametrize("other", [np.float64, np.float16, np.int32, np.uint8, bool])
def test_only_float32_throughout_stays_float32(other, device):
    sums = kernel_sum(np.zeros((1, 1), np.float32), np.ones((2, 1), other), device=device)
    assert sums.dtype == np.float64
    assert_allclose(sums, [2 * np.exp(-0.5)], rtol=1e-12)


def test_lists_are_taken_and_the_result_is_writable():
    sums = kernel_sum([[0]], [[0], [0]], [1, 2])
    sums += 1
    assert_allclose(sums, [4])


def test_no_targets_or_no_sources(device):
    none, some = np.empty((0, 2)), np.ones((3, 2))
    assert kernel_sum(none, some, device=device).shape == (0,)
    assert_array_equal(kernel_sum(some, none, device=device), np.zeros(3), strict=True)
    assert kernel_matrix(some, none, device=device).shape == (3, 0)


POINTS = np.ones((3, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"targets": np.ones(3)}, ValueError, r"targets\.reshape\(-1, 1\)"),
        ({"sources": np.ones((3, 4))}, ValueError, "2 and 4 features"),
        ({"weights": np.ones(4)}, ValueError, "weights"),
        ({"weights": np.ones((3, 1, 1))}, ValueError, "weights has shape"),
        ({"sources": POINTS * np.nan}, ValueError, "NaN"),
        ({"weights": [1, np.inf, 1]}, ValueError, "inf"),
        ({"targets": POINTS * 1j}, ValueError, "complex"),
        ({"targets": scipy.sparse.csr_array(POINTS)}, TypeError, "toarray"),
        ({"kernel": "rbf"}, TypeError, "mercer.kernels"),
        ({"kernel": Gaussian(0)}, ValueError, "scale"),
        ({"kernel": Gaussian("wide")}, TypeError, "scale must be a number"),
        ({"kernel": Polynomial(1.5)}, ValueError, "degree must be an integer"),
        ({"kernel": Sentropic(), "sources": -POINTS}, ValueError, "negative"),
        ({"tol": -1}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"max_memory": -1}, ValueError, "max_memory"),
        ({"device": "gpu"}, ValueError, "cuda"),
    ],
)
def test_bad_input_is_named(arguments, error, message, device):
    with pytest.raises(error, match=message):
        kernel_sum(**{"targets": POINTS, "sources": POINTS, "device": device} | arguments)
