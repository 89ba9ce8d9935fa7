"""Problems that are large and hard enough for a GPU's wide rounds and cached rows, judged by their optimality."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_array_equal

import mercer


def noisy(rows, features, dtype=np.float64):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    return X.astype(dtype), np.sin(2 * X[:, 0]) + X[:, 1] + 0.5 * random.normal(size=rows)


def violation(model, X, y):
    """LIBSVM's measure for C-SVC, from float64 decisions."""
    signs = np.where(y, 1, -1)
    beta = np.zeros(len(X))
    beta[model.support_] = model.dual_coef_[0]
    assert abs(beta.sum()) < 1e-9 * abs(beta).sum()
    gradient = signs - model.decision_function(X.astype(float))
    return gradient[beta < np.maximum(signs * model.C, 0)].max() - gradient[beta > np.minimum(signs * model.C, 0)].min()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVC", {"C": 100}),
        ("SVC", {"C": 30, "kernel": "poly", "coef0": 1}),
        ("NuSVC", {"nu": 0.3, "gamma": 1}),
        ("SVR", {"C": 30}),
        ("NuSVR", {"C": 30}),
    ],
)
def test_a_hard_problem_reaches_libsvms_answers(device, name, parameters):
    X, y = noisy(2000, 4)
    y, method = (y > 0, "decision_function") if "SVC" in name else (y, "predict")
    ours = getattr(mercer, name)(device=device, tol=1e-4, **parameters).fit(X, y)
    theirs = getattr(sklearn.svm, name)(tol=1e-4, **parameters).fit(X, y)
    expected = getattr(theirs, method)(X)
    assert abs(getattr(ours, method)(X) - expected).max() < 0.01 * abs(expected).max()
    assert len(ours.support_) == pytest.approx(len(theirs.support_), rel=0.01)


def test_float64_finishes_what_float32_cannot(device):
    X, y = noisy(2500, 4, np.float32)
    model = mercer.SVC(C=1000, device=device).fit(X, y > 0)
    assert model.support_vectors_.dtype == np.float64
    assert violation(model, X, y > 0) < 1.001e-3
    assert_array_equal(model.dual_coef_, mercer.SVC(C=1000, device=device).fit(X, y > 0).dual_coef_)


def test_repeated_rows_do_not_all_become_support_vectors(device):
    X, y = noisy(1000, 3)
    X, y = np.tile(X, (4, 1)), np.tile(y > 0, 4)
    ours, theirs = mercer.SVC(C=100, device=device).fit(X, y), sklearn.svm.SVC(C=100).fit(X, y)
    assert violation(ours, X, y) < 1.001e-3
    assert len(ours.support_) < 1.08 * len(theirs.support_)


@pytest.mark.gpu
@pytest.mark.parametrize("max_memory", [4_000_000_000, 400_000_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cached_rows_whether_or_not_they_fit(dtype, max_memory):
    X, y = noisy(45_000, 70, dtype)
    model = mercer.SVC(device="cuda", max_memory=max_memory).fit(X, y > 0)
    assert violation(model, X, y > 0) < 1.1e-3
    regressor = mercer.SVR(epsilon=1, device="cuda", max_memory=max_memory).fit(X, y)
    errors = abs(regressor.predict(X) - y)
    assert errors[regressor.support_].min() > 1 - 1.1e-3
    assert np.delete(errors, regressor.support_).max() < 1 + 1.1e-3
