"""The kernels in plain float64 NumPy."""

import numpy as np
from scipy.spatial.distance import cdist

from mercer.kernels import Gaussian, Linear, Polynomial, Sigmoid

KERNELS = [Gaussian(0.8), Linear(), Polynomial(2, gamma=0.5, coef0=1), Sigmoid(gamma=0.1, coef0=-0.3)]
EPSILON = {np.dtype("float32"): 1e-5, np.dtype("float64"): 1e-12}


def kernel_matrix(kernel, a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    match kernel:
        case Gaussian(scale):
            return np.exp(-cdist(a, b, "sqeuclidean") / (2 * scale**2))
        case Linear():
            return a @ b.T
        case Polynomial(degree, gamma, coef0):
            return (gamma * a @ b.T + coef0) ** degree
        case Sigmoid(gamma, coef0):
            return np.tanh(gamma * a @ b.T + coef0)


def magnitudes(kernel, a, b):
    """What the accuracy promise measures errors against: dot-product kernels count at |x|·|y|."""
    if isinstance(kernel, Gaussian):
        return kernel_matrix(kernel, a, b)
    if hasattr(kernel, "coef0"):
        kernel = type(kernel)(**kernel.get_params() | {"coef0": abs(kernel.coef0)})
    return kernel_matrix(kernel, *(np.linalg.norm(points, axis=1, keepdims=True) for points in (a, b)))


def assert_sum_is_accurate(result, kernel, targets, sources, weights):
    expected = kernel_matrix(kernel, targets, sources) @ weights
    allowed = EPSILON[result.dtype] * np.linalg.norm(magnitudes(kernel, targets, sources) @ np.abs(weights))
    assert result.shape == expected.shape
    assert np.linalg.norm(result - expected) <= allowed
