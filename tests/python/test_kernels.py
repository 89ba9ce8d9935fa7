"""Kernels as objects: their algebra, their parameters, and their use in estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from problems import DECAYING_KERNELS, DOT_KERNELS
from sklearn.base import clone
from sklearn.gaussian_process import kernels as theirs

import mercer
from mercer import SVC, kernel_matrix
from mercer.kernels import Absdiff, Gaussian, Linear, Matern, Periodic, Scaled, Sentropic, Sum


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (Gaussian([0.5]), theirs.RBF(0.5)),
        *[(Matern(0.7, nu), theirs.Matern(0.7, nu=nu)) for nu in (0.5, 1.5, 2.5)],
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
        (Matern(nu=2), "nu"),
        (Periodic(period=0), "period"),
        (Gaussian([1, -1]), "scale"),
        (Gaussian([1, 2, 3]), "features"),
        (Gaussian([]), "scale must be a number, or a list"),
        (Gaussian([[1, 2]]), "scale must be a number, or a list"),
        (Absdiff([1, 2]), "scale must be a number"),
        (Sentropic(root="yes"), "root must be True or False"),
        (-1 * Gaussian(), "positive"),
        (Gaussian() * Linear(), "periodic"),
        (Sum(Gaussian(), "rbf"), "k2 must be an object from mercer.kernels"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel_matrix(np.ones((2, 2)), kernel=kernel)


def test_only_kernels_and_numbers_combine():
    with pytest.raises(TypeError):
        Gaussian() + 1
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
    ],
    ids=str,
)
def test_svc_takes_any_single_kernel(kernel, device, blobs, tmp_path):
    X, y = blobs(rows=120)
    X += 1 - X.min()
    gram = reference.kernel_matrix(kernel, X, X)
    expected = sklearn.svm.SVC(kernel="precomputed", tol=1e-7).fit(gram, y)
    model = SVC(kernel=kernel, tol=1e-7, device=device).fit(X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(gram), atol=1e-4)

    mercer.save(model, tmp_path / "model")
    for loaded in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert loaded.kernel == kernel
        assert_array_equal(loaded.predict(X), model.predict(X))
