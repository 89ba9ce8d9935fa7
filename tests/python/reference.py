"""The kernels in plain float64 NumPy."""

import numpy as np
from scipy.special import gammaln, kve

from mercer.kernels import (
    Absdiff,
    Chi2,
    Constant,
    Epanechnikov,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Power,
    Product,
    Radial,
    RationalQuadratic,
    Scaled,
    Sentropic,
    Sigmoid,
    Sum,
    Tophat,
)

EPSILON = {np.dtype("float32"): 1e-5, np.dtype("float64"): 1e-12}
SMALLEST_BIN = 1e-6


def kernel_matrix(kernel, a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    match kernel:
        case Sum(k1, k2):
            return kernel_matrix(k1, a, b) + kernel_matrix(k2, a, b)
        case Scaled(factor, inner):
            return factor * kernel_matrix(inner, a, b)
        case Product(k1, k2):
            return kernel_matrix(k1, a, b) * kernel_matrix(k2, a, b)
        case Power(inner, exponent):
            return kernel_matrix(inner, a, b) ** exponent
        case Radial(function, scale):
            return function(distances(a, b, scale))
        case Linear():
            return a @ b.T
        case Polynomial(degree, gamma, coef0):
            return (gamma * a @ b.T + coef0) ** degree
        case Sigmoid(gamma, coef0):
            return np.tanh(gamma * a @ b.T + coef0)
    return np.exp(log_kernel_matrix(kernel, a, b))


@np.errstate(divide="ignore")
def log_kernel_matrix(kernel, a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    match kernel:
        case Sum(k1, k2):
            return np.logaddexp(log_kernel_matrix(k1, a, b), log_kernel_matrix(k2, a, b))
        case Scaled(factor, inner):
            return np.log(factor) + log_kernel_matrix(inner, a, b)
        case Product(k1, k2):
            return log_kernel_matrix(k1, a, b) + log_kernel_matrix(k2, a, b)
        case Gaussian(scale):
            return -(distances(a, b, scale) ** 2) / 2
        case Power(inner, exponent):
            return exponent * log_kernel_matrix(inner, a, b)
        case Constant(value):
            return np.full((len(a), len(b)), np.log(value))
        case Radial():
            return np.log(kernel_matrix(kernel, a, b))
        case RationalQuadratic(scale, alpha):
            return -alpha * np.log1p(distances(a, b, scale) ** 2 / (2 * alpha))
        case Laplacian(scale):
            return -np.abs((a[:, None] - b) / scale).sum(axis=2)
        case Chi2(gamma):
            return -gamma * ((a[:, None] - b) ** 2 / np.maximum(a[:, None] + b, 1e-300)).sum(axis=2)
        case Matern(scale, nu) if nu not in (0.5, 1.5, 2.5):
            s = np.sqrt(2 * nu) * distances(a, b, scale)
            z = np.where(s > 0, s, 1)
            return np.where(s > 0, np.log(2 * (z / 2) ** nu * kve(nu, z)) - gammaln(nu) - z, 0)
        case Matern(scale, nu):
            s = np.sqrt(2 * nu) * distances(a, b, scale)
            return np.log1p({0.5: 0 * s, 1.5: s, 2.5: s + s**2 / 3}[nu]) - s
        case Periodic(scale, period):
            return -2 * np.sum((np.sin(np.pi * (a[:, None] - b) / period) / scale) ** 2, axis=2)
        case Epanechnikov(scale):
            return np.log(np.maximum(0, 1 - distances(a, b, scale) ** 2))
        case Tophat(scale):
            return np.where(distances(a, b, scale) <= 1, 0, -np.inf)
        case Absdiff(scale):
            return -np.sqrt(np.abs(a[:, None] - b).sum(axis=2)) / (2 * scale**2)
        case Sentropic(scale, root):
            a, b = np.maximum(a, SMALLEST_BIN)[:, None], np.maximum(b, SMALLEST_BIN)
            gaps = np.abs(a - b)
            divergence = np.sum(gaps * np.log1p(gaps / np.minimum(a, b)), axis=2)
            return -(np.sqrt(divergence) if root else divergence) / scale**2


def distances(a, b, scale):
    return np.linalg.norm((np.asarray(a, np.float64)[:, None] - b) / scale, axis=2)


def finite_differences(kernel, targets, sources, step):
    """Entry (j, i, k) is the derivative of k(target j, source i) by the target's coordinate k, to fourth order."""
    targets = np.asarray(targets, np.float64)

    def along(direction):
        far_back, back, ahead, far_ahead = (
            kernel_matrix(kernel, targets + steps * step * direction, sources) for steps in (-2, -1, 1, 2)
        )
        return (8 * (ahead - back) - (far_ahead - far_back)) / (12 * step)

    return np.stack([along(direction) for direction in np.eye(targets.shape[1])], axis=2)


def allowed_errors(kernel, a, b, dtype):
    """The accuracy promise, pair by pair: dot-product kernels count at |x|·|y|, and a tophat's edge is free."""
    precision = np.finfo(dtype)
    match kernel:
        case Sum(k1, k2):
            return allowed_errors(k1, a, b, dtype) + allowed_errors(k2, a, b, dtype)
        case Scaled(factor, inner):
            return factor * allowed_errors(inner, a, b, dtype)
        case Product(k1, k2):
            product = allowed_errors(k1, a, b, dtype) * allowed_errors(k2, a, b, dtype) / EPSILON[dtype]
            return product + float(precision.tiny) / float(precision.eps)
        case Power(inner, exponent):
            return EPSILON[dtype] * (allowed_errors(inner, a, b, dtype) / EPSILON[dtype]) ** exponent
        case Tophat(scale):
            on_edge = np.abs(distances(a, b, scale) - 1) < 8 * precision.eps
            return EPSILON[dtype] * kernel_matrix(kernel, a, b) + on_edge
        case Linear() | Polynomial() | Sigmoid():
            if hasattr(kernel, "coef0"):
                kernel = type(kernel)(**kernel.get_params() | {"coef0": abs(kernel.coef0)})
            a, b = (np.linalg.norm(np.asarray(points, np.float64), axis=1, keepdims=True) for points in (a, b))
    underflow = float(precision.tiny) / float(precision.eps)
    return EPSILON[dtype] * np.abs(kernel_matrix(kernel, a, b)) + underflow


def assert_sum_is_accurate(result, kernel, targets, sources, weights):
    expected = kernel_matrix(kernel, targets, sources) @ weights
    allowed = allowed_errors(kernel, targets, sources, result.dtype) @ np.abs(weights)
    assert result.shape == expected.shape
    unit = allowed.max() or 1  # Squares of tiny values would underflow.
    assert np.linalg.norm((result - expected) / unit) <= np.linalg.norm(allowed / unit)
