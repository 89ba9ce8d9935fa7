"""Kernels as objects: their algebra, their parameters, and their use in estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse
import sklearn.kernel_ridge
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import DECAYING_KERNELS, DOT_KERNELS
from sklearn.base import clone
from sklearn.gaussian_process import kernels as theirs

import mercer
from mercer import SVC, kernel_matrix
from mercer.kernels import (
    Absdiff,
    Chi2,
    Constant,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Periodic,
    RationalQuadratic,
    Scaled,
    Sentropic,
    Sum,
)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (Gaussian([0.5]), theirs.RBF(0.5)),
        *[(Matern(0.7, nu), theirs.Matern(0.7, nu=nu)) for nu in (0.5, 1, 1.5, 2.5, 6.1, np.inf)],
        *[(RationalQuadratic(0.7, alpha), theirs.RationalQuadratic(0.7, alpha)) for alpha in (0.01, 1, 8, 9, 1000)],
        ((Matern() * Linear() + 1) ** 2, (theirs.Matern() * theirs.DotProduct(0) + 1) ** 2),
        (Periodic(0.8, period=1.3), theirs.ExpSineSquared(0.8, 1.3)),
        (
            np.float64(2) * Gaussian(3) * Periodic() + Matern(),
            2 * theirs.RBF(3) * theirs.ExpSineSquared() + theirs.Matern(),
        ),
    ],
    ids=str,
)
def test_on_a_line_they_are_those_of_scikit_learn(kernel, expected, device, random):
    points = random.normal(size=(30, 1))
    assert_allclose(kernel_matrix(points, kernel=kernel, device=device), expected(points), rtol=1e-11)


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series])
def test_scales_come_in_any_sequence(container):
    assert_allclose(kernel_matrix([[0, 0]], [[1, 4]], kernel=Gaussian(container([1, 2]))), [[np.exp(-2.5)]])


@pytest.mark.parametrize("kernel", [*DECAYING_KERNELS, *DOT_KERNELS, 2 * Gaussian(np.array([1.0, 2.0]))], ids=str)
def test_they_pickle_and_clone(kernel):
    for copy in (pickle.loads(pickle.dumps(kernel)), clone(kernel), clone(SVC(kernel=kernel)).kernel):
        assert copy is not kernel
        assert copy == kernel
        assert copy != 2 * kernel


def test_equality_looks_at_every_parameter():
    assert Gaussian([1, 2]) == Gaussian(np.array([1.0, 2.0]))
    assert Gaussian([1, 2]) != Gaussian([1, 3])
    assert Gaussian() + Matern() != Gaussian() + Matern(nu=0.5)
    assert Gaussian() + Gaussian() != Gaussian() * Gaussian()


def test_inner_parameters_are_reached_by_path():
    model = SVC(kernel=2 * Gaussian() + Periodic())
    model.set_params(kernel__k1__factor=3, kernel__k1__kernel__scale=4, kernel__k2__nu=0.5, kernel__k2=Matern())
    assert model.kernel == Sum(Scaled(3, Gaussian(4)), Matern(nu=0.5))
    assert model.get_params()["kernel__k1__kernel__scale"] == 4
    with pytest.raises(ValueError, match=r"no parameter 'k2__period'.*'k2__nu'"):
        model.set_params(kernel__k2__period=1)


def test_a_kernel_used_twice_gives_two_parameters():
    part = Gaussian(1)
    assert (part + part).set_params(k1__scale=2) == Gaussian(2) + Gaussian(1)
    assert part == Gaussian(1)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Matern(nu=0), "nu"),
        (RationalQuadratic(alpha=-1), "alpha"),
        (Chi2(0), "gamma"),
        (Gaussian() + -1, "positive"),
        (Periodic(period=0), "period"),
        (Gaussian([1, -1]), "scale"),
        (Gaussian([1, 2, 3]), "features"),
        (Gaussian([]), "scale must be a number, or a list"),
        (Gaussian([[1, 2]]), "scale must be a number, or a list"),
        (Absdiff([1, 2]), "scale must be a number"),
        (Sentropic(root="yes"), "root must be True or False"),
        (-1 * Gaussian(), "positive"),
        (Gaussian() ** 0.5, "exponent"),
        (Sum(Gaussian(), "rbf"), "k2 must be an object from mercer.kernels"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel_matrix(np.ones((2, 2)), kernel=kernel)


def test_only_kernels_and_numbers_combine():
    assert 1.5 + Gaussian() == Sum(Constant(1.5), Gaussian())
    assert sum([Gaussian(), Matern()]) == Gaussian() + Matern()
    with pytest.raises(TypeError):
        Gaussian() + "1"
    with pytest.raises(TypeError):
        Gaussian() * None


@pytest.mark.parametrize(
    "kernel",
    [
        Gaussian([1, 2, 3, 2, 1]),
        Matern(2, nu=0.5),
        Periodic(2, period=9),
        Absdiff(1),
        Sentropic(2),
        Sentropic(2, root=True),
        Matern(2, nu=0.9),
        RationalQuadratic(2, alpha=20),
        Laplacian([5, 6, 7, 8, 9]),
        Chi2(0.5),
        0.01 * (Matern(3) * Linear()) + Laplacian(9) * Gaussian(4) + 1,
    ],
    ids=str,
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_svc_takes_any_kernel(kernel, form, device, blobs, tmp_path):
    X, y = blobs(rows=120)
    X += 1 - X.min()
    gram = reference.kernel_matrix(kernel, X, X)
    expected = sklearn.svm.SVC(kernel="precomputed", tol=1e-7).fit(gram, y)
    model = SVC(kernel=kernel, tol=1e-7, device=device).fit(form(X), y)
    assert_allclose(model.decision_function(form(X)), expected.decision_function(gram), atol=1e-4)

    mercer.save(model, tmp_path / "model")
    for loaded in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert loaded.kernel == kernel
        assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("gamma", [None, 0.3])
@pytest.mark.parametrize("name", ["laplacian", "chi2"])
def test_kernel_ridge_takes_scikit_learns_names(name, gamma, device, random):
    X, y = random.random((60, 4)).round(1), random.normal(size=60)
    expected = sklearn.kernel_ridge.KernelRidge(kernel=name, gamma=gamma or (1 if name == "chi2" else None)).fit(X, y)
    model = mercer.KernelRidge(kernel=name, gamma=gamma, device=device).fit(X, y)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-9)


def test_chi2_refuses_negative_entries(device):
    for a, b in [([[1.0]], [[-1.0]]), ([[-1.0]], [[1.0]])]:
        with pytest.raises(ValueError, match="negative entry"):
            kernel_matrix(a, b, kernel=Chi2(), device=device)


@pytest.mark.parametrize("nu", [0.01, 0.3, 1, 2, 4.7, 30])
def test_matern_of_any_nu_keeps_the_digits_of_every_value(nu, device):
    r = np.geomspace(1e-8, 1e6, 3000)[:, None]
    logs = mercer.kernel_logsumexp(r, [[0.0]], kernel=Matern(nu=nu), device=device)
    assert_allclose(logs, reference.log_kernel_matrix(Matern(nu=nu), r, [[0.0]])[:, 0], rtol=1e-13, atol=5e-13)


@pytest.mark.parametrize("nu", [1e6, 1e12])
def test_matern_tends_to_the_gaussian(nu, device):
    t = np.linspace(0, 4, 50) ** 2
    found = kernel_matrix([[0.0]], np.sqrt(t)[:, None], kernel=Matern(nu=nu), device=device)[0]
    assert_allclose(found, np.exp(-t / 2) * (1 + t * (t - 4) / (8 * nu)), rtol=1e3 / nu**2 + 1e-12)
