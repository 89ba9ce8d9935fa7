"""Minimises Branin's function in 40 evaluations, each at the lowest confidence bound of a Gaussian process."""

import numpy as np
from scipy.optimize import minimize

from mercer import GaussianProcessRegressor
from mercer.kernels import Matern


def branin(points):
    """On the unit square. Its least value is 0.398."""
    a, b = 15 * points[:, 0] - 5, 15 * points[:, 1]
    return (b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def lower_bound(point):
    mean, deviation = model.predict(point[None], return_std=True)
    by_mean, by_deviation = model.predict_gradient(point[None], return_std=True)
    return (mean - 2 * deviation)[0], (by_mean - 2 * by_deviation)[0]


random = np.random.default_rng(0)
X = random.uniform(size=(15, 2))
y = branin(X)
model = GaussianProcessRegressor(1.0 * Matern([0.5, 0.5], nu=2.5), alpha=1e-6, normalize_y=True).fit(X, y)

for _ in range(25):
    searches = [minimize(lower_bound, start, jac=True, bounds=[(0, 1)] * 2) for start in random.uniform(size=(5, 2))]
    point = min(searches, key=lambda search: search.fun).x[None]
    value = branin(point)
    model.update(point, value)
    y = np.append(y, value)

print(f"The least of {len(y)} values is {y.min():.3f}, at {model.X_train_[y.argmin()].round(3)}")
