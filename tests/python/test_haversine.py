"""Densities on the sphere, against the sum over all pairs and against scikit-learn."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn import neighbors
from sklearn.metrics.pairwise import haversine_distances

import mercer
from mercer import KernelDensity

KERNELS = ["gaussian", "exponential", "matern", "tophat", "epanechnikov", "linear", "cosine"]


def places(random, count):
    return np.column_stack([np.arcsin(random.uniform(-1, 1, count)), random.uniform(-np.pi, np.pi, count)])


def by_all_pairs(X, targets, weights, **options):
    """The kernel at each angle is the Euclidean density of one point, at that distance in the plane."""
    angles = haversine_distances(targets, X)
    one_point = KernelDensity(device="cpu", **options).fit(np.zeros((1, 2)))
    logs = one_point.score_samples(np.column_stack([angles.ravel(), np.zeros(angles.size)]))
    return logsumexp(logs.reshape(angles.shape) + np.log(weights / weights.sum()), axis=1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [1e-5, 0.03, 1, 2.9, 5])
def test_equals_the_sum_over_all_pairs(kernel, bandwidth, device, random):
    cluster = [0.7, np.pi] + min(bandwidth, 0.1) * random.normal(size=(60, 2))  # It lies across the date line.
    antipodes = [-0.7, 0] + 0.2 * random.normal(size=(10, 2))
    targets = np.vstack([places(random, 30), cluster[:10], antipodes, [[np.pi / 2, 1]]])
    for X in (cluster[5:], np.vstack([cluster[5:], places(random, 100)])):
        weights, options = random.uniform(0.1, 1, len(X)), {"kernel": kernel, "bandwidth": bandwidth}
        model = KernelDensity(metric="haversine", device=device, **options).fit(X, sample_weight=weights)
        assert_allclose(model.score_samples(targets), by_all_pairs(X, targets, weights, **options), 1e-9, 1e-8)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "tophat", "epanechnikov", "linear"])
def test_equals_scikit_learns(kernel, device, random):
    X, targets = places(random, 500), places(random, 50)
    options = {"metric": "haversine", "kernel": kernel, "bandwidth": 0.4}
    expected = neighbors.KernelDensity(**options).fit(X).score_samples(targets)
    assert_allclose(KernelDensity(device=device, **options).fit(X).score_samples(targets), expected, atol=1e-8)


def test_float32_places_and_a_tolerance(device, random):
    X = ([0.9, 0.2] + 0.01 * random.normal(size=(6000, 2))).astype(np.float32)
    model = KernelDensity(metric="haversine", bandwidth=2e-4, device=device)
    expected = by_all_pairs(X.astype(float), X[:20].astype(float), np.ones(6000), bandwidth=2e-4)
    found = model.fit(X).score_samples(X[:20])
    assert found.dtype == np.float32
    assert_allclose(found, expected, rtol=1e-6)
    assert_allclose(model.set_params(rtol=1e-3).fit(X).score_samples(X)[:20], expected, atol=1e-3)


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.8), ("exponential", 2), ("epanechnikov", 0.5)])
def test_draws_follow_the_kernel_around_a_pole(kernel, bandwidth, random):
    model = KernelDensity(metric="haversine", kernel=kernel, bandwidth=bandwidth).fit([[1.4, 3]])

    def moments(rows, weights=None):
        return np.average(
            [np.sin(rows[:, 0]), *np.cos(rows[:, 0]) * [np.cos(rows[:, 1]), np.sin(rows[:, 1])]], 1, weights
        )

    uniform, draws = places(random, 100000), model.sample(20000, random_state=0)
    assert np.all(np.abs(draws) <= [np.pi / 2, np.pi])
    assert_allclose(moments(draws), moments(uniform, np.exp(model.score_samples(uniform))), atol=0.015)


def test_scotts_rule_follows_the_spread_across_the_date_line(random):
    X = [0, np.pi] + 0.01 * random.normal(size=(2000, 2))
    X[:, 1] = (X[:, 1] + np.pi) % (2 * np.pi) - np.pi
    assert_allclose(
        KernelDensity(metric="haversine", bandwidth="scott").fit(X).bandwidth_, 0.01 / 2000 ** (1 / 6), 0.05
    )


def test_it_saves_and_pickles(random, tmp_path):
    X = places(random, 50)
    model = KernelDensity(metric="haversine", bandwidth=0.3).fit(X)
    mercer.save(model, tmp_path / "model")
    for other in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert other.metric == "haversine"
        assert_array_equal(other.score_samples(X), model.score_samples(X))


def test_refusals_name_their_cause(random):
    X = places(random, 20)
    for bandwidth, rows, message in [
        (1, np.ones((5, 3)), "latitude and longitude in radians, not 3"),
        ([1, 2], X, "one bandwidth"),
        ("cv", X, "a number, scott or silverman"),
        (1, X * [1, np.nan], "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelDensity(metric="haversine", bandwidth=bandwidth).fit(rows)
    with pytest.warns(UserWarning, match="in radians"):
        KernelDensity(metric="haversine").fit(np.degrees(X))
