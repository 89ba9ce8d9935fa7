"""Fits on a device whose float64 is slow, which MERCER_FLOAT64_SLOWDOWN makes of any."""

import os
from unittest import mock

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sharded_jobs import classes, curve, wide
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

import mercer
from mercer.kernels import Gaussian


@pytest.fixture(autouse=True)
def slow(monkeypatch):
    monkeypatch.setenv("MERCER_FLOAT64_SLOWDOWN", "64")


def fit_with_fast_float64(model, *data):
    with mock.patch.dict(os.environ, MERCER_FLOAT64_SLOWDOWN="2"):
        return clone(model).fit(*data)


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def assert_optimal_in_float64(model, K, y):
    """Of two classes. Float32 kernel values would leave the objective off by about 1e-7."""
    sign = np.where(y == model.classes_[1], 1.0, -1.0)
    beta = np.zeros(len(y))
    beta[model.support_] = scipy.sparse.csr_array(model.dual_coef_).toarray()[0]
    gradient = sign - K @ beta
    rises, falls = beta < np.maximum(sign * model.C, 0), beta > np.minimum(sign * model.C, 0)
    assert gradient[rises].max() - gradient[falls].min() <= model.tol
    assert_allclose(model.objective_, -beta @ (sign + gradient) / 2, rtol=1e-11)


@pytest.mark.parametrize(("C", "tol"), [(1, 1e-3), (300, 1e-3), (1, 1e-9)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-8, 1), (1e8, 0)])
def test_an_svm_steps_in_float32_and_is_optimal_in_float64(C, tol, scale, offset, device):
    X, y = classes(700)
    X = X * scale + offset
    model = mercer.SVC(C=C, gamma=0.3 / scale**2, tol=tol, device=device).fit(X, y)
    assert_optimal_in_float64(model, rbf(X, model.gamma), y)
    assert_array_equal(model.support_vectors_, X[model.support_])
    plain = fit_with_fast_float64(model, X, y)
    assert not np.array_equal(model.dual_coef_, plain.dual_coef_)
    assert model.n_iter_ < 1.6 * plain.n_iter_  # The float32 steps were not wasted.


@pytest.mark.parametrize("case", ["tiny", "huge", "far clusters"])
def test_rows_that_float32_cannot_hold_stay_float64(case, device):
    X, y = classes(400)
    scale = {"tiny": 1e-60, "huge": 1e60}.get(case, 1)
    X = X * scale
    if case == "far clusters":
        X[::2] += 1e9
    model = mercer.SVC(gamma=0.3 / scale**2, device=device).fit(X, y)
    assert_optimal_in_float64(model, rbf(X, model.gamma), y)
    assert model.n_iter_ == fit_with_fast_float64(model, X, y).n_iter_


def test_few_rows_stay_float64(device):
    X, y = classes(200)
    model = mercer.SVC(device=device).fit(X, y)
    assert_array_equal(model.dual_coef_, fit_with_fast_float64(model, X, y).dual_coef_)


@pytest.mark.parametrize("form", ["linear", "poly", "sparse", "precomputed"])
def test_other_kernels_and_forms_of_rows(form, device):
    X, y = wide() if form == "sparse" else classes(500)
    if form in ("linear", "poly"):
        X += 2  # These kernels change if the rows are centred.
    kernel = form if form in ("linear", "poly") else "rbf"
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.1, coef0=1)
    model = mercer.SVC(kernel="precomputed" if form == "precomputed" else kernel, gamma=0.1, coef0=1, device=device)
    assert_optimal_in_float64(model.fit(K if form == "precomputed" else X, y), K, y)


@pytest.mark.parametrize(
    ("name", "parameters", "data"),
    [
        ("SVC", {"decision_function_shape": "ovo"}, classes(900, 4)),
        ("NuSVC", {"nu": 0.6, "tol": 1e-5}, classes(500)),
        ("SVR", {}, curve(500)),
        ("NuSVR", {"nu": 0.3}, curve(500)),
        ("OneClassSVM", {"nu": 0.1}, classes(500)),
    ],
)
@pytest.mark.parametrize("solver", ["exact", "chunked"])
def test_every_formulation_gives_libsvms_model(name, parameters, data, solver, device):
    ours = getattr(mercer, name)(**parameters, solver=solver, chunk_size=200, device=device).fit(*data)
    theirs = getattr(sklearn.svm, name)(**parameters).fit(*data)
    found, expected = (getattr(model, "decision_function", model.predict)(data[0]) for model in (ours, theirs))
    assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())


def test_probabilities_are_those_of_float64(device):
    X, y = classes(600, 3)
    model = mercer.SVC(probability=True, random_state=0, tol=1e-4, device=device).fit(X, y)
    assert_allclose(model.predict_proba(X), fit_with_fast_float64(model, X, y).predict_proba(X), atol=1e-3)


def test_max_iter_caps_the_steps_of_both_types_together(device):
    X, y = classes(700)
    model = mercer.SVC(tol=1e-10, device=device)
    for most in (20, model.fit(X, y).n_iter_[0] * 3 // 4):
        with pytest.warns(ConvergenceWarning):
            assert model.set_params(max_iter=most).fit(X, y).n_iter_ == most


def test_a_checkpoint_goes_on_from_the_newest_steps(tmp_path, device):
    X, y = classes(700)
    model = mercer.SVC(C=3, gamma=0.3, device=device)
    steps = clone(model).fit(X, y).n_iter_[0]
    with pytest.warns(ConvergenceWarning):
        clone(model).set_params(max_iter=steps * 2 // 3).fit(X, y, checkpoint=tmp_path / "state")
    assert 0 < model.fit(X, y, checkpoint=tmp_path / "state").n_iter_ < 0.9 * steps
    assert_optimal_in_float64(model, rbf(X, 0.3), y)


def test_a_bad_row_and_a_bad_setting_are_named(monkeypatch, device):
    X, y = classes(100)
    X[37, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        mercer.SVC(gamma=1, device=device).fit(X, y)
    monkeypatch.setenv("MERCER_FLOAT64_SLOWDOWN", "slow")
    with pytest.raises(ValueError, match="MERCER_FLOAT64_SLOWDOWN must be"):
        mercer.SVC(device=device).fit(*classes(100))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_kernel_pca_meets_its_tolerance_in_float64(offset, device):
    X = classes(900)[0] + offset
    model = mercer.KernelPCA(5, kernel="rbf", gamma=0.3, tol=1e-9, random_state=0, device=device).fit(X)
    K = KernelCenterer().fit_transform(rbf(X, 0.3))
    assert_allclose(model.eigenvalues_, scipy.linalg.eigvalsh(K)[:-6:-1], rtol=1e-11)
    residuals = K @ model.eigenvectors_ - model.eigenvectors_ * model.eigenvalues_
    assert np.all(np.linalg.norm(residuals, axis=0) <= 1e-9 * model.eigenvalues_)
    assert model.residual_ != fit_with_fast_float64(model, X).residual_


def test_auto_leaves_cholesky_sooner_where_float32_serves_cg(device):
    X, y = curve(1500 if device == "cpu" else 6000)
    model = mercer.KernelRidge(1, kernel="rbf", gamma=0.3, tol=1e-8, device=device, n_jobs=1).fit(X, y)
    assert (model.solver_, fit_with_fast_float64(model, X, y).solver_) == ("cg", "cholesky")
    assert_allclose(rbf(X, 0.3) @ model.dual_coef_ + model.dual_coef_, y, atol=1e-6)


def test_ridge_on_centres_solves_the_normal_equations(device):
    X, y = curve(20_000)
    model = mercer.KernelRidge(1, kernel=Gaussian(0.5), n_centers=100, solver="cg", tol=1e-9, random_state=0)
    model.set_params(device=device).fit(X, y)
    values, among = (np.exp(-2 * cdist(rows, model.X_fit_, "sqeuclidean")) for rows in (X, model.X_fit_))
    assert_allclose(model.predict(X), values @ np.linalg.solve(values.T @ values + among, values.T @ y), atol=1e-6)
