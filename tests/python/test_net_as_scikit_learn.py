"""Whole fits beside scikit-learn's, which a seed starts from the same weights and shuffles alike."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.neural_network
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

pytestmark = [
    pytest.mark.usefixtures("default_device"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def both(name, **parameters):
    parameters = {"hidden_layer_sizes": (9, 6), "random_state": 3, "max_iter": 25} | parameters
    return getattr(mercer, name)(**parameters), getattr(sklearn.neural_network, name)(**parameters)


def assert_same_fit(ours, theirs, X, loss_tolerance=1e-9):
    for mine, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_allclose(mine, expected, rtol=1e-7, atol=1e-9)
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name), name
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=loss_tolerance)
    assert ours.best_loss_ == (None if theirs.early_stopping else pytest.approx(theirs.best_loss_, rel=loss_tolerance))
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-7)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "parameters",
    [
        {"activation": "logistic", "batch_size": 50, "beta_1": 0.8, "beta_2": 0.9, "epsilon": 1e-3},
        {"solver": "sgd", "learning_rate_init": 0.05, "tol": 0.02, "n_iter_no_change": 2},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "tanh", "shuffle": False},
        {"solver": "sgd", "learning_rate": "invscaling", "learning_rate_init": 0.1, "power_t": 0.2, "momentum": 0},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.5, "n_iter_no_change": 1},
        {"solver": "sgd", "momentum": 0, "batch_size": 1, "hidden_layer_sizes": 11, "max_iter": 3},
        {"batch_size": 1, "max_iter": 2},
    ],
)
def test_a_classifier_takes_the_same_steps(blobs, classes, parameters):
    X, y = blobs(classes)
    names = np.array(["d", "b", "c", "a"])[y]
    ours, theirs = (model.fit(X, names) for model in both("MLPClassifier", alpha=0, **parameters))
    assert_same_fit(ours, theirs, X)


def test_the_defaults_give_the_same_model(blobs):
    X, y = blobs(rows=500)
    ours, theirs = (model.fit(X, y) for model in both("MLPClassifier", hidden_layer_sizes=(100,), max_iter=200))
    assert_same_fit(ours, theirs, X, loss_tolerance=1e-4)  # The penalty is that of each epoch's start.


def test_one_weighted_batch_has_the_same_loss_and_penalty(blobs, random):
    X, y = blobs(rows=150)
    weights = random.uniform(0, 5, 150)
    ours, theirs = (model.fit(X, y, weights) for model in both("MLPClassifier", alpha=2))
    assert_same_fit(ours, theirs, X)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_labels_that_occur_together(blobs, form):
    X, _ = blobs()
    y = (X[:, :3] > 0).astype(int)
    ours, theirs = both("MLPClassifier", alpha=0)
    assert_same_fit(ours.fit(form(X), form(y)), theirs.fit(X, y), X)
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_regressor_takes_the_same_steps(blobs, loss, early_stopping):
    X, y = blobs()
    parameters = {"loss": loss, "early_stopping": early_stopping, "n_iter_no_change": 2, "tol": 0.01}
    ours, theirs = both("MLPRegressor", alpha=0, learning_rate_init=0.05, batch_size=40, **parameters)
    ours.fit(X, y), theirs.fit(X, y)
    assert_same_fit(ours, theirs, X)
    assert ours.n_iter_ < 25
    assert ours.validation_scores_ == pytest.approx(theirs.validation_scores_)
    assert ours.best_validation_score_ == pytest.approx(theirs.best_validation_score_)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_partial_fits_and_a_warm_start_continue_alike(blobs, solver):
    X, y = blobs()
    models = both("MLPClassifier", solver=solver, alpha=0, batch_size=20, max_iter=3)
    for model in models:
        for part in np.split(np.arange(240), 4):
            model.partial_fit(X[part], y[part], classes=[0, 1, 2])
    assert_same_fit(*models, X)
    assert_same_fit(*(model.set_params(warm_start=True).fit(X, y) for model in models), X)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float32, 1e-3)])
def test_lbfgs_finds_the_same_minimum_of_a_convex_loss(blobs, dtype, tolerance):
    X, y = blobs()
    ours, theirs = both("MLPClassifier", solver="lbfgs", hidden_layer_sizes=(), alpha=3, max_iter=500, tol=1e-7)
    ours.fit(X.astype(dtype), y), theirs.fit(X, y)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=tolerance)
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=5e-3)


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_the_parameters_and_defaults_carry_over(name):
    theirs = getattr(sklearn.neural_network, name)().get_params()
    assert theirs.items() <= getattr(mercer, name)().get_params().items()


@parametrize_with_checks(
    [mercer.MLPClassifier(max_iter=100), mercer.MLPRegressor(max_iter=100), mercer.ConvNetClassifier(max_iter=60)]
)
def test_estimator_checks(estimator, check):
    check(clone(estimator))
