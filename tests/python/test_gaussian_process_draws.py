"""Draws at more rows than a covariance matrix has room for, against scikit-learn's covariance."""

import numpy as np
import pytest
from sklearn import gaussian_process
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel

from mercer import GaussianProcessRegressor

ROWS, DRAWS = 600, 300
# The covariance of that many rows is allowed 64 bytes an entry.
TOO_LITTLE = 32 * ROWS**2


def assert_normal_with(draws, mean, covariance):
    """Along its eigenvectors the draws are independent, with the eigenvalues for variances."""
    variances, axes = np.linalg.eigh(covariance)
    along = axes.T @ (draws - mean[:, None])
    typical = np.median(np.diag(covariance))
    large = variances > typical
    standard = along[large] / np.sqrt(variances[large, None])
    assert abs(standard.mean()) < 4 / np.sqrt(standard.size)
    assert standard.var() == pytest.approx(1, abs=4 * np.sqrt(2 / standard.size) + 0.02)
    assert np.abs(np.cov(standard[-30:]) - np.eye(len(standard[-30:]))).max() < 6 / np.sqrt(DRAWS)
    small = np.mean(along[~large] ** 2)
    assert small == pytest.approx(variances[~large].mean(), rel=0.05, abs=0.005 * typical)


@pytest.mark.parametrize(
    ("kernel", "alpha", "preconditioner"),
    [
        (Matern(0.2), 0.01, "both"),
        (Matern(0.2), 1e-10, "vecchia"),
        (RBF(0.1), 0.1, "nystrom"),
        (RBF(0.1) + WhiteKernel(0.05), 0, "nystrom"),
    ],
)
def test_posterior_draws_need_no_covariance_matrix(kernel, alpha, preconditioner, device, random, monkeypatch):
    monkeypatch.setenv("MERCER_PRECONDITIONER", preconditioner)
    X, new = random.random((150, 2)), random.random((ROWS, 2))
    new[:5] = new[5]
    y = 5 + 3 * np.sin(6 * X[:, 0])
    settings = {"alpha": alpha, "optimizer": None, "normalize_y": True}
    model = GaussianProcessRegressor(kernel, **settings, device=device, max_memory=TOO_LITTLE).fit(X, y)
    with pytest.raises(MemoryError):
        model.predict(new, return_cov=True)
    draws = model.sample_y(new, DRAWS)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **settings).fit(X, y)
    assert_normal_with(draws, *theirs.predict(new, return_cov=True))
    assert (np.ptp(draws[:6], axis=0).max() < 1e-6) == (alpha > 0), "only noise tells repeated rows apart"


def test_prior_draws_need_none_either(device, random):
    kernel, new = 2 * Matern(0.2, nu=2.5), random.random((ROWS, 2))
    model = GaussianProcessRegressor(kernel, device=device, max_memory=TOO_LITTLE)
    assert_normal_with(model.sample_y(new, DRAWS), np.zeros(ROWS), kernel(new))
    np.testing.assert_array_equal(model.sample_y(new, 2, random_state=1), model.sample_y(new, 2, random_state=1))
