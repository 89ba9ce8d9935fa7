"""Densities, bandwidths and segmentations, written as plainly as their definitions."""

import numpy as np
from scipy import integrate, optimize, special
from scipy.sparse import coo_array, csgraph
from scipy.spatial.distance import cdist

from mercer.kernels import Matern


def _log_within_one(values, r):
    with np.errstate(divide="ignore"):
        return np.log(np.where(r <= 1, np.maximum(values, 0), 0))


LOG_PROFILES = {
    "gaussian": lambda r: -(r**2) / 2,
    "tophat": lambda r: _log_within_one(1, r),
    "epanechnikov": lambda r: _log_within_one(1 - r**2, r),
    "exponential": lambda r: -r,
    "linear": lambda r: _log_within_one(1 - r, r),
    "cosine": lambda r: _log_within_one(np.cos(np.pi * r / 2), r),
    "matern": lambda r: np.log1p(3**0.5 * r) - 3**0.5 * r,
    "matern52": lambda r: np.log1p(5**0.5 * r + 5 * r**2 / 3) - 5**0.5 * r,
}
COMPACT = ("tophat", "epanechnikov", "linear", "cosine")


def kernel_parameter(name):
    return Matern(nu=2.5) if name == "matern52" else name


def radial_moment(kernel, power):
    end = 1 if kernel in COMPACT else 60 + 4 * power
    return integrate.quad(lambda r: r**power * np.exp(LOG_PROFILES[kernel](r)), 0, end, epsabs=0, epsrel=1e-12)[0]


def log_kernels(targets, X, bandwidth, kernel):
    d = X.shape[1]
    bandwidth = np.broadcast_to(bandwidth, d)
    volume = 2 * np.pi ** (d / 2) / special.gamma(d / 2) * radial_moment(kernel, d - 1) * np.prod(bandwidth)
    r = cdist(targets.astype(float), X.astype(float), "seuclidean", V=bandwidth.astype(float) ** 2)
    return LOG_PROFILES[kernel](r) - np.log(volume)


def log_density(targets, X, bandwidth, kernel="gaussian", weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    with np.errstate(divide="ignore"):
        return special.logsumexp(log_kernels(targets, X, bandwidth, kernel) + np.log(weights / weights.sum()), axis=1)


def left_out_likelihood(X, bandwidth, kernel, weights):
    terms = log_kernels(X, X, bandwidth, kernel) + np.log(weights)
    np.fill_diagonal(terms, -np.inf)
    with np.errstate(divide="ignore"):
        return weights @ (special.logsumexp(terms, axis=1) - np.log(weights.sum() - weights))


def sheather_jones(x):
    n, squares = len(x), np.subtract.outer(x, x) ** 2
    s = min(x.std(ddof=1), np.subtract(*np.quantile(x, [0.75, 0.25])) / 1.349 or np.inf)

    def functional(g, polynomial, power):
        u = squares / g**2
        return np.sum(np.polyval(polynomial, u) * np.exp(-u / 2)) / (n * (n - 1) * np.sqrt(2 * np.pi) * g**power)

    def S(g):
        return functional(g, [1, -6, 3], 5)

    a = 1.357 * (S(1.24 * s * n ** (-1 / 7)) / -functional(1.23 * s * n ** (-1 / 9), [1, -15, 45, -15], 7)) ** (1 / 7)
    return optimize.brentq(lambda h: (2 * np.sqrt(np.pi) * n * S(a * h ** (5 / 7))) ** -0.2 - h, 1e-6 * s, 10 * s)


def to_luv(rgb):
    """From sRGB between 0 and 1."""
    light = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    primaries = np.array([[0.64, 0.30, 0.15], [0.33, 0.60, 0.06], [0.03, 0.10, 0.79]])
    white = np.array([0.95047, 1, 1.08883])
    xyz = light @ (primaries * np.linalg.solve(primaries, white)).T

    def chromaticity(colour):
        return colour[..., :2] * [4, 9] / np.maximum(colour @ [1, 15, 3], 1e-30)[..., None]

    y = xyz[..., 1:2]
    lightness = np.where(y > (6 / 29) ** 3, 116 * np.cbrt(y) - 16, (29 / 3) ** 3 * y)
    return np.concatenate([lightness, 13 * lightness * (chromaticity(xyz) - chromaticity(white))], axis=-1)


def pixel_modes(rgb, spatial, color):
    """(row, column, L*, u*, v*) for each pixel, in units of the two radii."""
    places = np.indices(rgb.shape[:2]).reshape(2, -1).T
    points = np.hstack([places, to_luv(rgb).reshape(-1, 3)])
    radii = np.array([spatial] * 2 + [color] * 3)
    modes, moving = points.copy(), np.arange(len(points))
    for _ in range(100):
        near = (cdist(modes[moving, :2], places) <= spatial) & (cdist(modes[moving, 2:], points[:, 2:]) <= color)
        means = near @ points / near.sum(axis=1, keepdims=True)
        steps = np.linalg.norm((means - modes[moving]) / radii, axis=1)
        modes[moving] = means
        moving = moving[steps > 1e-3]
    return modes / radii


def joined_pixels(modes, shape):
    index = np.arange(len(modes)).reshape(shape)
    a = np.concatenate([index[1:].ravel(), index[:, 1:].ravel()])
    b = np.concatenate([index[:-1].ravel(), index[:, :-1].ravel()])
    gaps = modes[a] - modes[b]
    joined = (np.linalg.norm(gaps[:, :2], axis=1) <= 1) & (np.linalg.norm(gaps[:, 2:], axis=1) <= 1)
    graph = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), shape=(len(modes),) * 2)
    return csgraph.connected_components(graph, directed=False)[1]
