"""KernelRidge on centres, against least squares in NumPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import kernel_approximation, linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import KernelRidge
from mercer.kernels import Gaussian, Matern, Sigmoid

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
both_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def gaussian(a, b, scale=1):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * scale**2))


def direct(X, y, centers, alpha, new, weights=1.0, scale=1):
    """Least squares on the stacked matrix [√W K; √alpha K_cc^½], which forms no normal equations."""
    values, vectors = np.linalg.eigh(gaussian(centers, centers, scale))
    roots = np.sqrt(np.broadcast_to(weights, len(X)))[:, None]
    stacked = np.vstack([roots * gaussian(X, centers, scale), (vectors * np.sqrt(alpha * values.clip(0))).T])
    targets = np.vstack([roots * y.reshape(len(X), -1), np.zeros((len(centers), y.size // len(X)))])
    return (gaussian(new, centers, scale) @ np.linalg.lstsq(stacked, targets, 1e-13)[0]).reshape(-1, *y.shape[1:])


def assert_near(found, expected, tol=1e-3):
    errors = np.linalg.norm(found - expected, axis=0) / np.linalg.norm(expected - expected.mean(axis=0), axis=0)
    assert np.all(errors <= tol), errors


@pytest.fixture
def curve(random):
    X = random.uniform(-2, 2, (12_000, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=len(X))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([KernelRidge(kernel=Gaussian(3), n_centers=150)])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@both_solvers
@pytest.mark.parametrize(
    ("dtype", "alpha", "scale", "offset"),
    [
        (np.float64, 1, 1, 0),
        (np.float32, 1e-3, 1, 0),
        (np.float32, 1e-6, 4, 1e3),
        (np.float64, 1e-2, 1, 1e7),
        (np.float64, 0, 0.7, 0),
    ],
)
def test_it_equals_the_direct_solve(solver, dtype, alpha, scale, offset, curve, device):
    X, y = (offset + curve[0]).astype(dtype), curve[1]
    model = KernelRidge(alpha, kernel=Gaussian(scale), n_centers=300, solver=solver, random_state=0, device=device)
    found = model.fit(X, y).predict(X[:2000])
    assert (found.dtype, model.solver_) == (dtype, solver)
    assert 0 < model.residual_ <= model.tol
    assert (model._model.iterations > 0) == (solver == "cg")
    assert_near(found, direct(X, y, model.X_fit_, alpha, X[:2000], scale=scale))


def test_it_is_ridge_regression_on_scikit_learns_nystroem_features(curve, device):
    X, y = curve
    features = kernel_approximation.Nystroem(gamma=0.4, n_components=200, random_state=0).fit(X)
    expected = linear_model.Ridge(0.5, fit_intercept=False).fit(features.transform(X), y)
    model = KernelRidge(0.5, kernel="rbf", gamma=0.4, centers=features.components_, device=device).fit(X, y)
    assert_array_equal(model.X_fit_, features.components_)
    assert_near(model.predict(X), expected.predict(features.transform(X)))


@pytest.mark.parametrize("kernel", ["linear", "poly", Matern(2) + 0.5 * Gaussian() * Matern(3)])
def test_with_every_row_as_a_centre_it_is_exact(kernel, curve, device):
    X, y = curve[0][:300], curve[1][:300]
    exact = KernelRidge(0.1, kernel=kernel, device=device).fit(X, y)
    model = clone(exact).set_params(n_centers=1000).fit(X, y)
    assert_array_equal(model.X_fit_, X)
    assert_near(model.predict(curve[0]), exact.predict(curve[0]), 1e-6)


@pytest.mark.parametrize("tol", [1e-2, 1e-5, 1e-9])
def test_the_residual_is_about_the_error_of_the_fitted_values(tol, curve, device):
    X, y = curve
    model = KernelRidge(0.1, kernel=Gaussian(), centers=X[:200], solver="cg", tol=tol, device=device).fit(X, y)
    expected = direct(X, y, X[:200], 0.1, X)
    error = np.linalg.norm(model.predict(X) - expected) / np.linalg.norm(expected)
    assert model.residual_ / 3 < error < 3 * model.residual_ <= 3 * tol


@both_solvers
@pytest.mark.parametrize("alpha", [0.1, [1e-3, 30, 1]])
def test_targets_of_any_unit_with_weights(solver, alpha, curve, device, random):
    X, y = curve
    Y = np.column_stack([1e-30 * y, 1e40 * np.cos(X[:, 3]), 100 + y])
    weights = random.lognormal(size=len(X)) * (X[:, 0] < 1)
    model = KernelRidge(alpha, kernel=Gaussian(2), n_centers=200, solver=solver, random_state=1, device=device)
    inside = X[weights > 0]
    found = model.fit(X, Y, sample_weight=weights).predict(inside)
    assert model.X_fit_[:, 0].max() < 1
    assert model.dual_coef_.shape == (200, 3)
    for target, penalty in enumerate(np.broadcast_to(alpha, 3)):
        assert_near(found[:, target], direct(X, Y[:, target], model.X_fit_, penalty, inside, weights, scale=2))


@both_solvers
def test_repeated_centres_change_nothing(solver, curve, device):
    X, y = curve
    centers = np.vstack([X[:80], X[:80], X[:40] + 1e-13])
    model = KernelRidge(0.01, kernel=Gaussian(), centers=centers, solver=solver, device=device).fit(X, y)
    assert_near(model.predict(X), direct(X, y, X[:80], 0.01, X))


@both_solvers
def test_far_more_centres_than_the_kernel_has_rank(solver, device, random):
    X = random.uniform(-3, 3, (20_000, 1)).astype(np.float32)
    y = np.sin(4 * X[:, 0]) + 0.1 * random.normal(size=len(X))
    model = KernelRidge(1e-6, kernel=Gaussian(), n_centers=200, solver=solver, random_state=0, device=device)
    assert_near(model.fit(X, y).predict(X), direct(X, y, model.X_fit_, 1e-6, X))


def test_rows_that_a_sample_misses_are_fitted_all_the_same(device, random):
    """Each of 150 lone rows has a centre to itself."""
    lone = 10 + 2 * np.arange(150.0)[:, None] * [1, 0]
    X = np.vstack([random.normal(size=(15_000, 2)), lone + 0.5 * random.normal(size=lone.shape)])
    y = np.sin(X[:, 0]) + X[:, 1]
    centers = np.vstack([X[:50], lone])
    model = KernelRidge(1e-7, kernel=Gaussian(0.5), centers=centers, solver="cg", random_state=0, device=device)
    assert_near(model.fit(X, y).predict(X), direct(X, y, centers, 1e-7, X, scale=0.5))


@both_solvers
def test_rows_stream_through_little_memory(solver, curve, device):
    X, y = curve
    model = KernelRidge(kernel=Gaussian(), n_centers=60, solver=solver, random_state=0, device=device)
    model.set_params(max_memory=X.nbytes // 2).fit(np.asfortranarray(X), y, sample_weight=1 + X[:, 0] ** 2)
    assert_near(model.predict(X), direct(X, y, model.X_fit_, 1, X, 1 + X[:, 0] ** 2))
    with pytest.raises(MemoryError, match=r"a fit on 2000 centres needs about 64\.0 MB"):
        model.set_params(n_centers=2000).fit(X, y)


def test_the_seed_decides_the_centres_and_the_bits(curve, device, tmp_path):
    X, y = curve
    model = KernelRidge(kernel="rbf", n_centers=100, solver="cg", random_state=3, device=device).fit(X, y)
    rows = [np.flatnonzero((center == X).all(axis=1)).item() for center in model.X_fit_]
    assert len(set(rows)) == 100
    assert 4500 < np.mean(rows) < 7500
    assert_array_equal(clone(model).fit(X, y).dual_coef_, model.dual_coef_)
    assert (clone(model).set_params(random_state=4).fit(X, y).X_fit_ != model.X_fit_).any()
    mercer.save(model, tmp_path / "model")
    for copy in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.n_centers, copy.random_state) == (100, 3)
        assert_allclose(copy.predict(X[:50]), model.predict(X[:50]), atol=1e-9)


def test_it_says_what_is_wrong(curve, device):
    X, y = curve[0][:3000], curve[1][:3000]
    for parameters, message in [
        ({"n_centers": 0}, "n_centers must be an integer of at least 1"),
        ({"n_centers": 5, "centers": X[:5]}, "n_centers or centers, not both"),
        ({"centers": X[:5, :3]}, "centers has 3 features, but X has 4"),
        ({"centers": X[0]}, "centers must be one or more rows"),
        ({"centers": np.full((2, 4), np.nan)}, "centers contains NaN"),
        ({"n_centers": 50, "kernel": Sigmoid()}, "not positive definite on the centres"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelRidge(**parameters, device=device).fit(X, y)
    model = KernelRidge(kernel="rbf", n_centers=20, device=device)
    with pytest.raises(ValueError, match=r"X contains NaN.*index 2900"):
        model.fit(np.where(np.arange(3000)[:, None] == 2900, np.nan, X), y)
    with pytest.warns(ConvergenceWarning, match=r"reached a residual of \d"):
        model.set_params(tol=1e-18).fit(X, y)
    assert_array_equal(model.set_params(tol=1e-4).fit(X, 0 * y).predict(X), 0)
