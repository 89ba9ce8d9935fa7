import pickle

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import MeanShift


def points(rows=160, features=3):
    return make_blobs(rows, features, centers=5, random_state=0)[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([MeanShift()])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@pytest.mark.parametrize(
    ("features", "parameters"),
    [
        (3, {}),
        (3, {"bandwidth": 2}),
        (1, {"bandwidth": 0.5}),
        (20, {"bandwidth": 7, "seeds": points(features=20)[:12]}),
        (2, {"bandwidth": 0.8, "cluster_all": False}),
        (2, {"bandwidth": 2, "bin_seeding": True, "min_bin_freq": 3}),
        (2, {"bandwidth": 2, "seeds": np.array([[1, 4], [2, 1], [500, 500], [9, -2]])}),
    ],
)
def test_gives_scikit_learns_clusters(features, parameters, device):
    X = points(features=features)
    ours, theirs = MeanShift(**parameters, device=device).fit(X), sklearn.cluster.MeanShift(**parameters).fit(X)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=1e-9)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + 0.3), theirs.predict(X + 0.3))
    assert ours.n_iter_ == theirs.n_iter_


def test_points_on_the_rim_count(device):
    X = np.array([[5], [5], [5], [6], [6], [6], [7], [7], [9], [10]])
    expected = sklearn.cluster.MeanShift(bandwidth=1).fit(X).cluster_centers_
    assert_allclose(MeanShift(bandwidth=1, device=device).fit(X).cluster_centers_, expected)


@pytest.mark.parametrize("max_iter", [0, 2])
def test_warns_at_max_iter_and_stops_where_scikit_learn_does(max_iter, device):
    with pytest.warns(ConvergenceWarning, match="still moving"):
        ours = MeanShift(bandwidth=2, max_iter=max_iter, device=device).fit(points())
    theirs = sklearn.cluster.MeanShift(bandwidth=2, max_iter=max_iter).fit(points())
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=1e-9)
    assert ours.n_iter_ == max_iter


@pytest.mark.parametrize("rounded", [False, True])
def test_the_default_bandwidth_is_scikit_learns(rounded, device):
    X = np.round(points(1500)) if rounded else points(1500)
    expected = sklearn.cluster.estimate_bandwidth(X)
    assert MeanShift(seeds=X[:2], device=device).fit(X).bandwidth_ == pytest.approx(expected, rel=1e-12)
    gaussian = MeanShift(seeds=X[:2], kernel="gaussian", device=device).fit(X)
    assert gaussian.bandwidth_ == pytest.approx(expected / np.sqrt(5), rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_gaussian_finds_the_modes_of_the_density(dtype, device):
    centres = [[0, 0], [6, 0], [0, 7]]
    X, truth = make_blobs([300, 200, 100], centers=centres, cluster_std=0.7, random_state=0)
    model = MeanShift(bandwidth=1, kernel="gaussian", device=device).fit(X.astype(dtype))
    weights = np.exp(-cdist(model.cluster_centers_, X, "sqeuclidean") / 2)
    assert model.cluster_centers_.dtype == dtype
    assert_allclose(weights @ X / weights.sum(axis=1, keepdims=True), model.cluster_centers_, rtol=0, atol=1e-3)
    assert_allclose(model.cluster_centers_, centres, rtol=0, atol=0.2)
    assert_array_equal(model.labels_, truth)


@pytest.mark.parametrize("kernel", ["tophat", "gaussian"])
def test_tight_clusters_far_apart_in_float32(kernel, device, random):
    truth = np.arange(300) % 2
    X = (0.005 * random.normal(size=(300, 16)) + 1e4 * truth[:, None]).astype(np.float32)
    assert adjusted_rand_score(MeanShift(bandwidth=0.05, kernel=kernel, device=device).fit_predict(X), truth) == 1


def test_skipping_far_tiles_changes_nothing(device, random):
    count = 6000 if device == "cpu" else 150_000
    truth = np.arange(count) % 20
    X = random.uniform(size=(count, 2)) + 10 * truth[:, None]
    model = MeanShift(bandwidth=2, device=device).fit(X)
    means = np.array([X[truth == cluster].mean(axis=0) for cluster in range(20)])
    assert_allclose(model.cluster_centers_[model.labels_], means[truth], rtol=1e-11)


def test_streams_within_a_small_budget(device):
    X = points(600)
    whole, streamed = (MeanShift(bandwidth=2, device=device, max_memory=limit).fit(X) for limit in (None, 6e4))
    assert_allclose(streamed.cluster_centers_, whole.cluster_centers_, rtol=1e-11)
    assert_array_equal(streamed.labels_, whole.labels_)


def test_names_a_zero_bandwidth(device):
    with pytest.raises(ValueError, match="bandwidth is zero"):
        MeanShift(device=device).fit(np.array([[5], [5], [5], [6], [6], [6], [7], [7]]))


def test_survives_pickling_and_saving(tmp_path):
    X = points()
    model = MeanShift(bandwidth=1, kernel="gaussian", cluster_all=False).fit(X)
    mercer.save(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), mercer.load(tmp_path / "model"):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_array_equal(copy.labels_, model.labels_)
        assert_array_equal(copy.cluster_centers_, model.cluster_centers_)
        assert (copy.get_params(), copy.n_iter_) == (model.get_params(), model.n_iter_)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"kernel": "cosine"}, "kernel must be one of"),
        ({"seeds": [[0, 0]]}, "the seeds have 2"),
        ({"seeds": [[0, 0, np.nan]]}, "seeds contains NaN"),
        ({"seeds": [[900, 0, 0]]}, "no point was within bandwidth"),
        ({"seeds": [[900, 0, 0]], "kernel": "gaussian"}, "no point was within bandwidth"),
        ({"bin_seeding": True, "min_bin_freq": 1000}, "no bin holds"),
    ],
)
def test_refuses_bad_parameters(parameters, message, device):
    with pytest.raises(ValueError, match=message):
        MeanShift(**parameters, device=device).fit(points())
