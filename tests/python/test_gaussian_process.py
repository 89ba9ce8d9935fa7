"""GaussianProcessRegressor against scikit-learn's, which is float64 Cholesky."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    ExpSineSquared,
    RationalQuadratic,
    WhiteKernel,
)
from sklearn.gaussian_process.kernels import Matern as TheirMatern
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import GaussianProcessRegressor
from mercer.kernels import Absdiff, Gaussian, Linear, Matern, Periodic, Scaled, Tophat

Theirs = gaussian_process.GaussianProcessRegressor
both_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])


def waves(random, rows, dims=3, noise=0.1):
    X = random.normal(size=(rows, dims))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, -1] ** 2 + noise * random.normal(size=rows)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([GaussianProcessRegressor()])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@pytest.mark.parametrize(
    ("kernel", "dims"),
    [
        (ConstantKernel(2) * RBF([1, 2, 0.7]) + WhiteKernel(0.05), 3),
        (
            TheirMatern(1.5, nu=0.5) + ConstantKernel(0.3) + TheirMatern([1, 2], nu=2.5) * ConstantKernel(0.5, "fixed"),
            2,
        ),
        (TheirMatern(2, nu=1.5) + ConstantKernel(0.1) * DotProduct(2), 2),
        (ConstantKernel(1.5) * (RBF(3) + ConstantKernel(0.2)) * (ExpSineSquared(1.2, 3) + RBF(1)), 1),
        (ConstantKernel(2) * RationalQuadratic(1.5, 0.7) + RationalQuadratic(3, 40), 3),
        (TheirMatern(2, nu=1.5) * ExpSineSquared(1.2, 3) * ConstantKernel(2) + DotProduct(0.5) ** 2 * RBF(2), 1),
    ],
)
def test_equals_scikit_learn_at_fixed_parameters(kernel, dims, device, random):
    X, y = waves(random, 330, dims)
    Y, X_new = np.column_stack([y, 5 - 3 * X[:, 0]]), random.normal(size=(9, dims))
    options = {"alpha": random.uniform(0.01, 0.1, len(X)), "optimizer": None, "normalize_y": True}
    ours, theirs = GaussianProcessRegressor(kernel, device=device, **options), Theirs(kernel, **options)
    for fitted in (False, True):
        if fitted:
            ours.fit(X, Y), theirs.fit(X, Y)
        for request in ({"return_std": True}, {"return_cov": True}):
            for found, expected in zip(ours.predict(X_new, **request), theirs.predict(X_new, **request), strict=True):
                assert found.shape == expected.shape
                assert_allclose(found, expected, rtol=1e-7, atol=1e-9)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_, rel=1e-9)
    theta = kernel.theta + 0.1
    for found, expected in zip(*(model.log_marginal_likelihood(theta, True) for model in (ours, theirs)), strict=True):
        assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


def test_the_gradient_of_our_own_kernels_matches_differences(device, random):
    kernel = (
        2 * Gaussian([3, 4]) * Periodic([1, 2], [2, 3])
        + Periodic(2, 5, fixed=("scale",))
        + 0.5 * Absdiff()
        + 0.1 * Linear()
    )
    X, y = waves(random, 60, 2)
    model = GaussianProcessRegressor(kernel, optimizer=None, learn_noise=True, device=device).fit(X + 1000, y)
    theta = np.log([2, 3, 4, 1, 2, 2, 3, 5, 0.5, 1e-6, 0.1])
    steps = 1e-5 * np.eye(len(theta))
    expected = [
        (model.log_marginal_likelihood(theta + h) - model.log_marginal_likelihood(theta - h)) / 2e-5 for h in steps
    ]
    assert_allclose(model.log_marginal_likelihood(theta, True)[1], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "dtype"), [(RBF(0.8), np.float32), (TheirMatern([1, 2, 1], nu=1.5) + RBF(3), np.float64)]
)
def test_conjugate_gradients_agree_with_cholesky(kernel, dtype, device, random):
    X, y = waves(random, 800)
    X, X_new = X.astype(dtype), random.normal(size=(8, 3)).astype(dtype)
    options = {"alpha": random.uniform(0.01, 0.02, len(X)), "optimizer": None}
    ours = GaussianProcessRegressor(kernel, solver="cg", max_memory=1.5e6, device=device, **options).fit(X, y)
    theirs = Theirs(kernel, **options).fit(X.astype(float), y)
    (mean, deviation), expected = ours.predict(X_new, return_std=True), theirs.predict(X_new, return_std=True)
    assert ours.solver_ == "cg"
    assert mean.dtype == deviation.dtype == dtype
    assert relative_error(mean, expected[0]) < 1e-3
    assert_allclose(deviation, expected[1], rtol=1e-3)
    assert relative_error(ours.predict(X_new, return_cov=True)[1], theirs.predict(X_new, return_cov=True)[1]) < 1e-3
    miss = abs(ours.log_marginal_likelihood_value_ - theirs.log_marginal_likelihood_value_)
    assert miss < min(0.002 * len(X), 4 * ours.log_marginal_likelihood_error_)


@pytest.mark.parametrize(
    ("kernel", "share"), [(ConstantKernel() * RBF(2), 0.01), (ConstantKernel() * TheirMatern(), 0.15)]
)
def test_conjugate_gradients_estimate_the_gradient(kernel, share, device, random):
    """The first kernel has a low rank, which leaves the probes little to estimate."""
    X, y = waves(random, 500, 2)
    options = {"kernel": kernel + WhiteKernel(0.05), "alpha": random.uniform(0, 0.05, len(X)), "optimizer": None}
    ours = GaussianProcessRegressor(solver="cg", max_memory=1e6, device=device, **options).fit(X, y)
    found, expected = (
        model.log_marginal_likelihood(ours.kernel_.theta, True)[1] for model in (ours, Theirs(**options).fit(X, y))
    )
    assert relative_error(found, expected) < share


@both_solvers
def test_learns_what_scikit_learn_does(solver, device, random):
    X, y = waves(random, 300, 2)
    kernel = ConstantKernel() * RBF([1, 1]) + WhiteKernel(0.1)
    theirs = Theirs(kernel, normalize_y=True).fit(X, y)
    ours = GaussianProcessRegressor(kernel, normalize_y=True, solver=solver, device=device).fit(X, y)
    shortfall = theirs.log_marginal_likelihood_value_ - theirs.log_marginal_likelihood(ours.kernel_.theta)
    assert shortfall < (1e-4 if solver == "cholesky" else 0.5)
    assert ours.noise_ == pytest.approx(ours.kernel_.k2.noise_level)
    assert_array_equal(kernel.theta, np.log([1, 1, 1, 0.1]))


def test_learns_a_period_and_the_noise_within_bounds(device, random):
    x = random.uniform(0, 20, size=(200, 1))
    y = np.sin(2 * np.pi * x[:, 0] / 3) + 0.1 * random.normal(size=200)
    kernel = Scaled(2.0, Periodic(period=2.97), fixed=("factor",))
    model = GaussianProcessRegressor(kernel, learn_noise=True, device=device).fit(x, y)
    assert model.kernel_.factor == 2
    assert model.kernel_.kernel.period == pytest.approx(3, abs=0.01)
    assert model.noise_ == pytest.approx(0.01, rel=0.3)
    noisy, latent = (model.predict(x[:5], return_std=True, include_noise=flag)[1] for flag in (True, False))
    assert_allclose(noisy**2 - latent**2, model.noise_)
    with pytest.warns(ConvergenceWarning, match="period of Periodic ended at its bound"):
        model.set_params(kernel__kernel__bounds={"period": (2.9, 2.98)}).fit(x, y)
    assert model.kernel_.kernel.period == pytest.approx(2.98)


def test_restarts_leave_a_poor_maximum(device, random):
    x = np.linspace(0, 1, 80)[:, None]
    y = np.sin(40 * x[:, 0]) + 0.05 * random.normal(size=80)
    model = GaussianProcessRegressor(
        Gaussian(50, bounds={"scale": (0.01, 100)}), alpha=0.5, random_state=0, device=device
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        stuck = model.fit(x, y).log_marginal_likelihood_value_
    assert model.set_params(n_restarts_optimizer=8).fit(x, y).log_marginal_likelihood_value_ > stuck + 5


def test_samples_have_the_posteriors_moments(device, random):
    X, y = waves(random, 30)
    X_new = np.vstack([random.normal(size=(3, 3))] * 2)
    model = GaussianProcessRegressor(Matern(), alpha=0.1, optimizer=None, normalize_y=True, device=device)
    assert_allclose(np.cov(model.sample_y(X_new, 20000)), model.predict(X_new, return_cov=True)[1], atol=0.05)
    mean, covariance = model.fit(X, np.column_stack([y, 10 * y])).predict(X_new, return_cov=True)
    draws = model.sample_y(X_new, 20000, random_state=1)
    assert draws.shape == (6, 2, 20000)
    for target, scale in enumerate([y.std(), 10 * y.std()]):
        assert_allclose(draws[:, target].mean(axis=1), mean[:, target], atol=0.03 * scale)
        assert_allclose(np.cov(draws[:, target]), covariance[..., target], atol=0.05 * scale**2)


@both_solvers
def test_repeated_float32_rows_with_little_noise(solver, device, random):
    X, y = waves(random, 200, 2, noise=0)
    X, y, X_new = np.tile(X, (3, 1)).astype(np.float32), np.tile(y, 3), random.normal(size=(30, 2)) / 2
    ours = GaussianProcessRegressor(RBF(), alpha=1e-6, optimizer=None, solver=solver, device=device).fit(X, y)
    assert (
        relative_error(
            ours.predict(X_new), Theirs(RBF(), alpha=1e-6, optimizer=None).fit(X.astype(float), y).predict(X_new)
        )
        < 1e-3
    )


@both_solvers
@pytest.mark.parametrize("alpha", [1e-6, 0.1])
def test_a_variance_is_the_same_alone_and_in_a_batch(solver, alpha, device, random):
    X, y = waves(random, 400, 2)
    model = GaussianProcessRegressor(Gaussian(), alpha=alpha, optimizer=None, solver=solver, device=device).fit(X, y)
    batch = np.vstack([X[:3], random.normal(size=(20, 2)), [[1e3, 0]]])
    together = model.predict(batch, return_std=True)[1]
    assert together.min() > 0
    assert together[-1] == 1
    assert_allclose([model.predict(row[None], return_std=True)[1][0] for row in batch[:6]], together[:6], rtol=1e-3)


def test_too_little_noise_for_cg_is_said_or_avoided(device, random):
    X, y = waves(random, 3200, 5)
    model = GaussianProcessRegressor(Matern(), optimizer=None, solver="cg", device=device)
    with pytest.raises(ValueError, match=r"too small for conjugate gradients.*raise alpha"):
        model.fit(X, y)
    assert model.set_params(solver="auto").fit(X, y).solver_ == "cholesky"
    assert model.set_params(alpha=0.1, max_memory=2e7).fit(X, y).solver_ == "cg"
    with pytest.raises(MemoryError, match=r"81\.9 MB"):
        model.set_params(solver="cholesky").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be"),
        ({"kernel": RBF() + WhiteKernel(), "learn_noise": True}, "not both"),
        ({"kernel": Tophat()}, "not positive definite"),
        ({"kernel": Gaussian([1, 2])}, "2 scales"),
        ({"kernel": Gaussian(fixed=("period",))}, "not 'period'"),
        ({"kernel": Gaussian(bounds={"scale": (2, 1)})}, "bounds of scale"),
        ({"kernel": Linear(), "alpha": 0}, "raise alpha"),
        ({"alpha": [1, 2]}, "each of the 20 rows"),
        ({"alpha": -1}, "alpha must be"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"optimizer": lambda *_: None}, "the optimizer must return"),
        ({"n_targets": 2}, "n_targets is 2"),
    ],
)
def test_refusals_name_their_cause(options, message, device, random):
    with pytest.raises(ValueError, match=message):
        GaussianProcessRegressor(device=device, **options).fit(*waves(random, 20))


def test_a_collapsed_fit_suggests_scaling(device, random):
    X, y = waves(random, 100)
    with pytest.warns(UserWarning, match="StandardScaler"):
        GaussianProcessRegressor(optimizer=None, device=device).fit(1e4 * X, y)


@both_solvers
def test_repeats_pickles_and_saves_to_the_bit(solver, device, random, tmp_path):
    X, y = waves(random, 150)
    model = GaussianProcessRegressor(
        1.0 * Matern([1, 1, 1]), learn_noise=True, normalize_y=True, solver=solver, device=device
    )
    expected = model.fit(X, y).predict(X[:5], return_std=True)
    mercer.save(model, tmp_path / "gp")
    loaded = mercer.load(tmp_path / "gp").set_params(device=device)
    for other in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model)), loaded):
        assert_array_equal(other.predict(X[:5], return_std=True), expected)
        assert other.log_marginal_likelihood_value_ == model.log_marginal_likelihood_value_
        assert_allclose(other.kernel_.kernel.scale, model.kernel_.kernel.scale, rtol=1e-12)


@pytest.mark.gpu
def test_gpu_arrays_give_gpu_arrays(random):
    cupy = pytest.importorskip("cupy")
    X, y = waves(random, 100)
    for model in (
        GaussianProcessRegressor(alpha=0.1),
        mercer.KernelRidge(),
        mercer.RBFRegressor(5, random_state=0),
        mercer.PairwiseRanker(),
    ):
        expected = clone(model).set_params(device="cuda").fit(X, y).predict(X)
        assert_allclose(model.fit(cupy.asarray(X), cupy.asarray(y)).predict(cupy.asarray(X)).get(), expected)
    process = GaussianProcessRegressor(alpha=0.1).fit(X, y)
    assert_allclose(process.predict(cupy.asarray(X), return_std=True)[1].get(), process.predict(X, return_std=True)[1])
    solved = mercer.kernel_solve(cupy.asarray(X), cupy.asarray(y), ridge=0.1)
    assert_allclose(solved.get(), mercer.kernel_solve(X, y, ridge=0.1))


def test_the_example_forecasts_mauna_loa(device, data_file, run_python):
    script = (Path(__file__).parents[2] / "examples/mauna_loa.py").read_text(encoding="utf-8")
    assert float(run_python(script, data_file("tables/co2_mm_mlo.csv"), MERCER_DEVICE=device).split()[-1]) < 1
