"""Both preconditioners, and deviations to a tolerance, against scikit-learn's float64 Cholesky."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, ExpSineSquared, Matern, WhiteKernel

import mercer
from mercer import GaussianProcessRegressor, kernels

Theirs = gaussian_process.GaussianProcessRegressor
ROWS = 2000


@pytest.fixture(params=["nystrom", "vecchia", "both"])
def preconditioner(request, monkeypatch):
    monkeypatch.setenv("MERCER_PRECONDITIONER", request.param)


@pytest.fixture(params=["vecchia", "both"])
def vecchia(request, monkeypatch):
    monkeypatch.setenv("MERCER_PRECONDITIONER", request.param)


@pytest.fixture(params=["uniform", "clustered", "repeated", "california"])
def places(request, random, data_file):
    """Points in about the unit square."""
    if request.param == "uniform":
        return random.random((ROWS, 2))
    if request.param == "clustered":
        cluster = random.integers(12, size=ROWS)
        return random.random((12, 2))[cluster] + np.geomspace(1e-4, 0.1, 12)[cluster, None] * random.normal(
            size=(ROWS, 2)
        )
    if request.param == "repeated":
        return random.random((300, 2))[np.minimum(random.zipf(1.2, ROWS), random.integers(300, size=ROWS))]
    coordinates = mercer.read_table(data_file("tables/california_housing.csv.gz")).X[:, 6:8].astype(float)
    return (random.permutation(coordinates)[:ROWS] - coordinates.min(axis=0)) / 10


def field(random, X):
    return np.sin(20 * X[:, 0]) * np.cos(15 * X[:, -1]) + 0.1 * random.normal(size=len(X))


def near_and_between(random, X, count):
    near = X[random.integers(len(X), size=count // 2)] + 0.003 * random.normal(size=(count // 2, X.shape[1]))
    return np.vstack([near, random.uniform(-0.05, 1.05, (count // 2, X.shape[1]))])


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def steps(model):
    return model._model.iterations


def test_a_process_agrees_with_cholesky(places, preconditioner, device, random):
    y, X_new = field(random, places), near_and_between(random, places, 20)
    options = {"kernel": Matern(0.08), "alpha": random.uniform(0.01, 0.02, ROWS), "optimizer": None}
    ours = GaussianProcessRegressor(solver="cg", device=device, **options).fit(places, y)
    theirs = Theirs(**options).fit(places, y)
    (mean, deviation), expected = ours.predict(X_new, return_std=True), theirs.predict(X_new, return_std=True)
    assert relative_error(mean, expected[0]) < 1e-3
    excess = (deviation / expected[1]) ** 2 - 1
    assert excess.min() > -1e-7
    assert excess.max() <= 10 * ours.tol


def test_ridge_and_kernel_solve_meet_their_residuals(places, preconditioner, device, random):
    Y, weights = np.column_stack([field(random, places), places[:, 0]]), random.uniform(0.5, 2, ROWS)
    K, options = RBF(0.03)(places), {"kernel": kernels.Gaussian(0.03), "solver": "cg", "tol": 1e-7, "device": device}
    x = mercer.kernel_solve(places, Y, ridge=0.05, **options)
    assert relative_error(K @ x + 0.05 * x, Y) < 1e-7
    assert_array_equal(mercer.kernel_solve(places, Y, ridge=0.05, **options), x)
    x = mercer.KernelRidge(0.05, **options).fit(places, Y, weights).dual_coef_
    assert relative_error(K @ x + 0.05 / weights[:, None] * x, Y) < 1e-7


@pytest.mark.parametrize("rows", [1, 2, 17])
def test_vecchia_is_exact_where_every_earlier_point_is_a_neighbour(rows, vecchia, device, random):
    X = random.random((rows, 1))
    kernel = ConstantKernel(2) * Matern(0.3) * ExpSineSquared(1, 0.7) + DotProduct(0.5) * RBF(2) + ConstantKernel(0.1)
    options, y = {"kernel": kernel, "alpha": random.uniform(0.1, 0.2, rows), "optimizer": None}, field(random, X)
    ours = GaussianProcessRegressor(solver="cg", device=device, **options).fit(X, y)
    assert steps(ours) == 1
    expected = Theirs(**options).fit(X, y).log_marginal_likelihood_value_
    assert ours.log_marginal_likelihood_value_ == pytest.approx(expected, abs=1e-3)


def test_vecchia_estimates_the_likelihood_and_its_gradient(vecchia, device, random):
    X = random.random((1000, 2))
    options, y = {"kernel": ConstantKernel(3) * Matern(0.05) + WhiteKernel(0.03), "optimizer": None}, field(random, X)
    ours, theirs = (
        GaussianProcessRegressor(solver="cg", device=device, **options).fit(X, y),
        Theirs(**options).fit(X, y),
    )
    miss = abs(ours.log_marginal_likelihood_value_ - theirs.log_marginal_likelihood_value_)
    assert miss < min(0.002 * len(X), 4 * ours.log_marginal_likelihood_error_)
    gradients = [model.log_marginal_likelihood(ours.kernel_.theta, True)[1] for model in (ours, theirs)]
    assert relative_error(*gradients) < 0.1


@pytest.mark.parametrize(
    ("kernel", "dims", "better"),
    [
        (kernels.Matern(0.03), 2, "vecchia"),
        (kernels.Matern([0.03, 1e3, 0.03]), 3, "vecchia"),
        (kernels.Gaussian(0.5), 3, "nystrom"),
    ],
)
def test_the_preconditioner_suits_the_kernel(kernel, dims, better, device, random, monkeypatch):
    X = random.random((6000, dims))
    y, taken = field(random, X), {}
    for name in ("", "nystrom", "vecchia"):
        monkeypatch.setenv("MERCER_PRECONDITIONER", name)
        model = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, solver="cg", device=device)
        taken[name] = steps(model.fit(X, y))
    assert taken[""] == taken[better] <= 10
    assert taken["nystrom"] != taken["vecchia"]


@pytest.mark.parametrize(
    ("kernel", "dims", "rows", "noise"),
    [(kernels.Matern(0.9), 8, 8000, 0.01), (kernels.Gaussian(0.3), 5, 16_000, 0.02)],
)
def test_a_wide_kernel_in_several_dimensions_keeps_the_low_rank_preconditioner(
    kernel, dims, rows, noise, device, random, monkeypatch
):
    """Neighbours seem to suffice here, but Vecchia's takes several times the steps, and more with more rows."""
    X = random.random((rows, dims))
    y = np.sin(3 * X.sum(axis=1)) + 0.1 * random.normal(size=rows)
    model = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None, solver="cg", device=device)
    by_default = steps(model.fit(X, y))
    monkeypatch.setenv("MERCER_PRECONDITIONER", "nystrom")
    assert by_default == steps(model.fit(X, y))


def test_a_low_rank_part_saves_vecchia_steps_where_some_features_are_smooth(device, random, monkeypatch):
    X = random.normal(size=(3000, 6))
    kernel, taken = kernels.Gaussian(2.5) + 0.2 * kernels.Gaussian([0.1, 0.1, 1e3, 1e3, 1e3, 1e3]), {}
    for name in ("vecchia", "both"):
        monkeypatch.setenv("MERCER_PRECONDITIONER", name)
        model = GaussianProcessRegressor(kernel, alpha=0.05, optimizer=None, solver="cg", device=device)
        taken[name] = steps(model.fit(X, X[:, 2] + field(random, X)))
    assert taken["both"] < 0.7 * taken["vecchia"]


def test_learning_by_way_of_blocks_reaches_the_truths_likelihood(random, capfd):
    X, truth = random.random((4000, 2)), ConstantKernel(2) * Matern(0.03) + WhiteKernel(0.05)
    y = np.linalg.cholesky(truth(X)) @ random.normal(size=len(X))
    start = ConstantKernel() * Matern(0.3) + WhiteKernel(0.5)
    learnt = GaussianProcessRegressor(start, solver="cg", device="cpu", n_jobs=1, verbose=1).fit(X, y).kernel_
    assert "learning on blocks of 505 rows" in capfd.readouterr().err
    reached, wanted = (Theirs(one, optimizer=None).fit(X, y).log_marginal_likelihood() for one in (learnt, truth))
    assert reached > wanted - 1


def test_an_unknown_preconditioner_is_refused(monkeypatch):
    monkeypatch.setenv("MERCER_PRECONDITIONER", "jacobi")
    with pytest.raises(ValueError, match="MERCER_PRECONDITIONER must be nystrom, vecchia or both, not 'jacobi'"):
        mercer.kernel_solve(np.eye(3), np.ones(3), ridge=1, solver="cg")


@pytest.mark.parametrize(("std_tol", "include_noise"), [(0.01, False), (0.01, True), (1e-3, False)])
def test_every_spatial_deviation_is_within_its_tolerance(places, std_tol, include_noise, device, random):
    y, X_new = field(random, places), near_and_between(random, places, 1000)
    options = {"kernel": Matern(0.05) + WhiteKernel(0.01), "optimizer": None}
    ours = GaussianProcessRegressor(solver="cg", device=device, **options).fit(places, y)
    variances = Theirs(**options).fit(places, y).predict(X_new, return_std=True)[1] ** 2
    found = ours.predict(X_new, return_std=True, std_tol=std_tol, include_noise=include_noise)[1]
    assert_allclose(found, np.sqrt(variances - (0 if include_noise else 0.01)), rtol=std_tol)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("rows", [5, 2000])
def test_smooth_deviations_in_many_features_are_within_their_tolerance(solver, rows, device, random):
    X, X_new = random.normal(size=(ROWS, 8)), random.normal(size=(rows, 8))
    Y = np.column_stack([np.sin(X[:, 0]), 10 * X[:, 1]])
    options = {"kernel": RBF(12), "alpha": random.uniform(0.02, 0.06, ROWS), "optimizer": None, "normalize_y": True}
    ours = GaussianProcessRegressor(solver=solver, device=device, **options).fit(X, Y)
    found = ours.predict(X_new, return_std=True, std_tol=0.01)[1]
    assert_allclose(found, Theirs(**options).fit(X, Y).predict(X_new, return_std=True)[1], rtol=0.01)
    assert_array_equal(ours.predict(X_new, return_std=True, std_tol=0.01)[1], found)


@pytest.mark.parametrize("std_tol", [0, 1, -0.1, np.nan, "tight"])
def test_a_bad_tolerance_is_refused(std_tol):
    with pytest.raises(ValueError, match="std_tol must be"):
        GaussianProcessRegressor().predict([[0.0]], return_std=True, std_tol=std_tol)


def test_a_tolerance_needs_deviations():
    with pytest.raises(ValueError, match="only with return_std"):
        GaussianProcessRegressor().predict([[0.0]], return_cov=True, std_tol=0.01)
