"""Kernels outside Mercer's algebra, and the user's own optimizer, against scikit-learn."""

import pickle

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process, kernel_ridge
from sklearn.base import clone
from sklearn.gaussian_process.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    GenericKernelMixin,
    Hyperparameter,
    Kernel,
    Matern,
    PairwiseKernel,
    WhiteKernel,
)
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import GaussianProcessClassifier, GaussianProcessRegressor, KernelRidge
from mercer.kernels import Gaussian

pytestmark = pytest.mark.filterwarnings("ignore:.* ended at its bound", "ignore:The optimal value found")


class SharedItems(GenericKernelMixin, Kernel):
    """exp(-rate × the items that only one of two collections has)."""

    def __init__(self, rate=0.5):
        self.rate = rate

    @property
    def hyperparameter_rate(self):
        return Hyperparameter("rate", "numeric", (1e-3, 10))

    def __call__(self, X, Y=None, eval_gradient=False):
        exponents = -self.rate * np.array([[len(set(a) ^ set(b)) for b in (X if Y is None else Y)] for a in X])
        return (np.exp(exponents), (exponents * np.exp(exponents))[..., None]) if eval_gradient else np.exp(exponents)

    def diag(self, X):
        return np.ones(len(X))

    def is_stationary(self):
        return False


STORED = [
    1.0 * Matern(nu=0.5) ** 0.7 + WhiteKernel(0.1),
    PairwiseKernel(0.3, metric="laplacian") + WhiteKernel(0.1),
    1.0 * RBF([1, 2]) + DotProduct() * WhiteKernel(0.1),
    RBF() + WhiteKernel(0.1) + WhiteKernel(0.01, "fixed"),
    RBF() * ExpSineSquared(3, 20, "fixed", "fixed") + WhiteKernel(0.1),
]


@pytest.fixture
def data(random):
    X = random.normal(size=(40, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=40), random.normal(size=(7, 2))


def classes_of(y, count):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


@pytest.mark.parametrize("kernel", STORED, ids=str)
def test_regression_learns_what_scikit_learn_does(kernel, data):
    X, y, X_new = data
    Y = np.column_stack([y, 5 + 3 * y[::-1]])
    ours, theirs = (
        module.GaussianProcessRegressor(kernel, normalize_y=True).fit(X, Y) for module in (mercer, gaussian_process)
    )
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-3)
    assert_allclose(ours.log_marginal_likelihood_value_, theirs.log_marginal_likelihood_value_, rtol=1e-7)
    for wanted in ("return_std", "return_cov"):
        for found, expected in zip(*(model.predict(X_new, **{wanted: True}) for model in (ours, theirs)), strict=True):
            assert_allclose(found, expected, atol=1e-3)
    found, expected = (model.log_marginal_likelihood(kernel.theta, True) for model in (ours, theirs))
    assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-8)
    assert ours.residual_ < 1e-8


@pytest.mark.parametrize(("count", "multi_class"), [(2, "one_vs_rest"), (3, "one_vs_rest"), (4, "one_vs_one")])
def test_classification_learns_what_scikit_learn_does(count, multi_class, data, random):
    X, labels, X_new = data[0], classes_of(data[1], count), 2 * random.normal(size=(200, 2))
    kernel = gaussian_process.kernels.ConstantKernel(1, (0.1, 30)) * RBF(1, (0.3, 5)) ** 0.7
    ours, theirs = (
        module.GaussianProcessClassifier(kernel, multi_class=multi_class).fit(X, labels)
        for module in (mercer, gaussian_process)
    )
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-3)
    assert_allclose(ours.log_marginal_likelihood_value_, theirs.log_marginal_likelihood_value_, rtol=1e-6)
    assert_array_equal(ours.predict(X_new), theirs.predict(X_new))
    assert ours.score(X, labels) == theirs.score(X, labels)
    if multi_class == "one_vs_rest":
        assert_allclose(ours.predict_proba(X_new), theirs.predict_proba(X_new), atol=1e-3)
    if count == 2:
        found, expected = (model.log_marginal_likelihood(kernel.theta, True) for model in (ours, theirs))
        assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-6)
        assert_allclose(ours.latent_mean_and_variance(X_new), theirs.latent_mean_and_variance(X_new), atol=1e-3)
        assert_allclose(ours.base_estimator_.pi_, theirs.base_estimator_.pi_, atol=1e-3)


def test_strings_and_ragged_lists_are_inputs(random, tmp_path):
    words = ["".join(random.choice(list("abcdef"), size)) for size in random.integers(1, 6, 30)]
    y = np.array([("a" in word) + 0.5 * ("b" in word) for word in words]) + 0.1 * random.normal(size=30)
    kernel = SharedItems() + WhiteKernel(0.1)
    for name, target in (("GaussianProcessRegressor", y), ("GaussianProcessClassifier", y > 0.7)):
        theirs = getattr(gaussian_process, name)(kernel).fit(words, target)
        for X in (words, [list(word) for word in words]):
            ours = pickle.loads(pickle.dumps(getattr(mercer, name)(kernel).fit(X, target)))
            assert_allclose(ours.kernel_.theta[0], theirs.kernel_.theta[0], atol=1e-3)
            assert_allclose(ours.predict(["ab", "fed"]), theirs.predict(["ab", "fed"]), atol=1e-3)
        with pytest.raises(ValueError, match=r"cannot be saved.*SharedItems"):
            mercer.save(ours, tmp_path / "model")
    gram = SharedItems()(words)
    assert_allclose(KernelRidge(kernel=kernel).fit(words, y).dual_coef_, np.linalg.solve(gram + np.eye(30), y))


def gaussian(a, b):
    return rbf_kernel(a, b, gamma=0.5)


def test_a_callable_gives_the_process_of_the_same_kernel(data, device):
    X, y, X_new = data
    options = {"optimizer": None, "learn_noise": True, "normalize_y": True, "device": device}
    stored, fast = (GaussianProcessRegressor(kernel, **options) for kernel in (gaussian, Gaussian(fixed=("scale",))))
    assert_allclose(stored.predict(X_new, return_cov=True)[1], gaussian(X_new, X_new))
    for model in (stored, fast):
        model.fit(X[:30], y[:30]).update(X[30:], y[30:])
    assert_allclose(stored.noise_, fast.noise_, rtol=1e-3)
    for noisy in (True, False):
        found, expected = (model.predict(X_new, return_std=True, include_noise=noisy) for model in (stored, fast))
        assert_allclose(found, expected, atol=1e-3)
    found, expected = (model.log_marginal_likelihood([-1], True) for model in (stored, fast))
    assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-6)
    draws, (mean, covariance) = stored.sample_y(X_new, 20000), fast.predict(X_new, return_cov=True)
    assert_allclose(draws.mean(axis=1), mean, atol=0.03)
    assert_allclose(np.cov(draws), covariance, atol=0.05 * covariance.max())


def test_a_white_kernel_is_the_noise_on_a_stored_matrix_too(data):
    X, y, X_new = data
    model = GaussianProcessRegressor(RBF() ** 0.5 + WhiteKernel(0.2), optimizer=None).fit(X, y)
    noisy, clean = (model.predict(X_new, return_std=True, include_noise=flag)[1] for flag in (True, False))
    assert_allclose([model.noise_, *(noisy**2 - clean**2)], 0.2)


def test_a_precomputed_matrix_is_cross_validated_like_its_kernel(data):
    X, y, _ = data
    for model, target in (
        (GaussianProcessRegressor(Gaussian(), alpha=0.1, optimizer=None), y),
        (GaussianProcessClassifier(Gaussian(), optimizer=None), y > 0),
        (GaussianProcessClassifier(Gaussian(), optimizer=None, multi_class="one_vs_one"), classes_of(X[:, 0], 3)),
        (KernelRidge(kernel=Gaussian()), y),
    ):
        precomputed = clone(model).set_params(kernel="precomputed")
        assert_allclose(cross_val_score(precomputed, gaussian(X, X), target), cross_val_score(model, X, target))


@pytest.mark.gpu
def test_gpu_arrays_are_answered_on_the_gpu(data, torch):
    X, y, X_new = data[0], 1.0 * (data[1] > 0), data[2]
    for model in (
        GaussianProcessRegressor(gaussian, alpha=0.1),
        GaussianProcessClassifier(gaussian),
        KernelRidge(kernel=RBF() ** 0.5),
        KernelRidge(kernel="cosine"),
    ):
        expected = model.fit(X, y).predict(X_new)
        found = model.fit(torch.tensor(X).cuda(), torch.tensor(y).cuda()).predict(torch.tensor(X_new).cuda())
        assert found.is_cuda
        assert_allclose(found.cpu(), expected, atol=1e-8)


def by_scipy(objective, theta, bounds):
    result = scipy.optimize.minimize(objective, theta, method="L-BFGS-B", jac=True, bounds=bounds)
    return result.x, result.fun


def test_a_callable_optimizer_takes_scikit_learns_path(data, device, tmp_path):
    X, y, X_new = data
    kernel = gaussian_process.kernels.ConstantKernel(1, (0.1, 30)) * RBF([1, 1], (0.3, 5))
    for name, start, target in (
        ("GaussianProcessRegressor", kernel + WhiteKernel(), y),
        ("GaussianProcessClassifier", kernel, classes_of(y, 3)),
    ):
        options = {"optimizer": by_scipy, "n_restarts_optimizer": 1, "random_state": 0}
        ours = getattr(mercer, name)(start, device=device, **options).fit(X, target)
        theirs = getattr(gaussian_process, name)(start, **options).fit(X, target)
        assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-2)
        assert_allclose(ours.log_marginal_likelihood_value_, theirs.log_marginal_likelihood_value_, rtol=1e-5)
        mercer.save(ours, tmp_path / "model")
        assert_allclose(mercer.load(tmp_path / "model").predict(X_new), theirs.predict(X_new), atol=1e-3)


def test_a_callable_optimizer_learns_mercers_kernel_and_the_noise(data, device):
    X, y, _ = data
    called, own = (
        GaussianProcessRegressor(optimizer=optimizer, learn_noise=True, device=device).fit(X, y)
        for optimizer in (by_scipy, "fmin_l_bfgs_b")
    )
    assert_allclose([*called.kernel_.theta, called.noise_], [*own.kernel_.theta, own.noise_], atol=1e-2)
    assert_allclose(own.kernel_.theta, np.log([own.kernel_.factor, own.kernel_.kernel.scale]))


def overlap(a, b, weight):
    return weight * np.minimum(a, b).sum()


@pytest.mark.parametrize(
    ("options", "is_saved"),
    [
        ({"kernel": "cosine"}, False),
        ({"kernel": "laplacian"}, True),
        ({"kernel": "chi2", "gamma": 0.5}, True),
        ({"kernel": "polynomial", "degree": 2.5}, False),
        ({"kernel": "rbf", "degree": 2.5}, True),
        ({"kernel": overlap, "kernel_params": {"weight": 2}}, False),
        ({"kernel": 2 * Matern([1, 2, 3]) + DotProduct() ** 2 + WhiteKernel()}, True),
        ({"kernel": RBF() ** 0.5 + WhiteKernel()}, False),
    ],
)
def test_kernel_ridge_takes_every_kernel(options, is_saved, device, random, tmp_path):
    X, X_new, Y = random.uniform(size=(30, 3)), random.uniform(size=(5, 3)), random.normal(size=(30, 2))
    alpha, weights = np.array([0.1, 2]), random.integers(0, 3, size=30)
    ours = KernelRidge(alpha, device=device, **options).fit(X, Y, weights)
    theirs = kernel_ridge.KernelRidge(alpha, **options).fit(X, Y, weights)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(X_new), theirs.predict(X_new), atol=1e-8)
    if is_saved:
        mercer.save(ours, tmp_path / "model")
        assert_allclose(mercer.load(tmp_path / "model").predict(X_new), theirs.predict(X_new), atol=1e-8)
    else:
        with pytest.raises(ValueError, match="pickle the model"):
            mercer.save(ours, tmp_path / "model")


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "sigmoid", "gamma": 2, "coef0": -1, "alpha": 0.1},
        {"kernel": "additive_chi2"},
        {"kernel": ExpSineSquared()},
        {"kernel": "linear", "alpha": 0},
    ],
)
def test_kernel_ridge_solves_an_indefinite_or_singular_system_by_least_squares(options, device, random):
    X, X_new, y = random.uniform(size=(50, 3)), random.uniform(size=(5, 3)), random.normal(size=50)
    weights = random.uniform(0.5, 3, size=50)
    with pytest.warns(UserWarning, match="least-squares"):
        ours = KernelRidge(device=device, **options).fit(X, y, weights)
    if options["kernel"] == "linear":
        expected = X_new @ np.linalg.lstsq(np.sqrt(weights)[:, None] * X, np.sqrt(weights) * y, rcond=None)[0]
    else:
        expected = kernel_ridge.KernelRidge(**options).fit(X, y, weights).predict(X_new)
    assert_allclose(ours.predict(X_new), expected, atol=1e-7)


@pytest.mark.parametrize("estimator", [GaussianProcessRegressor, GaussianProcessClassifier, KernelRidge])
def test_refusals_name_their_cause(estimator, data):
    X, y = data[0], data[1] > 0
    for options, rows, message in [
        ({"kernel": "precomputed"}, X, "must be square"),
        ({"kernel": "precomputed"}, np.tri(40), "not symmetric"),
        ({"kernel": RBF() ** 0.5}, X * [1, np.nan], "X contains NaN"),
        ({"kernel": RBF() ** 0.5, "solver": "cg"}, X, 'not "cg"'),
        ({"kernel": RBF() ** 0.5, "tol": -1}, X, "tol must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator(**options).fit(rows, y)
    with pytest.raises(MemoryError, match="for 40 rows"):
        estimator(kernel=RBF() ** 0.5, max_memory=1e4).fit(X, y)


def test_what_a_stored_matrix_cannot_give_is_said(data, tmp_path):
    X, y, _ = data
    model = GaussianProcessRegressor("precomputed", alpha=0.1).fit(gaussian(X, X), y)
    with pytest.raises(ValueError, match="no values among new rows"):
        model.predict(gaussian(X, X), return_std=True)
    with pytest.raises(ValueError, match="predict_gradient needs"):
        model.predict_gradient(gaussian(X, X))
    with pytest.raises(ValueError, match="checkpoint"):
        model.fit(gaussian(X, X), y, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(ValueError, match=r"returned shape \(2, 2\)"):
        GaussianProcessRegressor(lambda a, b: np.eye(2)).fit(X, y)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        GaussianProcessRegressor(ExpSineSquared(), optimizer=None).fit(X, y)


@parametrize_with_checks(
    [
        GaussianProcessRegressor(RBF() ** 0.5, alpha=1e-6, optimizer=None),
        GaussianProcessClassifier(RBF() ** 0.5, optimizer=None),
        KernelRidge(kernel=RBF() ** 0.5),
    ]
)
def test_estimator_checks(estimator, check):
    check(clone(estimator))
