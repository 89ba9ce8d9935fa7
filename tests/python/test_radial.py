"""Radial: a user's own function of r."""

import copy
import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_sum_is_accurate
from sklearn.base import clone

import mercer
from mercer.kernels import Gaussian, Matern, Radial

POSITIVE = {
    "cauchy": lambda r: 1 / (1 + r**2),
    "stable": lambda r: 5 * np.exp(-(r**0.7)),
    "matern": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "multiquadric": lambda r: np.sqrt(1 + r**2),
    "cubic": lambda r: r**3,
    "constant": lambda r: np.full_like(r, 2),
}
OTHERS = {
    "wendland": lambda r: np.maximum(1 - r, 0) ** 4 * (4 * r + 1),
    "spherical": lambda r: np.where(r < 1, 1 - 1.5 * r + 0.5 * r**3, 0),
    "ricker": lambda r: (1 - r**2) * np.exp(-(r**2) / 2),
    "damped": lambda r: np.cos(r) * np.exp(-r),
    "step": lambda r: r < 1,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", POSITIVE)
def test_a_positive_function_keeps_the_digits_of_every_value(name, dtype, device):
    r = np.append(0, np.geomspace(1e-9, 8, 5000)).astype(dtype)
    found = mercer.kernel_matrix(r[:1, None], r[:, None], kernel=Radial(POSITIVE[name]), device=device)[0]
    assert_allclose(found, POSITIVE[name](r.astype(float)), rtol=reference.EPSILON[found.dtype])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", POSITIVE | OTHERS)
def test_sums_keep_the_promise(name, dtype, device, random):
    kernel = Radial((POSITIVE | OTHERS)[name], [0.5, 1, 2])
    points, weights = random.normal(size=(1600, 3)).astype(dtype), random.normal(size=1600).astype(dtype)
    sums = mercer.kernel_sum(points, points, weights, kernel=kernel, device=device)
    assert_sum_is_accurate(sums[:50], kernel, points[:50], points, weights)


@pytest.mark.parametrize("name", ["multiquadric", "damped"])
def test_tol_does_not_cut_off_a_function_that_may_rise(name, device, random):
    kernel = Radial((POSITIVE | OTHERS)[name], 0.05)
    points, weights = random.normal(size=(6000, 1)), random.normal(size=6000)
    sums = mercer.kernel_sum(points, points, weights, kernel=kernel, tol=1e-3, device=device)
    assert_sum_is_accurate(sums[:50], kernel, points[:50], points, weights)


@pytest.mark.parametrize("name", ["cauchy", "stable", "wendland", "ricker"])
def test_gradients(name, device, random):
    kernel = Radial((POSITIVE | OTHERS)[name], 0.8)
    targets, sources = random.random((20, 3)), random.random((30, 3))
    expected = reference.finite_differences(kernel, targets, sources, 2.0**-12).sum(axis=1)
    assert_allclose(mercer.kernel_sum_gradient(targets, sources, kernel=kernel, device=device), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda r: r < 0.3, "near r = 0.3"),
        (lambda r: np.exp(-np.abs(r - 1.7)), "near r = 1.7"),
        (np.cos, "waves must die out"),
        (lambda r: np.exp(-r).astype(np.float32), "float64"),
        (lambda r: 1 / r, "is inf at r = 0"),
        (lambda r: np.sin(r) / r, "nan at r = 0"),
        (np.exp, "must be finite"),
        (np.zeros_like, "is 0 wherever"),
        (lambda r: 1.0, "a real number for each r"),
        (lambda r: 1j * r, "a real number for each r"),
        ("r**2", "function must be"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        mercer.kernel_matrix([[0.0]], kernel=Radial(function))


def test_a_negative_function_has_no_logarithm():
    with pytest.raises(ValueError, match=r"^radial\(scale=1\) can be negative"):
        mercer.kernel_logsumexp([[0.0]], [[1.0]], kernel=Radial(OTHERS["ricker"]))


def test_a_gaussian_process_learns_its_scale(device, random):
    X = random.normal(size=(150, 2))
    y = np.sin(2 * X[:, 0]) + 0.1 * random.normal(size=150)
    ours, built_in = (
        mercer.GaussianProcessRegressor(kernel, alpha=0.01, device=device).fit(X, y)
        for kernel in (1 * Radial(lambda r: 4 * POSITIVE["matern"](r), [1, 1]), 4 * Matern([1, 1], nu=2.5))
    )
    assert_allclose(ours.kernel_.kernel.scale[0], built_in.kernel_.kernel.scale[0], rtol=1e-3)
    assert_allclose(ours.predict(X, return_std=True), built_in.predict(X, return_std=True), atol=1e-4)


@pytest.mark.parametrize("kind", [mercer.SVR, mercer.KernelRidge, mercer.GaussianProcessRegressor])
def test_it_is_saved_as_data(kind, device, random, tmp_path):
    X, y = random.normal(size=(40, 2)), random.normal(size=40)
    model = kind(kernel=Radial(lambda r: 1 / (1 + r**2), 0.5) * Gaussian(3), device=device).fit(X, y)
    mercer.save(model, tmp_path / "model")
    assert b"lambda" not in pickle.dumps(model)
    for loaded in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        loaded.set_params(device=device)
        assert_array_equal(loaded.predict(X), model.predict(X))
        assert_array_equal(clone(loaded).fit(X, y).predict(X), model.predict(X))
        assert_allclose(loaded.kernel.k1.function([0, 1, 2]), [1, 0.5, 0.2], rtol=1e-12)


def test_copies_keep_the_function():
    kernel = Radial(POSITIVE["cauchy"], [1, 2])
    assert clone(kernel) == copy.deepcopy(kernel) == kernel
