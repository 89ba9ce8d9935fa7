"""GaussianProcessClassifier against scikit-learn's, and against Laplace's approximation in plain float64."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, RationalQuadratic, WhiteKernel
from sklearn.gaussian_process.kernels import Matern as TheirMatern
from sklearn.linear_model import LogisticRegression

import mercer
from mercer import GaussianProcessClassifier
from mercer.kernels import Gaussian, Linear, Tophat

Theirs = gaussian_process.GaussianProcessClassifier
both_solvers = pytest.mark.parametrize("solver", ["cholesky", "cg"])
KERNELS = [
    ConstantKernel(4) * RBF([1, 2, 1.5]),
    ConstantKernel(2) * TheirMatern(2, nu=2.5) + WhiteKernel(0.3),
    RationalQuadratic(1.5, 0.7) + ConstantKernel(0.1) * DotProduct(2),
]


def wavy_classes(random, rows, classes=2, noise=0.5):
    X = random.normal(size=(rows, 3))
    latent = np.sin(2 * X[:, 0]) + X[:, 1] + noise * random.normal(size=rows)
    return X, stats.rankdata(latent, "ordinal").astype(int) * classes // (rows + 1)


def laplace(K, y):
    """The mode and the log-likelihood, by a general trust-region method."""
    eigenvalues, vectors = np.linalg.eigh(K)
    root = vectors * np.sqrt(eigenvalues.clip(0))

    def loss(z):
        f = root @ z
        return np.logaddexp(0, f).sum() - y @ f + z @ z / 2, root.T @ (special.expit(f) - y) + z

    def hessian(z):
        return np.eye(len(y)) + root.T * stats.logistic.pdf(root @ z) @ root

    z = optimize.minimize(loss, np.zeros(len(y)), jac=True, hess=hessian, method="trust-exact", tol=1e-10).x
    return root @ z, -loss(z)[0] - np.linalg.slogdet(hessian(z))[1] / 2


@both_solvers
@pytest.mark.parametrize("kernel", KERNELS)
def test_two_classes_match_scikit_learn(kernel, solver, device, random):
    X, y = wavy_classes(random, 400)
    new = 1.5 * random.normal(size=(60, 3))
    ours = GaussianProcessClassifier(kernel, optimizer=None, solver=solver, device=device).fit(X, y)
    theirs = Theirs(kernel, optimizer=None).fit(X, y)
    assert ours.solver_ == solver
    assert ours.residual_ <= ours.tol
    assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=1e-3)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    for found, expected in zip(ours.latent_mean_and_variance(new), theirs.latent_mean_and_variance(new), strict=True):
        assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
    assert (ours.log_marginal_likelihood_error_ > 0) == (solver == "cg")
    allowed = 1e-4 + 4 * ours.log_marginal_likelihood_error_
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=allowed)


@both_solvers
@pytest.mark.parametrize("multi_class", ["one_vs_rest", "one_vs_one"])
def test_more_classes_match_scikit_learn(multi_class, solver, device, random):
    X, y = wavy_classes(random, 240, classes=4, noise=1)
    labels, new = np.array(["oak", "ash", "yew", "elm"])[y], 1.5 * random.normal(size=(300, 3))
    settings = {"kernel": ConstantKernel(3) * RBF(0.8), "optimizer": None, "multi_class": multi_class}
    ours = GaussianProcessClassifier(**settings, solver=solver, device=device).fit(X, labels)
    theirs = Theirs(**settings).fit(X, labels)
    assert ours.kernel_ == theirs.kernel_
    for found, expected in zip(ours.base_estimator_.estimators_, theirs.base_estimator_.estimators_, strict=True):
        for name in ("X_train_", "y_train_", "pi_", "W_sr_"):
            assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-4)
    allowed = 1e-4 + 4 * ours.log_marginal_likelihood_error_
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=allowed)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    if multi_class == "one_vs_rest":
        assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=1e-3)
    else:
        with pytest.raises(ValueError, match="use one_vs_rest"):
            ours.predict_proba(new)


@pytest.mark.parametrize("amplitude", [0.01, 1, 30, 3000])
def test_a_probability_is_the_mean_of_the_logistic_function(amplitude, device, random):
    X, y = wavy_classes(random, 80)
    model = GaussianProcessClassifier(amplitude * Gaussian(), optimizer=None, device=device).fit(X, y)
    new = np.vstack([X[:4], 2 * random.normal(size=(4, 3))])

    def mean_of(mean, variance):
        deviation = np.sqrt(variance)
        crossing = np.clip(-mean / deviation, -9, 9)
        return integrate.quad(
            lambda z: special.expit(mean + deviation * z) * stats.norm.pdf(z), -10, 10, points=[crossing], epsabs=1e-13
        )[0]

    expected = list(map(mean_of, *model.latent_mean_and_variance(new)))
    assert_allclose(model.predict_proba(new)[:, 1], expected, atol=1e-8, rtol=0)


@both_solvers
@pytest.mark.parametrize("noise", [0, 0.3])
def test_the_mode_is_found_where_most_rows_are_certain_and_some_repeat(noise, solver, device, random):
    X, y = wavy_classes(random, 300, noise=noise)
    X, y = np.vstack([X, X[:20]]), np.concatenate([y, y[:20]])
    kernel = ConstantKernel(1e4) * RBF(2)
    model = GaussianProcessClassifier(kernel, optimizer=None, solver=solver, device=device).fit(X, y)
    mode, likelihood = laplace(kernel(X), y)
    assert np.abs(mode).max() > 40
    assert_allclose(model.latent_mean_and_variance(X)[0], mode, atol=1e-3)
    allowed = 1e-3 + 4 * model.log_marginal_likelihood_error_
    assert model.log_marginal_likelihood_value_ == pytest.approx(likelihood, abs=allowed)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gradient_of_the_likelihood_matches_finite_differences(kernel, device, random):
    X, y = wavy_classes(random, 300)  # More than one strip.
    model = GaussianProcessClassifier(kernel, optimizer=None, device=device).fit(X, y)
    theta, step = kernel.theta + 0.3, 1e-3

    def likelihood(logs):
        return laplace(kernel.clone_with_theta(logs)(X), y)[1]

    differences = [
        (likelihood(theta + move) - likelihood(theta - move)) / (2 * step) for move in step * np.eye(len(theta))
    ]
    value, gradient = model.log_marginal_likelihood(theta, eval_gradient=True)
    assert value == pytest.approx(likelihood(theta), abs=1e-6)
    assert_allclose(gradient, differences, rtol=1e-4, atol=1e-4)


def test_the_gradient_by_conjugate_gradients_estimates_choleskys(device, random):
    X, y = wavy_classes(random, 1500)
    direct, iterative = (
        GaussianProcessClassifier(KERNELS[0], optimizer=None, solver=solver, device=device)
        .fit(X, y)
        .log_marginal_likelihood(np.log([30, 0.7, 1, 1]), eval_gradient=True)[1]
        for solver in ("cholesky", "cg")
    )
    assert np.linalg.norm(iterative - direct) < 0.05 * np.linalg.norm(direct)


def test_a_linear_kernel_on_large_features_is_logistic_regression(device, random):
    X, y = wavy_classes(random, 300)
    X = X * [1, 100, 1000] + [0, 0, 3000]
    model = GaussianProcessClassifier(Linear(), device=device).fit(X, y)
    expected = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.latent_mean_and_variance(X)[0], expected.decision_function(X), atol=1e-4)


def test_theta_may_be_shared_or_given_for_each_class(device, random):
    X, y = wavy_classes(random, 90, classes=3)
    kernel = ConstantKernel(2) * RBF(1.5)
    ours, theirs = GaussianProcessClassifier(kernel, device=device).fit(X, y), Theirs(kernel).fit(X, y)
    for theta in (random.normal(size=2), random.normal(size=6)):
        value, gradient = ours.log_marginal_likelihood(theta, eval_gradient=True)
        assert value == pytest.approx(theirs.log_marginal_likelihood(theta), abs=1e-3)
        assert_allclose(gradient, optimize.approx_fprime(theta, ours.log_marginal_likelihood, 1e-4), atol=2e-3)
    with pytest.raises(ValueError, match="theta has 3 values, but the model has 2 or 6"):
        ours.log_marginal_likelihood(np.zeros(3))


@both_solvers
def test_learning_reaches_scikit_learns_maximum(solver, device, random):
    X, y = wavy_classes(random, 400)
    kernel = ConstantKernel() * RBF([1, 1, 1], (0.1, 20))
    ours = GaussianProcessClassifier(kernel, solver=solver, device=device).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="upper bound"):  # The last feature does not matter.
        theirs = Theirs(kernel).fit(X, y)
    shortfall = theirs.log_marginal_likelihood_value_ - theirs.log_marginal_likelihood(ours.kernel_.theta)
    assert shortfall < (1e-3 if solver == "cholesky" else 0.5)
    if solver == "cholesky":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def test_it_runs_where_cholesky_does_not_fit(device, random):
    X, y = wavy_classes(random, 2000)
    settings = {"kernel": 4 * Gaussian(1.5), "optimizer": None, "device": device}
    small = GaussianProcessClassifier(**settings, max_memory=16e6).fit(X, y)
    direct = GaussianProcessClassifier(**settings, solver="cholesky").fit(X, y)
    assert small.solver_ == "cg"
    assert_allclose(small.predict_proba(X[:20]), direct.predict_proba(X[:20]), atol=1e-4)
    with pytest.raises(MemoryError, match="Cholesky"):
        small.set_params(solver="cholesky").fit(X, y)


@both_solvers
def test_results_repeat_and_survive_a_file_and_a_pickle(solver, device, random, tmp_path):
    X, y = wavy_classes(random, 120, classes=3)
    X = X.astype(np.float32)
    kernel = ConstantKernel(2) * RBF(1.5) + WhiteKernel(0.2, "fixed")
    model, again = (GaussianProcessClassifier(kernel, solver=solver, device=device).fit(X, y) for _ in range(2))
    mercer.save(model, tmp_path / "model")
    loaded = mercer.load(tmp_path / "model").set_params(device=device)
    assert model.predict_proba(X).dtype == np.float32
    for other in (again, loaded, pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))
        assert other.log_marginal_likelihood_value_ == model.log_marginal_likelihood_value_
    assert loaded.log_marginal_likelihood([0.5, 0.1]) == pytest.approx(model.log_marginal_likelihood([0.5, 0.1]))


def test_features_far_beyond_the_kernels_scale_warn(device, random):
    X, y = wavy_classes(random, 100)
    with pytest.warns(UserWarning, match="the same probabilities: scale the features with StandardScaler"):
        GaussianProcessClassifier(device=device).fit(1000 * X, y)


def test_too_few_steps_warn(device, random):
    X, y = wavy_classes(random, 100)
    with pytest.warns(ConvergenceWarning, match="in 2 steps.*raise max_iter_predict"):
        model = GaussianProcessClassifier(50 * Gaussian(), optimizer=None, max_iter_predict=2, device=device).fit(X, y)
    assert model.n_iter_ == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"multi_class": "ovr"}, "multi_class"),
        ({"max_iter_predict": 0}, "max_iter_predict"),
        ({"kernel": Tophat()}, "not positive definite"),
        ({"kernel": Gaussian([1, 2])}, "2 scales, but the points have 3 features"),
        ({"kernel": "rbf"}, "kernel"),
    ],
)
def test_bad_settings_are_named(settings, message, random):
    with pytest.raises(ValueError, match=message):
        GaussianProcessClassifier(**settings).fit(*wavy_classes(random, 30))
