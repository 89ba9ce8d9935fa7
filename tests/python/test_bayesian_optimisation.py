"""A process's gradients against finite differences of scikit-learn's predictions, and its updates against a refit."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, RationalQuadratic, WhiteKernel
from sklearn.gaussian_process.kernels import Matern as TheirMatern
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer import GaussianProcessRegressor
from mercer.kernels import Gaussian, Matern

Theirs = gaussian_process.GaussianProcessRegressor
both_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def waves(random, rows, targets=1):
    X = random.normal(size=(rows, 3))
    y = np.column_stack([5 + np.sin(2 * X[:, 0]) + X[:, 1], 3 * X[:, 2] ** 2]) + 0.1 * random.normal(size=(rows, 2))
    return X, y[:, 0] if targets == 1 else y


def differences(model, X, step=1e-5):
    """Of the mean and of the deviation."""
    moves = step * np.eye(X.shape[1])
    changes = [np.subtract(model.predict(X + move, True), model.predict(X - move, True)) for move in moves]
    return np.stack(changes, axis=2) / (2 * step)


@both_solvers
@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    "kernel",
    [
        ConstantKernel(2) * RBF([1, 2, 0.7]) + WhiteKernel(0.05),
        TheirMatern(1.5, nu=2.5) + ConstantKernel(0.3),
        RationalQuadratic(1.5, 0.7) * DotProduct(1) ** 2 + DotProduct(2),
    ],
)
def test_gradients_match_finite_differences(kernel, targets, solver, device, random):
    X, y = waves(random, 200, targets)
    new = np.vstack([X[:2], random.normal(size=(9, 3))])
    settings = {"alpha": 0.05, "optimizer": None, "normalize_y": True}
    model = GaussianProcessRegressor(kernel, **settings, solver=solver, tol=1e-6, device=device).fit(X, y)
    by_mean, by_deviation = model.predict_gradient(new, return_std=True)
    expected = differences(Theirs(kernel, **settings).fit(X, y), new)
    assert_allclose(by_mean, expected[0], rtol=1e-4, atol=1e-4, strict=True)
    assert_allclose(by_deviation, expected[1], rtol=1e-4, atol=1e-6, strict=True)
    assert_array_equal(model.predict_gradient(new), by_mean)


def test_the_gradient_of_a_deviation_may_leave_out_the_noise(device, random):
    X, y = waves(random, 60)
    new = random.normal(size=(5, 3))
    model = GaussianProcessRegressor(RBF() + WhiteKernel(0.2), alpha=0, optimizer=None, device=device).fit(X, y)
    expected = differences(Theirs(RBF(), alpha=0.2, optimizer=None).fit(X, y), new)[1]
    assert_allclose(model.predict_gradient(new, True, include_noise=False)[1], expected, atol=1e-7)


def test_gradients_are_finite_where_the_deviation_is_zero(device, random):
    X, y = waves(random, 20)
    model = GaussianProcessRegressor(Matern(), alpha=0, optimizer=None, device=device).fit(X, y)
    assert_allclose(model.predict_gradient(X, return_std=True)[1], 0, atol=1e-6)


def assert_same_process(found, expected, new, tol):
    for ours, theirs in zip(found.predict(new, True), expected.predict(new, True), strict=True):
        assert_allclose(ours, theirs, rtol=tol, atol=tol)
    assert_allclose(found.y_train_, expected.y_train_, atol=1e-12)
    assert_array_equal(found.X_train_, expected.X_train_)


@both_solvers
@pytest.mark.parametrize(("targets", "normalize_y"), [(1, False), (2, True)])
def test_updates_equal_a_refit(targets, normalize_y, solver, device, random):
    X, y = waves(random, 900, targets)
    new = random.normal(size=(20, 3))
    settings = {
        "kernel": 2 * RBF(1.2) + WhiteKernel(0.02),
        "alpha": 0.01,
        "optimizer": None,
        "normalize_y": normalize_y,
    }
    model = GaussianProcessRegressor(**settings, solver=solver, tol=1e-6, device=device).fit(X[:300], y[:300])
    # Single rows, blocks, and enough of them that the factor is stored afresh.
    for end in (301, 302, 303, 340, 560, 561, 899, 900):
        start = len(model.X_train_)
        assert model.update(X[start:end], y[start:end]) is model
        refit = Theirs(**settings).fit(X[:end], y[:end])
        assert model.solver_ == solver
        assert_same_process(model, refit, new, 1e-8 if solver == "cholesky" else 1e-4)
        if solver == "cholesky":
            assert model.log_marginal_likelihood_value_ == pytest.approx(refit.log_marginal_likelihood_value_)
            assert_allclose(model.predict(new, return_cov=True)[1], refit.predict(new, return_cov=True)[1], atol=1e-8)


def test_an_update_leaves_a_copy_of_the_model_as_it_was(device, random):
    X, y = waves(random, 43)
    settings = {"kernel": RBF(), "alpha": 0.1, "optimizer": None}
    model = GaussianProcessRegressor(**settings, device=device).fit(X[:40], y[:40]).update(X[40:41], y[40:41])
    first, second = (copy.copy(model).update(X[[row]], y[[row]]) for row in (41, 42))
    for found, rows in ((model, np.r_[:41]), (first, np.r_[:42]), (second, np.r_[:41, 42])):
        assert_same_process(found, Theirs(**settings).fit(X[rows], y[rows]), X, 1e-8)


def test_updates_keep_the_learnt_kernel_and_stay_accurate_without_noise(device, random):
    X = random.uniform(size=(60, 2))
    y, new = np.sin(5 * X[:, 0]) * X[:, 1], random.uniform(size=(30, 2))
    model = GaussianProcessRegressor(1.0 * TheirMatern(nu=2.5), normalize_y=True, device=device).fit(X[:20], y[:20])
    learnt = clone(model.kernel_)
    for row in range(20, 60):
        model.update(X[row : row + 1], y[row : row + 1])
    assert model.kernel_ == learnt
    assert_same_process(model, Theirs(learnt, optimizer=None, normalize_y=True).fit(X, y), new, 1e-6)


def test_new_rows_may_have_their_own_noise(device, random):
    X, y = waves(random, 50)
    alpha = np.concatenate([np.full(40, 0.1), random.uniform(0.01, 1, 10)])
    model = GaussianProcessRegressor(RBF(), alpha=0.1, optimizer=None, device=device).fit(X[:40], y[:40])
    model.update(X[40:49], y[40:49], alpha=alpha[40:49])
    with pytest.raises(ValueError, match="the new rows need theirs too"):
        model.update(X[49:], y[49:])
    model.update(X[49:], y[49:], alpha=alpha[49])
    assert_same_process(model, Theirs(RBF(), alpha=alpha, optimizer=None).fit(X, y), X, 1e-8)


def test_a_loaded_model_works_in_raw_units(device, random, tmp_path):
    X, y = waves(random, 60)
    X = X * [1, 10, 100] + 7
    settings = {"kernel": RBF(), "alpha": 0.1, "optimizer": None, "normalize_y": True}
    pipeline = make_pipeline(StandardScaler(), GaussianProcessRegressor(**settings)).fit(X[:50], y[:50])
    mercer.save(pipeline, tmp_path / "model")
    loaded = mercer.load(tmp_path / "model").set_params(device=device).update(X[50:], y[50:])
    scaled = pipeline[0].transform(X)
    assert_allclose(loaded.predict(X, True), Theirs(**settings).fit(scaled, y).predict(scaled, True), atol=1e-8)
    assert_allclose(loaded.predict_gradient(X, True), differences(loaded, X), atol=1e-6)
    mercer.save(loaded, tmp_path / "updated")
    for other in (mercer.load(tmp_path / "updated").set_params(device=device), pickle.loads(pickle.dumps(loaded))):
        assert_array_equal(other.predict(X), loaded.predict(X))


@pytest.mark.filterwarnings("ignore:the model gives one value")
def test_bad_rows_are_named_and_leave_the_model_as_it_was(device, random):
    X, y = waves(random, 30)
    model = GaussianProcessRegressor(Gaussian(0.01), alpha=0, optimizer=None, device=device)
    with pytest.raises(NotFittedError):
        model.update(X, y)
    with pytest.raises(NotFittedError):
        model.predict_gradient(X)
    before = model.fit(X, y).predict(X, True)
    for rows, targets, message in [
        (X[:2, :2], y[:2], "2 features"),
        (X[:2], y[:3], "X has 2 rows, but y has 3"),
        (X[:2], X[:2], "y has 3 targets, but the model has 1"),
        (np.full((1, 3), np.nan), y[:1], "NaN"),
        (X[:1], y[:1], "not positive definite; raise alpha"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.update(rows, targets)
    with pytest.raises(ValueError, match="NaN"):
        model.predict_gradient(np.full((1, 3), np.nan))
    assert_array_equal(model.predict(X, True), before)
