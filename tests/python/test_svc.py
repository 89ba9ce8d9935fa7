"""SVC against scikit-learn's, which is LIBSVM."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from mercer import SVC
from mercer.kernels import Gaussian, Linear, Polynomial, Sigmoid

TIGHT = 1e-7
# LIBSVM keeps kernel values in float32, which bounds how well any solver can agree with it.
CLOSE = 2e-3


def fit_both(X, y, device, sample_weight=None, **parameters):
    ours = SVC(tol=TIGHT, device=device, **parameters).fit(X, y, sample_weight)
    return ours, svm.SVC(tol=TIGHT, **parameters).fit(X, y, sample_weight)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": "auto", "C": 5},
        {"gamma": 0.3, "class_weight": "balanced"},
        {"kernel": "linear", "C": 0.1},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": "sigmoid", "gamma": 0.005, "coef0": -0.5},
    ],
    ids=str,
)
def test_the_model_is_scikit_learns(parameters, classes, device, blobs):
    X, y = blobs(classes, rows=301)
    ours, theirs = fit_both(X[:201], y[:201], device, **parameters)

    for name in ["classes_", "support_", "support_vectors_", "n_support_", "class_weight_", "shape_fit_"]:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=10 * CLOSE)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=CLOSE)
    assert ours.n_iter_.shape == ours.objective_.shape == theirs.n_iter_.shape
    assert (ours.fit_status_, ours.n_features_in_) == (0, 5)
    assert ours.device_.startswith(device)

    assert_array_equal(ours.predict(X[201:]), theirs.predict(X[201:]))
    for shape in ["ovr", "ovo"]:
        scores = [model.set_params(decision_function_shape=shape).decision_function(X) for model in (ours, theirs)]
        assert_allclose(*scores, atol=CLOSE, strict=True)


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_weights(classes, device, blobs):
    X, y = blobs(classes)
    ours, theirs = fit_both(X, y, device, kernel="linear", C=0.1)
    assert_allclose(ours.coef_, theirs.coef_, atol=CLOSE, strict=True)
    assert not hasattr(SVC(device=device).fit(X, y), "coef_")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_objective_is_that_of_the_coefficients(dtype, device, blobs):
    X, y = blobs(2)
    model = SVC(kernel=Gaussian(2), device=device).fit(X.astype(dtype), y)
    assert model.support_vectors_.dtype == dtype
    (coefficients,) = model.dual_coef_
    gram = reference.kernel_matrix(Gaussian(2), model.support_vectors_, model.support_vectors_)
    assert_allclose(model.objective_, [coefficients @ gram @ coefficients / 2 - np.abs(coefficients).sum()], rtol=1e-5)


def test_break_ties(device, random):
    X, y = random.normal(size=(60, 2)), np.arange(60) % 4
    ours, theirs = fit_both(X, y, device, C=10)
    grid = random.normal(size=(2000, 2))
    pair_scores = copy.copy(theirs).set_params(decision_function_shape="ovo").decision_function(grid)
    grid = grid[np.abs(pair_scores).min(axis=1) > CLOSE]
    first = ours.predict(grid)
    assert_array_equal(first, theirs.predict(grid))
    broken = ours.set_params(break_ties=True).predict(grid)
    assert_array_equal(broken, theirs.set_params(break_ties=True).predict(grid))
    assert (broken != first).any()
    with pytest.raises(ValueError, match="break_ties"):
        ours.set_params(decision_function_shape="ovo").predict(grid)


def test_one_sample_weight_stands_for_every_row(device, blobs):
    X, y = blobs()
    assert_array_equal(SVC(device=device).fit(X, y, 2).dual_coef_, SVC(C=2, device=device).fit(X, y).dual_coef_)


def test_sample_and_class_weights_multiply(device, blobs, random):
    X, y = blobs()
    weights = random.uniform(0.1, 3, len(y))
    ours, theirs = fit_both(X, y, device, weights, class_weight={0: 0.1, 1: 10, 2: 0.5}, decision_function_shape="ovo")
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=CLOSE)


@pytest.mark.parametrize(
    ("kernel", "parameters"),
    [
        (Gaussian(2), {"gamma": 1 / 8}),
        (Linear(), {"kernel": "linear"}),
        (Polynomial(2, 0.1, 1), {"kernel": "poly", "degree": 2, "gamma": 0.1, "coef0": 1}),
        (Sigmoid(0.005, -0.5), {"kernel": "sigmoid", "gamma": 0.005, "coef0": -0.5}),
    ],
    ids=str,
)
def test_kernel_objects(kernel, parameters, device, blobs):
    X, y = blobs(2)
    ours = SVC(kernel=kernel, tol=TIGHT, device=device).fit(X, y)
    theirs = svm.SVC(tol=TIGHT, **parameters).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=CLOSE)


def test_a_search_reaches_the_kernels_parameters(blobs):
    X, y = blobs()
    kernel = Gaussian()
    ours = GridSearchCV(SVC(kernel=kernel, tol=TIGHT), {"kernel__scale": [0.5, 4]}).fit(X, y)
    theirs = GridSearchCV(svm.SVC(tol=TIGHT), {"gamma": [2, 1 / 32]}).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert kernel == Gaussian(1)
    with pytest.raises(ValueError, match=r"no parameter 'width'.*scale"):
        SVC(kernel=kernel).set_params(kernel__width=1)


def test_sparse_input_gives_sparse_attributes(device, blobs):
    X, y = blobs()
    X = scipy.sparse.csr_matrix(np.where(X > 0, X, 0))
    ours, theirs = fit_both(X, y, device)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=CLOSE)
    assert_array_equal(ours.support_vectors_.toarray(), theirs.support_vectors_.toarray())


def test_frames_keep_their_names_and_labels_their_type(blobs):
    X, y = blobs()
    frame, labels = pd.DataFrame(X, columns=list("abcde")), pd.Series(np.array(["z", "y", "x"])[y])
    ours, theirs = fit_both(frame, labels, "auto")
    assert_array_equal(ours.feature_names_in_, list("abcde"))
    assert_array_equal(ours.predict(frame), theirs.predict(frame), strict=True)
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(frame[list("edcba")])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_python_makes_no_copy_of_the_rows(dtype, order, blobs):
    X, y = blobs(rows=200, features=4000)
    X = X.astype(dtype, order=order)
    SVC().fit(X[:9], np.arange(9) % 2)  # Whatever scikit-learn imports on first use.
    tracemalloc.start()  # Sees NumPy's allocations, and not the C++ side's.
    try:
        SVC(kernel="linear").fit(X, y).predict(X)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 2
    finally:
        tracemalloc.stop()


def test_fitted_arrays_are_read_only_views_that_outlive_the_model(blobs):
    X, y = blobs()
    model = SVC().fit(X, y)
    vectors, rows = model.support_vectors_, model.support_
    assert np.shares_memory(vectors, model.support_vectors_)
    assert not any(array.flags.writeable for array in (vectors, rows, model.dual_coef_, model.intercept_))
    del model
    gc.collect()
    assert_array_equal(vectors, X[rows])


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_pickle_gives_the_same_bits(dtype, protocol, device, blobs):
    X, y = blobs()
    model = SVC(device=device).fit(X.astype(dtype), y)
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert_array_equal(restored.decision_function(X), model.decision_function(X))
    for name in ["support_", "support_vectors_", "n_iter_", "objective_", "device_", "fit_status_"]:
        assert_array_equal(getattr(restored, name), getattr(model, name), strict=True)


def test_only_verbose_prints(blobs, capfd):
    X, y = blobs()
    SVC().fit(X, y).predict(X)
    assert capfd.readouterr() == ("", "")
    model = SVC(verbose=True).fit(X, y)
    assert f"{len(model.support_)} support vectors" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "C must"),
        ({"C": "1"}, "C must be a number"),
        ({"tol": -1}, "tol"),
        ({"gamma": -1}, "gamma"),
        ({"gamma": "large"}, "'scale', 'auto'"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"kernel": "cubic"}, "'rbf', 'linear'"),
        ({"probability": "yes"}, "probability must"),
        ({"class_weight": {0: -1}}, "weight"),
        ({"decision_function_shape": "ova"}, "'ovr', 'ovo'"),
        ({"device": 0}, "device must"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else value,
)
def test_bad_parameters_are_named(parameters, message, blobs):
    with pytest.raises(ValueError, match=message):
        SVC(**parameters).fit(*blobs())


def test_a_failed_fit_leaves_no_model(blobs):
    X, y = blobs()
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2] * np.nan, y)
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])
