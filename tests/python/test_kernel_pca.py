"""KernelPCA, against scikit-learn's dense solver in float64."""

import pickle

import numpy as np
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer, StandardScaler

import mercer
from mercer import KernelPCA
from mercer.kernels import Gaussian, Laplacian

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def cloud(rows, features, seed=0):
    """Its axes differ in length, so that no two eigenvalues are close."""
    return 0.3 + np.random.default_rng(seed).normal(size=(rows, features)) * 0.85 ** np.arange(features)


def reference(X, count, **parameters):
    return sklearn.decomposition.KernelPCA(count, eigen_solver="dense", **parameters).fit(X.astype(float))


def assert_same_columns(found, expected, tol):
    """Up to sign."""
    signs = np.sign(np.sum(found * expected, axis=0))
    errors = np.linalg.norm(found * signs - expected, axis=0) / np.linalg.norm(expected, axis=0)
    assert np.all(errors <= tol), errors


def residuals(model, K):
    values, vectors = model._model.eigenvalues, model._model.eigenvectors
    return np.linalg.norm(KernelCenterer().fit_transform(K) @ vectors - vectors * values, axis=0) / values


@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-5), (np.float32, 1e-3)])
@pytest.mark.parametrize(("rows", "features"), [(100, 12), (700, 12)])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid", "cosine"])
def test_it_equals_scikit_learns(kernel, rows, features, dtype, tol, device):
    X, new = cloud(rows, features).astype(dtype), cloud(40, features, 1).astype(dtype)
    model, expected = KernelPCA(8, kernel=kernel, device=device), reference(X, 8, kernel=kernel)
    components = model.fit_transform(X)
    assert (model.n_iter_ > 1) == (rows > 100)
    assert components.dtype == model.transform(new).dtype == model.eigenvectors_.dtype == dtype
    assert model.gamma_ == expected.gamma_
    assert_array_equal(model.X_fit_, X)
    assert_allclose(model.eigenvalues_, expected.eigenvalues_, rtol=tol / 100)
    assert_allclose(model.eigenvectors_, expected.eigenvectors_, atol=tol)
    assert_same_columns(components, expected.transform(X.astype(float)), tol)
    assert_same_columns(model.transform(new), expected.transform(new.astype(float)), tol)


@pytest.mark.parametrize("solver", ["auto", "dense"])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-6), (np.float32, 1e-4)])
@pytest.mark.parametrize("is_composite", [False, True])
def test_many_features_in_several_blocks(is_composite, dtype, tol, solver, device):
    X = cloud(2400, 130).astype(dtype)
    kernel, K = Gaussian(2), rbf_kernel(X.astype(float), gamma=1 / 8)
    if is_composite:
        kernel, K = 2 * kernel + Laplacian(9) * kernel, K * (2 + laplacian_kernel(X.astype(float), gamma=1 / 9))
    model = KernelPCA(20, kernel=kernel, eigen_solver=solver, device=device).fit(X)
    assert model.residual_ <= tol
    assert residuals(model, K).max() <= 1.5 * tol
    assert_allclose(model.transform(X[-5:]), model.X_transformed_fit_[-5:], atol=10 * tol)


@pytest.mark.parametrize("tol", [1e-2, 1e-10])
def test_the_residual_is_true(tol, device):
    X = cloud(900, 6)
    model = KernelPCA(12, kernel="rbf", gamma=8, tol=tol, device=device).fit(X)
    assert residuals(model, rbf_kernel(X, gamma=8)).max() == pytest.approx(model.residual_, rel=0.01)
    assert model.residual_ <= tol
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(12), atol=1e-12)
    assert_allclose(model.eigenvalues_, reference(X, 12, kernel="rbf", gamma=8).eigenvalues_, rtol=tol)


@pytest.mark.parametrize(("gamma", "offset"), [(1e-4, 0), (0.02, 0), (0.5, 1e4)])
def test_float32_rows_give_small_components_rightly(gamma, offset, device):
    X = (offset + cloud(800, 3)).astype(np.float32)
    expected = reference(X.astype(float) - offset, 9, kernel="rbf", gamma=gamma)
    model = KernelPCA(9, kernel="rbf", gamma=gamma, device=device).fit(X)
    assert_same_columns(model.transform(X), expected.transform(X.astype(float) - offset), 1e-3)


def test_every_copy_of_a_repeated_eigenvalue_is_found(device):
    """Twelve far clusters of 60 equal rows."""
    X = np.repeat(100 * np.eye(12), 60, axis=0)
    model = KernelPCA(14, kernel="rbf", device=device).fit(X)
    assert_allclose(model.eigenvalues_, [60] * 11 + [0] * 3)
    assert_array_equal(model.transform(X)[:, 11:], 0)
    assert model.set_params(remove_zero_eig=True).fit_transform(X).shape == (720, 11)
    assert_allclose(model.fit(100 * np.arange(500.0)[:, None]).eigenvalues_, np.ones(14))


@pytest.mark.parametrize("rows", [1, 30, 500])
def test_equal_rows_have_no_component(rows, device, tmp_path):
    X = np.full((rows, 3), 0.7)
    model = KernelPCA(2, kernel="rbf", remove_zero_eig=True, device=device).fit(X)
    mercer.save(model, tmp_path / "model")
    assert mercer.load(tmp_path / "model").transform(X).shape == model.transform(X).shape == (rows, 0)


@pytest.mark.parametrize("rows", [60, 600])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-5), (np.float32, 1e-3)])
def test_a_precomputed_kernel(rows, dtype, tol, device, tmp_path):
    X, new = cloud(rows, 5), cloud(20, 5, 1)
    model = KernelPCA(6, kernel="precomputed", device=device).fit(rbf_kernel(X).astype(dtype))
    mercer.save(model, tmp_path / "model")
    for copy in (model, mercer.load(tmp_path / "model")):
        found = copy.transform(rbf_kernel(new, X).astype(dtype))
        assert found.dtype == dtype
        assert_same_columns(found, reference(X, 6, kernel="rbf").transform(new), tol)


def minimum(a, b, power):
    return np.minimum(np.abs(a), np.abs(b)).sum() ** power


@pytest.mark.parametrize(
    "parameters", [{"kernel": "rbf"}, {"kernel": "cosine"}, {"kernel": minimum, "kernel_params": {"power": 2}}]
)
def test_the_inverse_equals_scikit_learns(parameters, device):
    X, new = cloud(90, 5), cloud(20, 5, 1)
    parameters |= {"alpha": 0.1, "fit_inverse_transform": True}
    model, expected = KernelPCA(3, **parameters, device=device).fit(X), reference(X, 3, **parameters)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-7)
    assert_allclose(model.X_transformed_fit_, expected.X_transformed_fit_, atol=1e-9)
    assert_allclose(
        model.inverse_transform(model.transform(new)), expected.inverse_transform(expected.transform(new)), atol=1e-7
    )


def test_a_saved_pipeline_answers_in_raw_units(device, tmp_path):
    X = cloud(80, 4) * [1, 10, 100, 1000] + 50
    model = KernelPCA(3, kernel="rbf", gamma="scale", fit_inverse_transform=True, device=device)
    pipeline = make_pipeline(StandardScaler(), model).fit(X)
    mercer.save(pipeline, tmp_path / "model")
    loaded, components = mercer.load(tmp_path / "model"), pipeline.transform(X)
    assert loaded.gamma_ == pytest.approx(1 / 4)
    assert_allclose(loaded.X_fit_, X)
    assert_allclose(loaded.transform(X), components, atol=1e-9)
    assert_allclose(loaded.inverse_transform(components), pipeline.inverse_transform(components), rtol=1e-8)


def test_a_few_components_need_no_room_for_the_matrix(device):
    X = cloud(2500, 4)
    model = KernelPCA(3, kernel="rbf", max_memory=8e6, device=device).fit(X)
    assert residuals(model, rbf_kernel(X)).max() <= 1e-6
    with pytest.raises(MemoryError, match="the dense solver, unlike the default one, needs"):
        model.set_params(eigen_solver="dense").fit(X)
    with pytest.raises(MemoryError, match="finding 2500 components of 2500 rows, unlike a few, needs about 150"):
        model.set_params(n_components=None).fit(X)


@pytest.mark.parametrize("rows", [40, 400])
def test_the_largest_eigenvalues_are_taken_and_a_negative_one_is_refused(rows, device, random):
    axes = np.linalg.qr(np.column_stack([np.ones(rows), random.normal(size=(rows, rows - 1))]))[0][:, 1:]
    K = axes * np.r_[3, 2, -np.linspace(1, 9, rows - 3)] @ axes.T
    assert_allclose(KernelPCA(2, kernel="precomputed", device=device).fit(K).eigenvalues_, [3, 2])
    with pytest.raises(ValueError, match=r"not positive semidefinite: eigenvalue [34] of its centred matrix is -1,"):
        KernelPCA(4, kernel="precomputed", device=device).fit(K)


def test_it_says_what_is_wrong(device, tmp_path):
    X = cloud(400, 4)
    for parameters, rows, message in [
        ({"n_components": 0}, X, "n_components must be an integer of at least 1"),
        ({"eigen_solver": "lobpcg"}, X, "eigen_solver must be one of"),
        ({"kernel": "precomputed"}, X, "must be a square matrix, not 400 × 4"),
        ({"kernel": "precomputed", "fit_inverse_transform": True}, X @ X.T, "which a precomputed kernel lacks"),
        ({"kernel": "precomputed"}, np.diag([1, np.nan]), "X contains NaN.*index 1"),
        ({"kernel": "poly", "degree": 300, "n_components": 2}, 100 * X, "overflow"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelPCA(**parameters, device=device).fit(rows)
    with pytest.warns(ConvergenceWarning, match=r"after 2 products .* a residual of \d"):
        KernelPCA(5, kernel="rbf", gamma=20, max_iter=2, device=device).fit(X)
    with pytest.raises(ValueError, match="X has 4 columns, but the model has 2 components"):
        KernelPCA(2, fit_inverse_transform=True, device=device).fit(X).inverse_transform(X)
    with pytest.raises(ValueError, match="a callable kernel cannot be saved"):
        mercer.save(KernelPCA(kernel=np.dot).fit(X[:5]), tmp_path / "model")
