import pickle

import density_reference as reference
import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import KernelDensity
from mercer.kernels import Gaussian, Linear, Matern

every_kernel = pytest.mark.parametrize("kernel", reference.LOG_PROFILES)


def estimator(kernel, bandwidth, device, **parameters):
    return KernelDensity(kernel=reference.kernel_parameter(kernel), bandwidth=bandwidth, device=device, **parameters)


@parametrize_with_checks([KernelDensity()])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@every_kernel
@pytest.mark.parametrize(("dims", "bandwidth"), [(1, 0.3), (3, 1.1), (3, [0.7, 2, 1.3]), (19, 6.0)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 3e-5)])
def test_equals_brute_force(kernel, dims, bandwidth, dtype, tolerance, device, random):
    X, targets = random.normal(size=(2, 433, dims)).astype(dtype)
    weights = random.uniform(size=433) * (random.uniform(size=433) < 0.9)
    found = estimator(kernel, bandwidth, device).fit(X, sample_weight=weights).score_samples(targets)
    expected = reference.log_density(targets, X, bandwidth, kernel, weights)
    assert found.dtype == dtype
    assert_array_equal(np.isinf(found), np.isinf(expected))
    # At the rim of a compact kernel, a value has no digits of its own.
    rim = tolerance * np.exp(expected.max()) / 10 if kernel in reference.COMPACT else 0
    assert_allclose(np.exp(found.astype(float)), np.exp(expected), rtol=tolerance, atol=rim)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"])
def test_equals_scikit_learn_on_a_line(kernel, device, random):
    X = random.normal(size=(200, 1))
    theirs = sklearn.neighbors.KernelDensity(kernel=kernel, bandwidth=0.4).fit(X)
    assert estimator(kernel, 0.4, device).fit(X).score(X) == pytest.approx(theirs.score(X), rel=1e-9)


@every_kernel
@pytest.mark.parametrize(("dims", "side"), [(1, 20_001), (2, 401), (3, 81)])
def test_integrates_to_one(kernel, dims, side, device, random):
    bandwidth = np.array([0.5, 1, 2])[:dims]
    reach = 1.5 if kernel in reference.COMPACT else 14
    axis, step = np.linspace(-reach, reach, side, retstep=True)
    grid = np.stack(np.meshgrid(*[axis] * dims), axis=-1).reshape(-1, dims) * bandwidth
    model = estimator(kernel, bandwidth, device).fit(random.uniform(-0.4, 0.4, (5, dims)) * bandwidth)
    assert np.exp(model.score_samples(grid)).sum() * np.prod(step * bandwidth) == pytest.approx(1, abs=1e-3)


def test_the_volume_of_a_thousand_dimensions_does_not_overflow(device):
    origin = np.zeros((1, 1000))
    found = estimator("gaussian", 0.1, device).fit(origin).score(origin)
    assert found == pytest.approx(1000 * stats.norm.logpdf(0, scale=0.1), rel=1e-12)
    for kernel in reference.LOG_PROFILES:
        assert np.isfinite(estimator(kernel, 0.1, device).fit(origin).score(origin))


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "matern", "matern52"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("parameters", [{}, {"rtol": 1e-3}, {"atol": 1e-3}])
def test_far_from_all_data_the_logarithm_is_finite(kernel, dtype, parameters, device, random):
    X = random.uniform(-0.01, 0, (500, 1)).astype(dtype)
    targets = np.array([[100], [0], [12], [-14], [38], [3000]], dtype)
    found = estimator(kernel, 1, device, **parameters).fit(X).score_samples(targets)
    assert_allclose(found, reference.log_density(targets, X, 1, kernel), rtol=2e-6, atol=1e-6)
    assert kernel != "gaussian" or found[0] == pytest.approx(-5000, abs=2)


def test_a_narrow_kernel_in_eight_dimensions(device, random):
    X, targets = random.normal(size=(2, 2000, 8))
    found = estimator("gaussian", 0.2, device).fit(X).score_samples(targets)
    assert_allclose(found, reference.log_density(targets, X, 0.2), rtol=0, atol=1e-9)


def test_two_tight_clusters_far_apart_in_float32(device, random):
    X = (0.02 * random.normal(size=(400, 16)) + 1e4 * (np.arange(400) % 2)[:, None]).astype(np.float32)
    found = estimator("gaussian", 0.05, device).fit(X[100:]).score_samples(X[:100])
    assert_allclose(found, reference.log_density(X[:100], X[100:], 0.05), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.1), ("exponential", 0.01), ("cosine", 0.1)])
@pytest.mark.parametrize(("atol", "rtol"), [(0, 1e-2), (1e-4, 0), (1e-7, 1e-3)])
def test_tolerances_hold_at_every_point(kernel, bandwidth, atol, rtol, device, random):
    count = 12_000 if device == "cpu" else 200_000  # Enough for an approximate sum to be chosen.
    X, targets = random.standard_t(5, size=(2, count, 2))
    exact = np.exp(estimator(kernel, bandwidth, device).fit(X).score_samples(targets))
    found = np.exp(estimator(kernel, bandwidth, device, atol=atol, rtol=rtol).fit(X).score_samples(targets))
    assert np.all(np.abs(found - exact) <= atol + (rtol + 1e-11) * exact + 1e-300)
    assert kernel != "gaussian" or np.any(np.abs(found - exact) > 1e-10 * exact), "nothing was approximated"


def test_streams_within_a_small_budget_and_over_several_queues(device, random):
    X, targets = random.normal(size=(2, 3000, 3))
    targets[::7] *= 30
    expected = reference.log_density(targets, X, 0.5)
    assert_allclose(estimator("gaussian", 0.5, device, max_memory=2e5).fit(X).score_samples(targets), expected, 1e-11)
    if device == "cuda":
        assert_allclose(estimator("gaussian", 0.5, "cuda:0,0").fit(X).score_samples(targets), expected, 1e-11)


@every_kernel
def test_samples_follow_the_kernel(kernel):
    centres, bandwidth = np.array([[0, 0, 0], [1000, 0, 0], [-1000, 0, 0]]), np.array([0.5, 1, 2])
    model = estimator(kernel, bandwidth, "cpu").fit(centres, sample_weight=[3, 1, 0])
    rows = model.sample(40_000, random_state=0)
    assert_array_equal(rows, model.sample(40_000, random_state=0))
    assert np.mean(rows[:, 0] > 500) == pytest.approx(0.25, abs=0.01)
    offsets = (rows - centres[(rows[:, 0] > 500).astype(int)]) / bandwidth

    r = np.linspace(0, 1 if kernel in reference.COMPACT else 30, 20_000)
    mass = np.cumsum(r**2 * np.exp(reference.LOG_PROFILES[kernel](r)))
    radii = np.linalg.norm(offsets, axis=1)
    assert stats.kstest(radii, lambda x: np.interp(x, r, mass / mass[-1])).pvalue > 1e-4
    assert stats.kstest(offsets[:, 2] / radii, stats.uniform(-1, 2).cdf).pvalue > 1e-4  # Archimedes.


@every_kernel
def test_survives_pickling_and_saving(kernel, random, tmp_path):
    X = random.normal(size=(50, 2)).astype(np.float32)
    model = estimator(kernel, "silverman", "auto", rtol=1e-6).fit(X, sample_weight=random.uniform(size=50))
    mercer.save(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), mercer.load(tmp_path / "model"):
        assert_array_equal(copy.score_samples(X), model.score_samples(X))
        assert_array_equal(copy.bandwidth_, model.bandwidth_)
        assert copy.get_params() == model.get_params()


def test_a_saved_pipeline_answers_as_it_did_and_samples_raw_rows(random, tmp_path):
    X = random.normal([100, -5], [10, 0.1], size=(300, 2))
    pipeline = make_pipeline(StandardScaler(), KernelDensity(bandwidth=np.array([0.2, 0.3]))).fit(X)
    mercer.save(pipeline, tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    assert_allclose(loaded.score_samples(X), pipeline.score_samples(X), rtol=1e-10)
    assert_allclose(loaded.sample(5000, random_state=0).mean(axis=0), X.mean(axis=0), rtol=0.01)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"bandwidth": np.nan}, "bandwidth must be positive"),
        ({"bandwidth": [1, 2, 3]}, "3 bandwidths, but X has 2 features"),
        ({"bandwidth": "sj"}, "sheather-jones"),
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"kernel": Gaussian(2)}, "its bandwidth sets the scale"),
        ({"kernel": 2 * Matern()}, "no scale or factor"),
        ({"kernel": Linear()}, "a density's kernel is"),
        ({"metric": "manhattan"}, "Euclidean"),
        ({"metric": "minkowski", "metric_params": {"p": 1}}, "Euclidean"),
        ({"rtol": -1}, "rtol must be finite and not negative"),
    ],
)
def test_refuses_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelDensity(**parameters).fit(np.eye(2))


def test_refuses_bad_rows_and_weights(device):
    model = KernelDensity(device=device)
    with pytest.raises(ValueError, match="X contains NaN or infinity, in the row with index 1"):
        model.fit([[0], [np.inf]])
    with pytest.raises(ValueError, match="is -1 at index 1"):
        model.fit([[0], [1]], sample_weight=[2, -1])
    with pytest.raises(ValueError, match="X contains NaN or infinity, in the row with index 2"):
        model.fit([[0], [1]]).score_samples([[0], [1], [np.nan]])
