"""Sparse rows in a network's first layer, beside scikit-learn's and beside the same rows made dense."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.neural_network
from numpy.testing import assert_allclose

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def words(rows=300, width=900, dtype=np.float64):
    X = scipy.sparse.random_array((rows, width), density=0.01, format="csr", dtype=dtype, rng=0)
    X.data[X.indptr[5] : X.indptr[6]] = 0
    X.eliminate_zeros()  # An empty row.
    return X, np.digitize(X @ np.random.default_rng(0).standard_normal(width), [-0.5, 0.5])


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"hidden_layer_sizes": 19, "batch_size": 70},
        {"hidden_layer_sizes": (8, 5), "activation": "tanh", "solver": "sgd"},
        {"hidden_layer_sizes": 3, "solver": "sgd", "momentum": 0, "batch_size": 1},
        {"hidden_layer_sizes": (), "batch_size": 64},
    ],
)
def test_the_steps_are_scikit_learns(device, name, parameters):
    X, y = words()
    parameters = {"alpha": 0, "max_iter": 4, "random_state": 1} | parameters
    ours = getattr(mercer, name)(device=device, **parameters).fit(X, y)
    theirs = getattr(sklearn.neural_network, name)(**parameters).fit(X, y)
    for mine, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_allclose(mine, expected, rtol=1e-7, atol=1e-9)
    method = "predict_proba" if name == "MLPClassifier" else "predict"
    assert_allclose(getattr(ours, method)(X.tocsc()), getattr(theirs, method)(X), atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("parameters", [{"solver": "lbfgs"}, {"early_stopping": True}, {"max_memory": 600_000}])
def test_dense_rows_give_the_same_model(device, dtype, parameters):
    X, y = words(3000 if "max_memory" in parameters else 300, dtype=dtype)
    model = mercer.MLPClassifier(6, "tanh", max_iter=5, batch_size=10, random_state=0, device=device, **parameters)
    expected = model.fit(X.toarray(), y).predict_proba(X.toarray())
    found = model.fit(X, y).predict_proba(X)
    assert found.dtype == dtype
    assert_allclose(found, expected, atol=1e-3 if dtype == np.float32 else 1e-9)


def test_rows_too_wide_to_be_made_dense(device):
    rows = 20_000
    X = scipy.sparse.csr_array((np.ones(rows), np.arange(rows) % 2 * 999_999, np.arange(rows + 1)))
    y = np.arange(rows) % 2
    model = mercer.MLPClassifier((), batch_size=5000, learning_rate_init=0.1, max_iter=3, device=device)
    assert model.fit(X, y).score(X, y) == 1


def test_nan_is_refused_by_its_row():
    X, y = words()
    model = mercer.MLPClassifier(max_iter=1).fit(X, y)
    X.data[X.indptr[7]] = np.nan
    for call in (lambda: model.predict(X), lambda: model.fit(X, y)):
        with pytest.raises(ValueError, match="NaN or infinity, in the row with index 7"):
            call()
