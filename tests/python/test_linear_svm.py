"""LinearSVC and LinearSVR, against LIBLINEAR run to convergence and against SciPy's solvers."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

FORMS = {
    "squared hinge": mercer.LinearSVC(),
    "hinge": mercer.LinearSVC(loss="hinge"),
    "l1": mercer.LinearSVC("l1"),
    "tube": mercer.LinearSVR(epsilon=0.2),
    "squared tube": mercer.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
}


@pytest.fixture(params=FORMS)
def model(request, device):
    return clone(FORMS[request.param]).set_params(device=device)


def problem(model, rows=400, features=12, classes=3, density=1):
    random = np.random.default_rng(0)
    if density == 1:
        X = random.normal(size=(rows, features))
    else:
        X = scipy.sparse.random(rows, features, density, "csr", random_state=0)
    scores = X @ random.normal(size=(features, classes)) + 0.5 * random.normal(size=(rows, classes))
    return X, scores.argmax(axis=1) if is_classifier(model) else scores[:, 0] + 1


def objectives(model, X, y, weights=1):
    """LIBLINEAR's, of each row of `coef_`. `weights` broadcasts against rows × those."""
    coef = np.atleast_2d(model.coef_)
    values = X.astype(float) @ coef.T + model.intercept_
    if is_classifier(model):
        errors = 1 - np.where(y[:, None] == model.classes_[-len(coef) :], values, -values)
    else:
        errors = np.abs(values - y[:, None]) - model.epsilon
    losses = np.maximum(errors, 0) ** (2 if model.loss.startswith("squared") else 1)
    w = np.column_stack([coef, np.broadcast_to(model.intercept_, len(coef)) / model.intercept_scaling])
    penalties = np.abs(w) if getattr(model, "penalty", "l2") == "l1" else w**2 / 2
    return penalties.sum(axis=1) + model.C * (weights * losses).sum(axis=0)


def liblinear(model, *data):
    theirs = getattr(sklearn.svm, type(model).__name__)()
    theirs.set_params(**{name: value for name, value in model.get_params().items() if name in theirs.get_params()})
    return theirs.set_params(tol=1e-8, max_iter=10**7, random_state=0).fit(*data)


def assert_optimal(model, X, y, sample_weight=None, weights=1):
    found = objectives(model.fit(X, y, sample_weight), X, y, weights)
    best = objectives(liblinear(model, X, y, sample_weight), X, y, weights)
    assert_allclose(found, best, rtol=model.tol)
    assert np.max(1 - best / found) <= model.duality_gap_ + 1e-12
    assert model.duality_gap_ <= model.tol


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shape",
    [{}, {"classes": 2}, {"rows": 40, "features": 150}, {"rows": 600, "features": 900, "density": 0.02}],
    ids=str,
)
def test_the_objective_is_liblinears(model, shape, dtype):
    X, y = problem(model, **shape)
    assert_optimal(model, X.astype(dtype), y)


@pytest.mark.parametrize(
    "parameters", [{"C": 1e-3}, {"C": 30}, {"fit_intercept": False}, {"intercept_scaling": 7}, {"tol": 1e-7}], ids=str
)
def test_each_parameter_means_what_it_does_in_liblinear(model, parameters):
    assert_optimal(model.set_params(**parameters), *problem(model, rows=200))


def test_sample_weights_multiply_the_losses(model, random):
    X, y = problem(model)
    weights = random.integers(0, 4, len(y)) / 2
    assert_optimal(model, X, y, weights, weights[:, None])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", [{0: 4, 1: 0.3}, "balanced"], ids=str)
def test_class_weights_act_as_in_liblinear(class_weight, classes, random, device):
    model = mercer.LinearSVC(class_weight=class_weight, tol=1e-12, device=device)
    X, y = problem(model, classes=classes)
    weights = random.uniform(0.5, 2, len(y)) * (1 + y)
    assert_allclose(model.fit(X, y, weights).coef_, liblinear(model, X, y, weights).coef_, atol=1e-4)


def test_more_classes_than_one_pass_takes(device):
    model = mercer.LinearSVC(device=device)
    X, y = problem(model, rows=1500, features=30, classes=70)
    assert_optimal(model, X, y)
    assert model.coef_.shape == (70, 30)
    assert_array_equal(model.predict(X), (X @ model.coef_.T + model.intercept_).argmax(axis=1))


def test_l1_sets_the_weights_to_zero_that_liblinear_does(device):
    model = mercer.LinearSVC("l1", C=0.02, tol=1e-8, device=device)
    X, y = problem(model, features=60, classes=2)
    zeros = model.fit(X, y).coef_ == 0
    assert 10 < zeros.sum() < 55
    assert_array_equal(zeros, liblinear(model, X, y).coef_ == 0)
    assert model.sparsify().coef_.nnz == 60 - zeros.sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("C", [1, 1e4])
def test_unscaled_features_reach_the_least_squares_optimum(C, dtype, device):
    """LIBLINEAR does not converge here. With slacks s ≥ 0 the loss is |1 - y w·x + s|², a bounded least squares."""
    X, y = load_breast_cancer(return_X_y=True)
    X, y = X[::5].astype(dtype), y[::5]
    signed = np.column_stack([X, np.ones(len(y))]) * (2 * y - 1)[:, None]
    n, d = signed.shape
    matrix = np.block([[np.sqrt(C) * signed, -np.sqrt(C) * np.eye(n)], [np.eye(d, d + n) / np.sqrt(2)]])
    target, lower = np.r_[np.full(n, np.sqrt(C)), np.zeros(d)], np.r_[np.full(d, -np.inf), np.zeros(n)]
    best = 2 * scipy.optimize.lsq_linear(matrix, target, (lower, np.inf), "bvls", tol=1e-14).cost
    assert_allclose(objectives(mercer.LinearSVC(C=C, device=device).fit(X, y), X, y), best, rtol=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    "shape", [{"rows": 60, "features": 800}, {"rows": 500, "features": 3000, "density": 0.01}], ids=str
)
def test_separable_rows_at_a_large_c(shape, loss, device):
    model = mercer.LinearSVC(loss=loss, C=1e4, device=device)
    X, y = problem(model, classes=2, **shape)
    found = objectives(model.fit(X, y), X, y)
    # The dual is min |Σ a y x|² / 2 - Σ a for a ≥ 0, with a ridge for the square. Here no a reaches the hinge's bound.
    signed = np.column_stack([scipy.sparse.csr_matrix(X).toarray(), np.ones(len(y))]) * (2 * y - 1)[:, None]
    lower = np.linalg.cholesky(signed @ signed.T + (loss != "hinge") / 2e4 * np.eye(len(y)))
    alphas = scipy.optimize.nnls(lower.T, np.linalg.solve(lower, np.ones(len(y))))[0]
    assert alphas.max() < model.C
    assert_allclose(found, alphas.sum() / 2, rtol=1e-4)


def test_a_huge_c_on_unscaled_features_gives_least_absolute_deviations(random, device):
    X = (random.normal(size=(300, 6)) + 50) * 10.0 ** np.arange(-1, 5)
    y = X @ (1 / X.std(axis=0)) + random.standard_t(2, 300)
    ones = np.column_stack([X, np.ones(300)])
    # The dual of min Σ |y - w·x|.
    best = -scipy.optimize.linprog(-y, A_eq=(ones / ones.mean(axis=0)).T, b_eq=np.zeros(7), bounds=(-1, 1)).fun
    assert_allclose(np.abs(mercer.LinearSVR(C=1e9, device=device).fit(X, y).predict(X) - y).sum(), best, rtol=1e-4)


@pytest.mark.parametrize("size", [1e-8, 1e8])
def test_any_unit_of_the_target(size, device):
    model = mercer.LinearSVR(epsilon=0.2, device=device)
    X, y = problem(model)
    scaled = mercer.LinearSVR(epsilon=0.2 * size, C=size, device=device).fit(X, size * y)
    assert_allclose(scaled.coef_ / size, model.fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("density", [1, 0.3])
def test_rows_that_stream_give_the_same_model(model, density):
    X, y = problem(model, rows=1500, features=200, classes=3, density=density)
    kept = objectives(model.set_params(C=0.01).fit(X, y), X, y)
    assert_allclose(objectives(model.set_params(max_memory=600_000).fit(X, y), X, y), kept, rtol=1e-4)
    with pytest.raises(MemoryError, match="max_memory is 10000 bytes, and this fit needs"):
        model.set_params(max_memory=10_000).fit(X, y)


def test_every_layout_gives_the_same_bits(model):
    X, y = problem(model, rows=3000, features=40)
    expected = model.fit(X, y).coef_
    for rows in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]):
        assert_array_equal(model.fit(rows, y).coef_, expected)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_answers_are_the_weights_products(model, form, dtype):
    X, y = problem(model)
    X = np.maximum(X, 0).astype(dtype)
    X[5] = 0
    model = pickle.loads(pickle.dumps(model.fit(form(X), y)))
    found = getattr(model, "decision_function", model.predict)(form(X))
    assert found.dtype == dtype
    assert_allclose(found, X @ model.coef_.T + model.intercept_, atol=1e-5 if dtype == np.float32 else 1e-12)


def test_rows_of_zeros_leave_the_intercept(model):
    y = np.arange(30) % 3 // 2
    assert_optimal(model, scipy.sparse.csr_matrix((30, 4)), y)
    assert not model.coef_.any()


def test_a_loaded_model_gives_and_takes_weights_in_the_users_units(model, tmp_path):
    X, y = problem(model)
    X = 3 * X + 10
    mercer.save(make_pipeline(StandardScaler(), model).fit(X, y), tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    answer = getattr(loaded, "decision_function", loaded.predict)
    before = answer(X)
    assert_allclose(X @ loaded.coef_.T + loaded.intercept_, before, atol=1e-9)
    loaded.coef_, loaded.intercept_ = 2 * loaded.coef_, 2 * loaded.intercept_ + 1
    assert_allclose(answer(X), 2 * before + 1, atol=1e-9)
    with pytest.raises(ValueError, match="coef_ must have the shape"):
        loaded.coef_ = np.ones(5)


def test_a_miss_is_reported_with_its_gap(model):
    with pytest.warns(ConvergenceWarning, match=r"the duality gap is [\d.e-]+ of the objective after 1 steps"):
        model.set_params(max_iter=1).fit(*problem(model))
    assert model.n_iter_ == 1
    assert model.duality_gap_ > model.tol


def test_a_tolerance_beyond_rounding_ends_near_it(model):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Rounding may also close the gap.
        model.set_params(tol=1e-300, max_iter=10**9).fit(*problem(model))
    assert model.duality_gap_ < 1e-10


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_is_named(model, form, bad):
    X, y = problem(model)
    model.fit(X, y)
    X[123, 4] = bad
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match=r"NaN or infinity.*index 123"):
            call(form(X))


def test_an_overflow_is_an_error(model):
    X, y = problem(model)
    with pytest.raises(ValueError, match="overflows"):
        model.fit(1e200 * X, y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"multi_class": "crammer_singer"}, "crammer_singer' is not supported"),
        ({"penalty": "l1", "loss": "hinge"}, "needs loss='squared_hinge'"),
        ({"dual": "yes"}, "dual must be"),
        ({"C": 0}, "C must be"),
        ({"class_weight": {7: 2}}, "class weights name"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    model = mercer.LinearSVC(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(*problem(model))
