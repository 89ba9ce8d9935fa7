"""The networks' own features, hard inputs and refusals."""

import pickle

import numpy as np
import pytest
from net_reference import answers, arrays_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
PER_PATTERN = {"solver": "sgd", "momentum": 0, "batch_size": 1}


@pytest.mark.parametrize(
    "parameters",
    [{}, {"solver": "sgd"}, {"solver": "sgd", "activation": "tanh"}, PER_PATTERN, PER_PATTERN | {"activation": "tanh"}],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rate_of_10_on_data_scaled_by_1000_says_that_training_diverged(device, random, parameters, dtype):
    X = 1000 * random.normal(size=(400, 5)).astype(dtype)
    model = mercer.MLPRegressor(learning_rate_init=10, random_state=0, device=device, **parameters)
    with pytest.raises(ValueError, match=r"training diverged.*lower learning_rate_init.*scale the features"):
        model.fit(X, X[:, 0] - X[:, 1])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_huge_loss_that_falls_is_no_divergence(device, random):
    X = 1e6 * random.normal(size=(400, 5))
    model = mercer.MLPRegressor(max_iter=20, random_state=0, device=device).fit(X, X[:, 0] / 1e6)
    assert 1e7 < model.loss_ < model.loss_curve_[0]


def test_a_partial_fit_that_fails_keeps_the_model(device, blobs):
    X, y = blobs()
    model = mercer.MLPRegressor(solver="sgd", batch_size=10, max_iter=2, device=device).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e4).partial_fit(X, y)
    assert_array_equal(model.predict(X), before)


def test_partial_fit_takes_one_row_whose_class_is_not_the_first(device):
    model = mercer.MLPClassifier(learning_rate_init=0.1, random_state=0, device=device)
    for _ in range(5):
        model.partial_fit([[1.0, 2.0]], ["c"], classes=["c", "a", "b"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict([[1.0, 2.0]]).tolist() == ["c"]
    with pytest.raises(ValueError, match="classes not in"):
        model.partial_fit([[1.0, 2.0]], ["d"])
    with pytest.raises(ValueError, match="classes must be passed"):
        clone(model).partial_fit([[1.0, 2.0]], ["c"])


MODELS = [
    mercer.MLPClassifier(300, **PER_PATTERN),
    mercer.MLPClassifier((40, 20), batch_size=64, augment="affine", early_stopping=True),
    mercer.MLPRegressor(solver="lbfgs", activation="tanh"),
    mercer.ConvNetClassifier(batch_size=16, augment="elastic"),
]


@pytest.mark.parametrize("model", MODELS)
def test_the_same_seed_gives_the_same_bits(device, model):
    X, y = load_digits(return_X_y=True)
    fits = [
        clone(model).set_params(max_iter=2, random_state=seed, device=device).fit(np.float32(X / 16), y)
        for seed in (7, 7, 8)
    ]
    assert pickle.dumps(fits[0]._model) == pickle.dumps(fits[1]._model)
    assert not np.array_equal(fits[0].coefs_[0], fits[2].coefs_[0])
    assert fits[0].device_.startswith(device)


@pytest.mark.parametrize("model", MODELS)
def test_rows_beyond_max_memory_give_the_same_model(device, model):
    X, y = load_digits(return_X_y=True)
    X, y = np.tile(X / 16, (2, 1)), np.tile(y, 2)
    whole = clone(model).set_params(max_iter=2, random_state=0, device=device)
    small = clone(whole).set_params(max_memory=X.nbytes + (1e6 if model.solver == "lbfgs" else 0))
    assert_allclose(small.fit(np.asfortranarray(X), y).coefs_[0], whole.fit(X, y).coefs_[0], atol=1e-9)
    assert_allclose(small.predict(X), whole.predict(X), atol=1e-8)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ({"learning_rate": "step", "decay": 0.3, "decay_every": 2}, [1, 1, 0.3, 0.3]),
        ({"learning_rate": "cosine"}, [1, 0.5 + 0.5**1.5, 0.5, 0.5 - 0.5**1.5]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_planned_schedule_takes_its_rates_to_the_end(device, blobs, schedule, rates):
    X, y = blobs()
    settings = {"batch_size": 50, "shuffle": False, "random_state": 0, "device": device}
    planned = mercer.MLPClassifier(max_iter=4, tol=9, n_iter_no_change=1, **schedule, **settings).fit(X, y)
    by_hand = mercer.MLPClassifier(**settings)
    for rate in rates:
        by_hand.set_params(learning_rate_init=1e-3 * rate).partial_fit(X, y, classes=[0, 1, 2])
    assert_allclose(planned.coefs_[0], by_hand.coefs_[0], rtol=1e-9)


def test_class_weights_are_factors_on_the_sample_weights(device, blobs, random):
    X, y = blobs(rows=100)
    y, weights = np.maximum(y, 1), random.uniform(size=100)
    model = mercer.MLPClassifier(max_iter=3, batch_size=10, random_state=0, device=device)
    for class_weight, factors in [({2: 4.0}, np.where(y == 2, 4, 1)), ("balanced", 50 / np.bincount(y)[y])]:
        weighed = clone(model).set_params(class_weight=class_weight).fit(X, y, weights)
        assert_allclose(weighed.coefs_[0], model.fit(X, y, weights * factors).coefs_[0], rtol=1e-9)


def test_early_stopping_holds_out_a_share_of_each_class_and_keeps_the_best(device, random):
    X, y = random.normal(size=(300, 4)), np.repeat([0, 1, 2], [200, 70, 30])
    X[:, 0] += y
    seen = set()

    def note(rows):
        seen.update(rows[:, 0])
        return rows

    model = mercer.MLPClassifier(early_stopping=True, augment=note, learning_rate_init=0.05, random_state=0)
    model.set_params(device=device).fit(X, y)
    held = ~np.isin(X[:, 0], list(seen))
    assert np.bincount(y[held]).tolist() == [20, 7, 3]
    assert model.score(X[held], y[held]) == pytest.approx(max(model.validation_scores_))
    assert model.n_iter_ == np.argmax(model.validation_scores_) + 1 + 11


def test_first_weights_may_be_normal(blobs):
    model = mercer.MLPClassifier(2000, init_deviation=0.05, learning_rate_init=1e-12, max_iter=1, random_state=0)
    weights = model.fit(*blobs()).coefs_[0]
    assert weights.std() == pytest.approx(0.05, rel=0.03)
    assert (np.abs(weights) > 0.1).mean() == pytest.approx(0.0455, abs=0.01)


def test_changed_weights_change_the_model(device, blobs):
    X, y = blobs()
    model = mercer.MLPClassifier(max_iter=1, device=device).fit(X, y)
    model.coefs_[0] *= 2
    model.intercepts_[1] = np.array([1.0, 0.0, -1.0])
    copy = pickle.loads(pickle.dumps(model))
    for changed in (model, copy):
        assert_allclose(changed.predict_proba(X), answers(model, X, *arrays_of(model)), rtol=1e-10)
    model.coefs_ = model.coefs_[::-1]
    with pytest.raises(ValueError, match="must keep the shapes"):
        model.predict(X)


@pytest.mark.parametrize("model", [mercer.MLPClassifier(), mercer.ConvNetClassifier(((4, 2, 1),), image_shape=(2, 3))])
def test_a_saved_classifier_answers_and_trains_on_as_before(tmp_path, blobs, model):
    X, y = blobs(features=6)
    X, y = 50 * X + 7, np.array([30, -1, 4])[y]
    pipeline = make_pipeline(StandardScaler(), clone(model).set_params(max_iter=3, random_state=0)).fit(X, y)
    mercer.save(pipeline, tmp_path / "net")
    loaded = mercer.load(tmp_path / "net")
    assert loaded.get_params() == pipeline[1].get_params()
    pipeline[1].partial_fit(pipeline[0].transform(X), y)
    assert_allclose(loaded.partial_fit(X, y).predict_proba(X), pipeline.predict_proba(X), rtol=1e-9)
    assert loaded.loss_curve_ == pytest.approx(pipeline[1].loss_curve_)


@pytest.mark.parametrize("kind", [mercer.MLPClassifier, mercer.MLPRegressor])
def test_a_model_of_several_targets_is_saved(tmp_path, blobs, kind):
    X, _ = blobs()
    model = kind(max_iter=2).fit(X, X[:, :2] > 0)
    mercer.save(model, tmp_path / "net")
    assert model.predict(X).shape == (240, 2)
    assert_array_equal(mercer.load(tmp_path / "net").predict(X), model.predict(X))


def test_a_convolutional_net_learns_digits_from_images_or_rows(device):
    digits = load_digits()
    images = np.float32(digits.images / 16)
    model = mercer.ConvNetClassifier(
        batch_size=32, max_iter=15, learning_rate_init=0.005, random_state=0, device=device
    )
    model.fit(images[::2], digits.target[::2])
    assert [w.shape for w in model.coefs_] == [(25, 5), (125, 50), (50, 100), (100, 10)]
    assert model.score(images[1::2], digits.target[1::2]) > 0.94
    assert_array_equal(model.predict_proba(images), model.predict_proba(images.reshape(-1, 64)))
    with pytest.raises(ValueError, match=r"\[4, 16, 1\], but the model takes \[8, 8, 1\]"):
        model.predict(images.reshape(-1, 4, 16))
    with pytest.raises(ValueError, match="channels first"):
        model.fit(images[:, None], digits.target)


def test_a_tiny_probability_keeps_its_digits(device):
    model = mercer.MLPClassifier((), max_iter=1, device=device).fit(np.float32([[0], [1]]), [0, 1])
    model.coefs_, model.intercepts_ = [[[1]]], [[0]]
    assert_allclose(model.predict_log_proba(np.float32([[40], [-40]])), [[-40, 0], [0, -40]], atol=1e-4)


def test_poor_fits_warn(device, blobs):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        mercer.MLPClassifier(max_iter=2, device=device).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_fun=3"):
        mercer.MLPClassifier(solver="lbfgs", max_fun=3, device=device).fit(X, y)
    with pytest.warns(UserWarning, match="same answer: scale the features"):
        mercer.MLPClassifier(activation="tanh", device=device).fit(X + 1e9, y)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (mercer.MLPClassifier((5, 0)), ValueError, "hidden_layer_sizes must be an integer of at least 1"),
        (mercer.MLPClassifier((10**6, 10**6)), ValueError, "1000005000000 weights or more"),
        (mercer.MLPClassifier((10**5, 10**5)), MemoryError, "a network of 10001000003 weights"),
        (mercer.MLPClassifier(max_memory=50_000), MemoryError, "in batches of 200 needs about"),
        (mercer.MLPClassifier(momentum=2), ValueError, "momentum must be from 0 to 1"),
        (mercer.MLPClassifier(learning_rate_init=np.nan), ValueError, "learning_rate_init must be positive and finite"),
        (mercer.MLPClassifier(augment="flip"), ValueError, "augment must be one of"),
        (mercer.MLPClassifier(augment="affine", solver="lbfgs"), ValueError, "take sgd or adam"),
        (mercer.MLPClassifier(augment="affine", image_shape=(2, 3)), ValueError, "2 × 3 × 1, but X has 5 features"),
        (mercer.MLPClassifier(early_stopping=True, validation_fraction=0.001), ValueError, "holds out 1 of 240"),
        (mercer.ConvNetClassifier((5, 5, 2)), ValueError, r"one or more \(maps, size, stride\)"),
        (mercer.ConvNetClassifier([(9, 10**6, 1)]), ValueError, "values for each row, and the limit is"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(blobs, model, error, message):
    with pytest.raises(error, match=message):
        model.fit(*blobs())


def test_bad_rows_are_refused_with_their_index(device, blobs):
    X, y = blobs(rows=3000)
    model = mercer.MLPRegressor(max_iter=1, max_memory=1e6, device=device).fit(X, y)
    with pytest.raises(ValueError, match="Poisson loss, but is -1 at index"):
        clone(model).set_params(loss="poisson").fit(X, y - 1)
    X[2345, 1] = np.inf
    for call in (lambda: model.predict(X), lambda: model.fit(X, y)):
        with pytest.raises(ValueError, match="NaN or infinity, in the row with index 2345"):
            call()
