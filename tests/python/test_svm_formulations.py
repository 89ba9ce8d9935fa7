"""The five formulations against scikit-learn's, which are LIBSVM's."""

import pickle

import numpy as np
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels

import mercer
from mercer.kernels import Absdiff, Gaussian, Linear, Matern, Sentropic

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
KERNELS = {
    "linear": {},
    "poly": {"degree": 2, "gamma": 0.2, "coef0": 1},
    "rbf": {"gamma": 0.2},
    "sigmoid": {"gamma": 0.5, "coef0": -1},
}
# LIBSVM keeps kernel values in float32, which bounds how well any solver can agree with it.
CLOSE = 2e-3


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def problem(name, random):
    """Positive rows, as histograms are, and a noisy target of the formulation's kind."""
    X = random.gamma(2, 0.5, (220, 6))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] - X[:, 2] + 0.7 * random.normal(size=len(X))
    return X, (signal > 0.5).astype(int) if "SVC" in name else signal


def answers(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def objective(name, model, gram, y):
    (a,) = model.dual_coef_
    rows = model.support_
    linear = {"SVC": -np.abs(a).sum(), "SVR": 0.1 * np.abs(a).sum() - y[rows] @ a, "NuSVR": -y[rows] @ a}
    return a @ gram[np.ix_(rows, rows)] @ a / 2 + linear.get(name, 0)


def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = getattr(svm, name)().get_params() | ({"probability": "deprecated"} if "SVC" in name else {})
    resources = {"device": "auto", "n_jobs": None, "max_memory": None}
    chunks = {"solver": "exact", "chunk_size": 4096, "chunk_keep": 0.05}
    assert getattr(mercer, name)().get_params() == theirs | resources | chunks


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_objective_is_libsvms(name, kernel, problem, device):
    X, y = problem
    # nu-SVC's objective is divided by the square of its margin, so an error in that is of first order.
    parameters = {"kernel": kernel, **KERNELS[kernel]} | ({"nu": 0.7, "tol": 1e-6} if name == "NuSVC" else {})
    ours = getattr(mercer, name)(device=device, **parameters).fit(X, y)
    theirs = getattr(svm, name)(**parameters).fit(X, y)
    gram = pairwise_kernels(X, metric=kernel, **KERNELS[kernel])
    assert objective(name, ours, gram, y) == pytest.approx(objective(name, theirs, gram, y), rel=1e-4)
    assert ours.objective_ == pytest.approx([objective(name, ours, gram, y)], rel=1e-6)
    assert ours.device_.startswith(device)


@pytest.mark.filterwarnings("ignore:the model gives one")
def test_the_sigmoid_ends_with_a_finite_objective(name, problem, device):
    X, y = problem
    model = getattr(mercer, name)(kernel="sigmoid", device=device, **KERNELS["sigmoid"]).fit(X, y)
    assert model.fit_status_ == 0
    assert np.isfinite([*model.objective_, *answers(model, X)]).all()


def test_weighted_fits_have_scikit_learns_attributes(name, problem, device, random):
    X, y = problem
    weights = random.uniform(0.2, 3, len(y))
    ours = getattr(mercer, name)(tol=1e-7, device=device).fit(X, y, sample_weight=weights)
    theirs = getattr(svm, name)(tol=1e-7).fit(X, y, sample_weight=weights)
    for attribute in ["support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_"]:
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), err_msg=attribute)
    scale = np.abs(theirs.dual_coef_).max()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=10 * CLOSE * scale, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=CLOSE, strict=True)
    assert_allclose(answers(ours, X + 0.1), answers(theirs, X + 0.1), atol=CLOSE, strict=True)
    assert type(ours.n_iter_) is type(theirs.n_iter_)


@pytest.mark.parametrize(
    "kernel", [Absdiff(0.8), Sentropic(2), 2 * Gaussian(1.5) + Matern(0.7) + 0.1 * Linear()], ids=str
)
def test_kernel_objects_match_their_precomputed_values(name, kernel, problem, device):
    X, y = problem
    gram = reference.kernel_matrix(kernel, X, X[:150])
    expected = answers(getattr(svm, name)(kernel="precomputed", tol=1e-7).fit(gram[:150], y[:150]), gram)
    for given, rows in [(kernel, X), ("precomputed", gram), (lambda a, b: reference.kernel_matrix(kernel, a, b), X)]:
        model = getattr(mercer, name)(kernel=given, tol=1e-7, device=device).fit(rows[:150], y[:150])
        assert_allclose(answers(model, rows), expected, atol=CLOSE)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", Absdiff(1), Matern(2) + Linear()], ids=str)
def test_wide_sparse_rows_give_the_dense_model(name, kernel, problem, device):
    X, y = problem
    X[X < 0.7] = 0
    entries = scipy.sparse.coo_array(X)
    wide = scipy.sparse.csr_array((entries.data, (entries.row, 9001 * entries.col)), (len(X), 50_000))
    parameters = {"kernel": kernel, "gamma": 0.2, "coef0": 1, "degree": 2, "tol": 1e-8, "device": device}
    parameters |= {"nu": 0.7} if name == "NuSVC" else {}
    sparse, dense = (getattr(mercer, name)(**parameters).fit(rows, y) for rows in (wide, X))
    assert_allclose(answers(sparse, wide), answers(dense, X), atol=1e-5)
    assert_allclose(answers(sparse, wide[:3].toarray()), answers(dense, X[:3]), atol=1e-5)
    assert (sparse.support_vectors_ != wide[sparse.support_]).nnz == 0
    if kernel == "linear":
        assert_allclose(sparse.coef_[:, ::9001].toarray(), dense.coef_, atol=1e-5)


def test_unsorted_and_repeated_entries_are_summed_in_a_copy(device):
    X = scipy.sparse.csr_array(([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    model = mercer.SVC(kernel="linear", device=device).fit(X, [0, 1])
    assert_array_equal(model.support_vectors_.toarray(), [[2, 0, 4], [0, 4, 0]])
    assert_array_equal(X.indices, [2, 0, 2, 1])


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_files_and_pickles_keep_every_bit(name, form, problem, tmp_path):
    X, y = problem
    wide = scipy.sparse.hstack([scipy.sparse.csr_array((len(X), 2_000_000)), scipy.sparse.csr_array(X)], "csr")
    rows = {"dense": X.astype(np.float32), "sparse": wide, "precomputed": np.exp(X @ X.T / 20)}[form]
    model = getattr(mercer, name)(kernel="precomputed" if form == "precomputed" else Gaussian(2) + 0.5 * Matern())
    if is_classifier(model):
        model.set_params(probability=True, random_state=3)
    mercer.save(model.fit(rows, y), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 100_000
    for copy in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        assert_array_equal(answers(copy, rows), answers(model, rows))
        assert (copy.n_features_in_, copy.shape_fit_) == (rows.shape[1], rows.shape)
        if is_classifier(model):
            assert_array_equal(copy.predict_proba(rows), model.predict_proba(rows))


def test_a_callable_kernel_is_checked_and_not_saved(blobs, tmp_path):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"returned shape \(240, 5\).*\(240, 240\)"):
        mercer.SVC(kernel=lambda a, _: a).fit(X, y)
    with pytest.raises(ValueError, match="holds no code"):
        mercer.save(mercer.SVC(kernel=np.inner).fit(X, y), tmp_path / "model")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("estimator", [mercer.SVC, mercer.NuSVC])
def test_probabilities_couple_the_pairs_and_are_calibrated(estimator, classes, device, blobs):
    X, y = blobs(classes, rows=1200, features=2)
    parameters = {"nu": 0.8} if estimator is mercer.NuSVC else {}
    model = estimator(probability=True, random_state=0, decision_function_shape="ovo", device=device, **parameters)
    probabilities = model.fit(X[:600], y[:600]).predict_proba(X[600:])

    # Wu, Lin and Weng's second method: minimise Σ (r_ji p_i - r_ij p_j)² subject to Σ p = 1.
    scores = model.decision_function(X[600:]).reshape(600, -1) * (-1 if classes == 2 else 1)
    first, second = np.triu_indices(classes, 1)
    r = np.zeros((600, classes, classes))
    r[:, first, second] = 1 / (1 + np.exp(model.probA_ * scores + model.probB_))
    r[:, second, first] = 1 - r[:, first, second]
    system = np.eye(classes) * (r**2).sum(axis=1)[:, None] - r * r.transpose(0, 2, 1) + 1
    expected = np.linalg.solve(system, np.ones((600, classes, 1)))[..., 0]
    assert_allclose(probabilities, expected / expected.sum(axis=1, keepdims=True), atol=5e-3)

    means = np.array([X[y == label].mean(axis=0) for label in range(classes)])
    best = np.exp(-((X[600:, None] - means) ** 2).sum(axis=2) / 2)  # The blobs' own posterior.
    assert log_loss(y[600:], probabilities) < log_loss(y[600:], best / best.sum(axis=1, keepdims=True)) + 0.08


def test_the_seed_decides_the_calibration(device, blobs):
    X, y = blobs()
    slopes = [mercer.SVC(probability=True, random_state=seed, device=device).fit(X, y).probA_ for seed in (1, 1, 2)]
    assert_array_equal(slopes[0], slopes[1])
    assert (slopes[0] != slopes[2]).all()


@pytest.mark.parametrize(
    ("estimator", "scale", "fix"),
    [
        (mercer.SVR(), 1e6, "larger C"),
        (mercer.SVR(), 1e-3, "larger C"),
        (mercer.NuSVR(gamma=1e4, nu=1, C=10), 1, "smaller gamma"),
        (mercer.OneClassSVM(gamma=1e4), 1, "smaller gamma"),
    ],
    ids=str,
)
def test_a_collapse_to_a_constant_suggests_scaling(estimator, scale, fix, device, blobs):
    X, _ = blobs()
    with pytest.warns(UserWarning, match=f"one value.*StandardScaler.*{fix}"):
        estimator.set_params(device=device).fit(X, scale * X[:, 0])


@pytest.mark.parametrize(("scale", "gamma"), [(0, "scale"), (1, 0)])
def test_a_nu_svc_without_a_margin_warns(scale, gamma, device, random):
    X = random.normal(size=(100, 3))
    with pytest.warns(UserWarning, match="one class to nearly every input"):
        mercer.NuSVC(gamma=gamma, device=device).fit(scale * X, X[:, 0] > 0)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (mercer.NuSVC(nu=0.9), "infeasible"),
        (mercer.NuSVR(nu=0), "nu"),
        (mercer.OneClassSVM(nu=1.5), "nu"),
        (mercer.SVR(epsilon=-1), "epsilon"),
        (mercer.SVR(kernel="precomputed"), "square"),
        (mercer.SVR(shrinking="no"), "shrinking must"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(estimator, message, blobs):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y == 0)


def test_wide_sparse_rows_far_from_zero_are_refused():
    X = np.zeros((8, 600))
    X[:, 0] = 1.7e9 + np.arange(8)
    with pytest.raises(ValueError, match="30,000 length scales"):
        mercer.SVR(gamma=1).fit(scipy.sparse.csr_array(X), np.arange(8) % 2)
