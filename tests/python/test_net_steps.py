"""Single steps of the networks, against finite differences and plain loops."""

import numpy as np
import pytest
from net_reference import answers, arrays_of, objective, train_per_pattern
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPClassifier

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
PLAIN = {"solver": "sgd", "momentum": 0, "shuffle": False, "max_iter": 1, "random_state": 0}


def targets(task, rows, random):
    """An estimator and its y."""
    kind, _, loss = task.partition(":")
    y = {
        "binary": np.arange(rows) % 2,
        "classes": np.arange(rows) % 10,
        "many-classes": np.arange(rows) % 19,
        "labels": random.integers(2, size=(rows, 3)),
        "number": random.normal(size=rows),
        "numbers": random.poisson(2, size=(rows, 13)).astype(float),
    }[kind]
    estimator = mercer.MLPRegressor if kind.startswith("number") else mercer.MLPClassifier
    return estimator(**({"loss": loss} if loss else {})), y


def assert_step_follows_finite_differences(model, X, y, random):
    sample_weight = random.uniform(0, 3, len(X))
    model.set_params(**PLAIN, batch_size=len(X), learning_rate_init=1e-3).fit(X, y)
    weights, biases = arrays_of(model)
    model.partial_fit(X, y, sample_weight)
    assert model.loss_ == pytest.approx(objective(model, X, y, sample_weight, weights, biases), rel=1e-12)
    for before, after in zip([*weights, *biases], [*model.coefs_, *model.intercepts_], strict=True):
        gradient = (before - after) / 1e-3
        for _ in range(3):
            move = 1e-7 * random.normal(size=before.shape)
            before += move
            higher = objective(model, X, y, sample_weight, weights, biases)
            before -= 2 * move
            lower = objective(model, X, y, sample_weight, weights, biases)
            before += move
            assert (gradient * move).sum() == pytest.approx((higher - lower) / 2, rel=1e-5, abs=2e-14)


@pytest.mark.parametrize("activation", ["identity", "tanh", "logistic", "relu"])
@pytest.mark.parametrize(
    "task",
    [
        *("binary", "classes", "many-classes", "labels", "number", "numbers", "numbers:poisson"),
        *("binary:squared_error", "classes:squared_error", "many-classes:squared_error", "labels:squared_error"),
    ],
)
def test_a_dense_gradient_matches_finite_differences(device, random, task, activation):
    model, y = targets(task, 41, random)
    model.set_params(hidden_layer_sizes=(70, 7, 18), activation=activation, alpha=0.3, device=device)
    assert_step_follows_finite_differences(model, random.normal(size=(41, 5)), y, random)


@pytest.mark.parametrize(
    ("task", "rows", "hidden"),
    [
        *(("classes", 700, (1024,)), ("numbers", 41, (3, 1000)), ("binary", 2, (129,))),
        *(("classes", 2100, (70,)), ("classes", 41, (1025,))),
    ],
)
def test_so_does_that_of_a_wide_layer_or_a_long_batch(device, random, task, rows, hidden):
    model, y = targets(task, rows, random)
    model.set_params(hidden_layer_sizes=hidden, activation="tanh", alpha=0.3, device=device)
    X = random.normal(size=(rows, 5))
    assert_step_follows_finite_differences(model, X, y, random)


@pytest.mark.parametrize(
    ("image", "conv_layers", "hidden", "alpha"),
    [
        ((28, 28, 1), ((5, 5, 2), (50, 5, 2)), (20,), 0),
        ((7, 10, 3), ((17, 3, 1), (4, 2, 3), (3, 2, 1)), (), 0.3),
        ((1, 6, 2), ((2, 4, 2),), (3,), 0.3),
    ],
)
def test_a_convolutional_gradient_matches_finite_differences(device, random, image, conv_layers, hidden, alpha):
    model = mercer.ConvNetClassifier(conv_layers, hidden, alpha=alpha, device=device)
    X = random.normal(size=(15, *image))
    assert_step_follows_finite_differences(model, X, np.arange(15) % 3, random)
    assert_allclose(model.predict_proba(X), answers(model, X, *arrays_of(model)), rtol=1e-11)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-11)])
@pytest.mark.parametrize(
    ("task", "features", "hidden", "activation", "alpha"),
    [
        ("classes", 784, (1000,), "tanh", 0),
        ("classes", 30, (131,), "relu", 0.5),
        ("binary", 7, (1,), "logistic", 0.5),
        ("labels", 7, (33,), "tanh", 0),
        ("numbers:poisson", 7, (20,), "tanh", 0.1),
        ("many-classes", 7, (1030,), "logistic", 0),
        ("classes", 8000, (13,), "tanh", 0.5),  # Too many features for a GPU's shared memory.
        ("numbers", 300, (1024,), "logistic", 0.5),
        ("number", 1, (40,), "identity", 0),
        ("classes", 12, (20, 9), "tanh", 0),
        ("number", 12, (20, 9), "relu", 0.5),
        ("classes", 12, (), "tanh", 0),
    ],
)
def test_200_per_pattern_steps_equal_a_plain_loop(
    device, random, task, features, hidden, activation, alpha, dtype, tolerance
):
    model, y = targets(task, 200, random)
    X, sample_weight = random.uniform(size=(200, features)).astype(dtype), random.integers(4, size=200).astype(float)
    model.set_params(**PLAIN, hidden_layer_sizes=hidden, activation=activation, alpha=alpha, device=device)
    model.set_params(batch_size=1, learning_rate_init=0.002).fit(X, y)
    start, (weights, biases) = arrays_of(model), arrays_of(model)

    model.partial_fit(X, y, sample_weight)
    train_per_pattern(model, X, y, sample_weight, weights, biases)
    for ours, plain, first in zip(
        [*model.coefs_, *model.intercepts_], weights + biases, start[0] + start[1], strict=True
    ):
        assert ours.dtype == dtype
        # Against the distance moved, which is far less than the weights, and the 200 roundings of those.
        rounding = 10 * np.finfo(dtype).eps * np.linalg.norm(plain)
        assert np.linalg.norm(ours - plain) <= tolerance * np.linalg.norm(plain - first) + rounding


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize(("features", "momentum"), [(784, 0), (131, 0), (512, 0.9)])
def test_mini_batches_of_long_rows_end_where_scikit_learn_does(device, random, features, momentum, dtype, tolerance):
    X, y = random.normal(size=(1500, features)).astype(dtype), np.arange(1500) % 10
    settings = PLAIN | {"batch_size": 128, "momentum": momentum, "alpha": 0, "learning_rate_init": 0.05}
    ours = mercer.MLPClassifier(300, "tanh", **settings, device=device).fit(X, y)
    peer = MLPClassifier(300, "tanh", **settings).fit(X.astype(float), y)
    for found, expected in zip(ours.coefs_ + ours.intercepts_, peer.coefs_ + peer.intercepts_, strict=True):
        assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("hidden", [(601,), (208, 640)])
@pytest.mark.parametrize(("scale", "outlier"), [(1, 1), (1, 200), (1, 1e12), (1e-8, 1), (0, 1)])
def test_many_rows_are_predicted_to_float32_precision_whatever_their_sizes(device, random, hidden, scale, outlier):
    X = random.standard_normal((90_000, 203), np.float32)
    model = mercer.MLPRegressor(hidden_layer_sizes=hidden, **PLAIN, device=device).fit(X[:200], X[:200, :3])
    X *= scale
    X[1] *= outlier
    expected = answers(model, X[::-900].astype(float), *arrays_of(model))
    assert_allclose(model.predict(X)[::-900], expected, rtol=0, atol=3e-6)


@pytest.mark.parametrize("estimator", [mercer.MLPClassifier(12), mercer.ConvNetClassifier(((3, 3, 2),), 6)])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_per_pattern_training_is_one_partial_fit_for_each_row(device, blobs, estimator, solver):
    X, y = blobs(rows=40, features=25)
    estimator.set_params(**PLAIN | {"solver": solver}, device=device)
    whole = type(estimator)(**estimator.get_params() | {"batch_size": 1}).fit(X, y)
    by_row = type(estimator)(**estimator.get_params())
    for i in range(len(X)):
        by_row.partial_fit(X[i : i + 1], y[i : i + 1], classes=[0, 1, 2])
    assert_allclose(whole.predict_proba(X), by_row.predict_proba(X), rtol=1e-10)
