import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from reference import assert_sum_is_accurate
from scipy.sparse import eye
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg, eigsh

from mercer import KernelOperator
from mercer.kernels import Gaussian, Matern, Periodic

KERNEL = Matern([1, 2, 0.5]) + 0.5 * Gaussian(2) * Periodic(period=3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_and_transposes(dtype, device, random):
    shapes = [(37, 3), (91, 3), (91, 4), (37, 4)]
    targets, sources, right, left = (random.normal(size=shape).astype(dtype) for shape in shapes)
    operator = KernelOperator(targets, sources, kernel=KERNEL, device=device)
    assert isinstance(operator, LinearOperator)
    assert (operator.shape, operator.T.shape, operator.dtype) == ((37, 91), (91, 37), dtype)

    for product in (operator @ right, operator.matmat(right), operator.T.T @ right, operator.H.rmatmat(right)):
        assert product.dtype == dtype
        assert_sum_is_accurate(product, KERNEL, targets, sources, right)
    for product in (operator.T @ left, operator.H @ left, operator.rmatmat(left), (left.T @ operator).T):
        assert_sum_is_accurate(product, KERNEL, sources, targets, left)
    assert_sum_is_accurate(operator.matvec(right[:, 0]), KERNEL, targets, sources, right[:, 0])
    assert_sum_is_accurate(operator.rmatvec(left[:, 0]), KERNEL, sources, targets, left[:, 0])


def test_scipy_solves_with_it(device, random):
    points, values = random.normal(size=(120, 3)), random.normal(size=120)
    matrix = reference.kernel_matrix(KERNEL, points, points)
    operator = KernelOperator(points, kernel=KERNEL, device=device)

    solution, status = cg(operator + aslinearoperator(eye(120)), values, atol=0)
    assert status == 0
    assert_allclose(solution, np.linalg.solve(matrix + np.eye(120), values), atol=1e-3)
    largest = eigsh(operator, k=3, v0=values, return_eigenvectors=False)
    assert_allclose(np.sort(largest), np.linalg.eigvalsh(matrix)[-3:], rtol=1e-9)


def test_later_changes_to_its_arguments_do_not_reach_it(device, random):
    points, weights, kernel = random.normal(size=(20, 2)), random.normal(size=20), Gaussian(1)
    original = points.copy()
    operator = KernelOperator(points, kernel=kernel, device=device)
    points[:] = np.nan
    kernel.set_params(scale=9)
    assert_sum_is_accurate(operator @ weights, Gaussian(1), original, original, weights)


def test_float64_weights_give_float64_accuracy(device, random):
    points, weights = random.normal(size=(50, 3)).astype(np.float32), random.normal(size=50)
    product = KernelOperator(points, device=device) @ weights
    assert product.dtype == np.float64
    assert_sum_is_accurate(product, Gaussian(), points, points, weights)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="2 and 4 features"):
        KernelOperator(np.ones((3, 2)), np.ones((3, 4)))
    with pytest.raises(ValueError, match="NaN"):
        KernelOperator(np.ones((3, 2))) @ np.array([1, np.nan, 1])
    with pytest.raises(ValueError, match=r"(?i)dimension mismatch"):
        KernelOperator(np.ones((3, 2))) @ np.ones(4)
