"""Sparse grids against what SG++ computed."""

import random as plain_random

import numpy as np
import pytest
from grid_reference import BASES, basis_matrix
from numpy.testing import assert_allclose

from mercer import SparseGridRegressor


@pytest.mark.parametrize("basis", BASES)
def test_the_reference_for_fits_has_the_basis_matrices_of_sgpp(data_file, basis):
    x = np.loadtxt(data_file("sparse_grid/points.txt"))
    levels, indices = np.hsplit(np.loadtxt(data_file(f"sparse_grid/{basis}.columns.txt")), 2)
    expected = np.loadtxt(data_file(f"sparse_grid/{basis}.basis.txt.gz"))
    assert_allclose(basis_matrix(basis, levels, indices, x), expected, rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def friedman():
    generator = plain_random.Random(135)
    table = np.array(
        [[generator.random() for _ in range(10)] + [generator.normalvariate(0, 1)] for _ in range(200_000)]
    )
    x, noise = table[:, :10], table[:, 10]
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4] + noise
    # Two corners of next to no weight make the features' range the unit cube.
    return np.vstack([x, np.zeros(10), np.ones(10)]), np.append(y, [0, 0]), np.append(np.ones(len(x)), [1e-30, 1e-30])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("basis", ["modified", "hat"])
def test_the_friedman1_residuals_of_sgpp(data_file, friedman, basis, device):
    """A step takes two cores some seconds, so the CPU takes only the first."""
    logged = np.genfromtxt(data_file("sparse_grid/friedman1_residuals.csv"), delimiter=",", names=True)[basis]
    x, y, weights = friedman

    def fit(steps):
        model = SparseGridRegressor(level=7, basis=basis, tol=0, max_iter=steps, center_y=False, device=device)
        return model.fit(x, y, sample_weight=weights)

    # SG++ logs |r|², and `residual_` is |r| / |b|. One step gives a multiple v of b = B y, so |b| = y·Bᵀv / |v|.
    first = fit(1)
    norm = y @ first.predict(x) / np.linalg.norm(first.coef_)
    assert (first.residual_ * norm) ** 2 == pytest.approx(logged[0], rel=1e-4)
    if device != "cpu":
        assert (fit(10).residual_ * norm) ** 2 == pytest.approx(logged[9], rel=1e-4)
