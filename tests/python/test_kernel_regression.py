"""kernel_solve, KernelRidge and RBFRegressor."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import KernelRidge, RBFRegressor, kernel_solve
from mercer.kernels import Epanechnikov, Gaussian, Matern, Sigmoid

both_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def gaussian(a, b, scale=1):
    return np.exp(-cdist(a / scale, b / scale, "sqeuclidean") / 2)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([KernelRidge(), RBFRegressor(20, kernel=Gaussian(3), max_iter=5)])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@both_solvers
@pytest.mark.parametrize(
    ("dtype", "tol", "offset"), [(np.float32, 1e-4, 0), (np.float64, 1e-10, 0), (np.float64, 1e-6, 1e7)]
)
def test_every_column_meets_the_tolerance(solver, dtype, tol, offset, device, random):
    points = (offset + random.normal(size=(700, 4))).astype(dtype)
    K = gaussian(points.astype(float), points.astype(float))
    easy, hard = K @ K @ random.normal(size=(700, 10)), 1e-6 * random.normal(size=(700, 1))
    rhs = np.hstack([easy, hard, np.zeros((700, 1))]).astype(dtype)
    x = kernel_solve(points, rhs, ridge=0.01, tol=tol, solver=solver, device=device)
    assert x.dtype == dtype
    assert np.all(np.linalg.norm(K @ x + 0.01 * x - rhs, axis=0) <= tol * np.linalg.norm(rhs, axis=0))


@pytest.mark.parametrize("room", [1.3, 1.4])
def test_cg_leaves_room_for_rounding_to_float32(room, device, random):
    """Rounding leaves a random residual. Here the largest of 64 columns varies by a tenth from draw to draw."""
    points, rhs = random.uniform(-3, 3, (700, 4)).astype(np.float32), random.normal(size=(700, 64)).astype(np.float32)
    A = gaussian(points.astype(float), points.astype(float)) + 0.01 * np.eye(700)

    def residual(x):
        return np.max(np.linalg.norm(A @ x - rhs, axis=0) / np.linalg.norm(rhs, axis=0))

    tol = room * residual(np.linalg.solve(A, rhs).astype(np.float32))
    assert residual(kernel_solve(points, rhs, ridge=0.01, tol=tol, solver="cg", device=device)) <= tol


@both_solvers
def test_a_solve_says_what_is_wrong(solver, device, random):
    points, rhs = random.normal(size=(300, 2)), random.normal(size=300)
    options = {"ridge": 0.1, "solver": solver, "device": device}
    assert kernel_solve(points[:0], rhs[:0], **options).shape == (0,)
    assert_allclose(kernel_solve(points[:1], rhs[:1], **options), rhs[:1] / 1.1)
    with pytest.raises(ValueError, match=r"rhs contains NaN.*index 7"):
        kernel_solve(points, np.where(np.arange(300) == 7, np.nan, rhs), **options)
    for kernel in (Epanechnikov(), Sigmoid()):
        with pytest.raises(ValueError, match="not positive definite"):
            kernel_solve(points, rhs, kernel=kernel, **options)
    with pytest.warns(ConvergenceWarning, match=r"reached a residual of \d"):
        kernel_solve(points, rhs, tol=1e-18, **options)


@both_solvers
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_kernel_ridge_equals_scikit_learns(solver, kernel, device, random):
    X, X_new = random.normal(size=(300, 5)), random.normal(size=(20, 5))
    Y, weights = np.sin(X[:, :2]), random.integers(0, 3, size=300)
    for alpha, y, weight in [(0.5, Y[:, 0], None), (0.5, Y, weights), (np.array([0.1, 10]), Y, weights)]:
        ours = KernelRidge(alpha, kernel=kernel, solver=solver, tol=1e-9, device=device).fit(X, y, weight)
        theirs = kernel_ridge.KernelRidge(alpha, kernel=kernel).fit(X, y, weight)
        assert ours.solver_ == solver
        assert ours.dual_coef_.shape == theirs.dual_coef_.shape
        assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-6)
        assert_allclose(ours.predict(X_new), theirs.predict(X_new), atol=1e-6)


def test_fixed_centres_get_the_least_squares_weights(device, random):
    X, y, scale = random.normal(size=(200, 2)) + 50, random.normal(size=200), np.array([0.5, 2])
    model = RBFRegressor(12, kernel=Gaussian(scale), alpha=0.1, max_iter=0, random_state=0, device=device).fit(X, y)
    assert cdist(model.centers_, X).min(axis=1).max() < 1e-12
    design = gaussian(X, model.centers_, scale)
    assert_allclose(model.weights_, np.linalg.solve(design.T @ design + 0.1 * np.eye(12), design.T @ y), atol=1e-8)
    assert_allclose(model.predict(X), design @ model.weights_, atol=1e-10)


def test_moving_centres_find_the_network_that_made_the_data(device, random):
    X, centers, weights = random.normal(size=(300, 2)), np.array([[-1, 0.5], [1, -0.5]]), np.array([200, 300])
    y = gaussian(X, centers, 0.9) @ weights
    model = RBFRegressor(2, kernel=Gaussian(0.9), alpha=1e-9, max_iter=0, device=device)
    seed = max(range(8), key=lambda seed: model.set_params(random_state=seed).fit(X, y).score(X, y))
    assert model.set_params(random_state=seed).fit(X, y).score(X, y) < 0.99
    model.set_params(max_iter=50).fit(X, y)
    order = np.argsort(model.weights_)
    assert_allclose(model.centers_[order], centers, atol=1e-5)
    assert_allclose(model.weights_[order], weights, rtol=1e-5)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        model.set_params(max_iter=1).fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KernelRidge(kernel="cos"), "'cosine'.*not 'cos'"),
        (KernelRidge([1, 2]), "each of the 1 targets"),
        (KernelRidge(kernel="poly", degree=-2), "degree"),
        (RBFRegressor(kernel=Matern()), "one Gaussian kernel"),
        (RBFRegressor(0), "n_centers"),
    ],
)
def test_refusals_name_their_cause(model, message, random):
    with pytest.raises(ValueError, match=message):
        model.fit(random.normal(size=(9, 2)), random.normal(size=9))


@pytest.mark.parametrize("model", [KernelRidge(kernel=Matern()), RBFRegressor(4, tol=0.05, random_state=1)])
def test_pickles_and_saves_to_the_bit(model, device, random, tmp_path):
    X = random.normal(size=(80, 3)).astype(np.float32)
    expected = model.set_params(device=device).fit(X, np.sin(X[:, 0])).predict(X)
    assert expected.dtype == np.float32
    mercer.save(model, tmp_path / "model")
    assert_array_equal(mercer.load(tmp_path / "model").set_params(device=device).predict(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
