"""Many classes and the linear kernel, which have routes of their own, against the sums that define them."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import mercer

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")


def many_classes(classes, each=6):
    random = np.random.default_rng(0)
    y = np.arange(classes * each) % classes
    return random.normal(size=(len(y), 7)) + 1.5 * random.normal(size=(classes, 7))[y], y


def widened(X):
    """Rows that stay sparse."""
    return scipy.sparse.csr_array(np.hstack([X, np.zeros((len(X), 600))]))


@pytest.mark.parametrize("max_memory", [None, 600_000])
@pytest.mark.parametrize("form", ["dense", "float32", "sparse", "precomputed", "linear"])
def test_forty_classes_answer_as_libsvm(device, form, max_memory):
    X, y = many_classes(40)
    rows = X[:150] + 0.3
    parameters = {"gamma": 0.1, "tol": 1e-7}
    if form == "sparse":
        X, rows = widened(X), widened(rows)
    elif form == "precomputed":
        X, rows, parameters["kernel"] = rbf_kernel(X, gamma=0.1), rbf_kernel(rows, X, gamma=0.1), form
    elif form == "linear":
        parameters["kernel"] = form
    elif form == "float32":
        X, rows, parameters["tol"] = X.astype(form), rows.astype(form), 1e-5
    ours = mercer.SVC(device=device, **parameters).fit(X, y).set_params(max_memory=max_memory)
    theirs = sklearn.svm.SVC(**parameters).fit(X, y)
    assert_array_equal(ours.predict(rows), theirs.predict(rows))
    for model in (ours, theirs):
        model.decision_function_shape = "ovo"
    pairs = ours.decision_function(rows)
    assert_allclose(pairs, theirs.decision_function(rows), atol=2e-3)

    first, second = np.eye(40)[np.array(np.triu_indices(40, 1))]
    margins = pairs @ (first - second)
    scores = (pairs >= 0) @ first + (pairs < 0) @ second + margins / (3 * (abs(margins) + 1))
    assert_allclose(ours.set_params(decision_function_shape="ovr").decision_function(rows), scores, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3, 40, 270])
def test_probabilities_minimise_the_coupling_objective(device, classes):
    X, y = many_classes(classes)
    model = mercer.SVC(probability=True, decision_function_shape="ovo", random_state=0, device=device).fit(X, y)
    decisions = model.decision_function(X[:9]).reshape(9, -1) * (-1 if classes == 2 else 1)
    for decision, found in zip(decisions, model.predict_proba(X[:9]), strict=True):
        r = np.zeros((classes, classes))
        r[np.triu_indices(classes, 1)] = 1 / (1 + np.exp(model.probA_ * decision + model.probB_))
        r += np.tril(1 - r.T, -1)
        Q = np.diag((r**2).sum(axis=0)) - r * r.T
        assert found.sum() == pytest.approx(1, abs=1e-12)
        assert abs(Q @ found - found @ Q @ found).max() < 0.005 / classes  # LIBSVM's stopping rule.


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, widened])
def test_a_large_linear_fit_meets_its_optimality_conditions(device, name, form):
    random = np.random.default_rng(1)
    X = random.normal(size=(9000, 5)) + (name == "OneClassSVM")
    y = X @ [1, -2, 0, 0.5, 0] + random.normal(size=len(X))
    y = y > 0.5 if "SVC" in name else y
    costs = {"C": 0.1} if name in ("SVC", "SVR", "NuSVR") else {}
    model = getattr(mercer, name)(kernel="linear", device=device, **costs).fit(form(X), y)
    coefficients = np.zeros(len(X))
    coefficients[model.support_] = scipy.sparse.csr_array(model.dual_coef_).toarray()[0]
    expected = X @ (coefficients @ X) + model.intercept_[0]
    answer = model.predict if "SVR" in name else model.decision_function
    scale = abs(expected).max()
    assert_allclose(answer(form(X)), expected, atol=1e-5 * scale)
    assert_allclose(answer(form(X[:1])), expected[:1], atol=1e-5 * scale)

    # Rows inside the margin are at the bound, and those outside it are not support vectors.
    if "SVC" in name:
        slack = 1 - np.where(y, 1, -1) * expected
    elif "SVR" in name:
        errors = abs(y - expected)
        slack = errors - (model.epsilon if name == "SVR" else errors[model.support_].min())
    else:
        slack = -expected / scale
    assert_allclose(abs(coefficients[slack > 0.003]), abs(coefficients).max())
    assert not coefficients[slack < -0.003].any()


def test_a_linear_model_names_a_bad_row():
    X, y = many_classes(3)
    model = mercer.SVC(kernel="linear").fit(X, y)
    X[4, 2] = np.inf
    for rows in (X, scipy.sparse.csr_array(X)):
        with pytest.raises(ValueError, match="NaN or infinity, in the row with index 4"):
            model.predict(rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_linear_sum_over_more_pairs_than_could_be_visited(device, dtype):
    random = np.random.default_rng(0)
    points, weights = (random.normal(size=(3_000_000, width)).astype(dtype) for width in (3, 2))
    found = mercer.kernel_sum(points, points, weights, kernel=2 * mercer.kernels.Linear(), device=device)
    expected = 2 * points.astype(float) @ (points.astype(float).T @ weights)
    assert found.dtype == dtype
    assert_allclose(found, expected, atol=(1e-6 if dtype == np.float32 else 1e-12) * abs(expected).max())
