"""Small inputs on which widely used SVM tools go wrong."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from mercer import SVC

LINE = np.arange(1.0, 5.0).reshape(-1, 1)
HALVES = [1, 1, -1, -1]


def test_no_free_coefficient(device):
    model = SVC(kernel="linear", C=0.01, device=device).fit(LINE, HALVES)
    assert_allclose(model.decision_function(LINE), [0.06, 0.02, -0.02, -0.06], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("start", [0, 10_000])
def test_an_offset_changes_nothing(start, dtype, device):
    X = (LINE - 1 + start).astype(dtype)
    model = SVC(gamma=1, tol=1e-5, device=device).fit(X, HALVES)
    assert_allclose(model.decision_function(X), [1, 0.8595, -0.8595, -1], atol=1e-4)


@pytest.mark.filterwarnings("ignore:the model gives one class")
def test_an_indefinite_kernel_finishes(device):
    model = SVC(kernel="sigmoid", gamma=1, device=device).fit([[1], [3], [1.5], [4]], [1, -1, 1, -1])
    assert model.fit_status_ == 0
    assert model.objective_[0] <= 0


def test_scores_follow_the_sorted_classes_and_not_their_first_appearance(device):
    model = SVC(device=device).fit(LINE, [1, 1, 0, 0])
    assert_array_equal(model.classes_, [0, 1])
    assert_array_equal(model.decision_function(LINE) > 0, [True, True, False, False])


def test_support_indexes_the_rows_as_given(device):
    X, y = np.arange(6.0).reshape(-1, 1), np.array([1, 0, 0, 0, 1, 1])
    model = SVC(gamma=1, tol=1e-6, device=device).fit(X, y, sample_weight=[0, 0, 1, 1, 1, 1])
    without = svm.SVC(gamma=1, tol=1e-6).fit(X[2:], y[2:])
    assert_array_equal(model.support_, without.support_ + 2)
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_keeps_its_column(absent, device, blobs):
    X, y = blobs()
    kept = y != absent
    model = SVC(gamma=0.2, tol=1e-6, device=device).fit(X, y, sample_weight=kept)
    assert model.decision_function(X).shape == (len(X), 3)
    assert model.n_support_[absent] == 0
    assert_array_equal(model.predict(X), svm.SVC(gamma=0.2, tol=1e-6).fit(X[kept], y[kept]).predict(X))


def test_millions_of_steps_end_or_warn(device, random):
    X, y = random.uniform(0, 1000, (20, 2)), random.integers(0, 2, 20)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="linear", device=device).fit(X, y)
    assert model.fit_status_ == sum(warning.category is ConvergenceWarning for warning in caught)
    assert model.n_iter_[0] <= 10**7
    assert model.objective_[0] < 0


def test_a_missed_tolerance_is_reported_with_its_figure(device, blobs):
    with pytest.warns(ConvergenceWarning, match=r"violation of \d.*tol=0.001"):
        model = SVC(max_iter=3, device=device).fit(*blobs())
    assert model.fit_status_ == 1
    assert_array_equal(model.n_iter_, [3, 3, 3])


@pytest.mark.parametrize(("parameters", "scale"), [({"gamma": 1}, 1000), ({"C": 1e-4}, 1)])
def test_a_collapse_to_a_constant_suggests_scaling(parameters, scale, device, blobs):
    X, y = blobs()
    with pytest.warns(UserWarning, match="one class.*StandardScaler"):
        SVC(device=device, **parameters).fit(scale * X, y == 0)


def test_hundreds_of_tiny_classes(device, random):
    y = np.arange(900) // 3
    X = random.normal(size=(300, 8))[y] + 0.01 * random.normal(size=(900, 8))
    model = SVC(device=device).fit(X, y)
    assert model.intercept_.shape == (300 * 299 // 2,)
    assert_array_equal(model.predict(X[::9]), y[::9])


def test_more_classes_than_memory_holds_are_refused_with_the_size(device, random):
    X, y = random.normal(size=(1_500_000, 1)), np.arange(1_500_000) // 3
    with pytest.raises(MemoryError, match=r"500000 classes needs \d"):
        SVC(device=device).fit(X, y)


def test_wide_sparse_rows_need_memory_only_for_their_entries(device, random):
    y = np.arange(10_000) % 2
    columns = np.column_stack([y, random.integers(2, 1_355_191, 10_000)]).ravel()
    X = scipy.sparse.csr_array((np.ones(20_000), (np.arange(20_000) // 2, columns)), shape=(10_000, 1_355_191))
    model = SVC(gamma=0.1, max_memory=2e8, device=device).fit(X, y)
    assert model.score(X[:500], y[:500]) == 1
    assert model.support_vectors_.nnz == 2 * len(model.support_)


def test_a_negative_weight_leaves_its_row_out_with_a_warning(device):
    with pytest.warns(UserWarning, match="negative sample_weight are left out: 1 of 4"):
        model = SVC(kernel="linear", device=device).fit(LINE, HALVES, sample_weight=[1, 1, -1, 1])
    assert_array_equal(model.support_, [3, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1], [np.nan], [3], [4]]}, "NaN"),
        ({"X": [[1], [np.inf], [3], [4]]}, "inf"),
        ({"X": np.empty((0, 1)), "y": []}, "0 sample"),
        ({"y": [1.2, 1.2, 1.7, 1.7]}, "continuous"),
        ({"y": ["a", "a", None, "b"]}, "missing labels"),
        ({"y": [1, 1, np.nan, 0]}, "y contains NaN"),
        ({"y": [1, 1, 1, 1]}, "1 class"),
        ({"y": [1, 0]}, "4 rows, but y has 2"),
        ({"sample_weight": [1, 1, 0, 0]}, "same class"),
        ({"sample_weight": [1, 1, np.nan, 1]}, "weight"),
        ({"sample_weight": [1, 1]}, "sample_weight has shape"),
    ],
)
def test_bad_data_is_named(arguments, message, device):
    with pytest.raises(ValueError, match=message):
        SVC(device=device).fit(**{"X": LINE, "y": HALVES} | arguments)
