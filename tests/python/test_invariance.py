"""Units do not matter: shifting or scaling a target, or scaling all weights, changes only what the objective says."""

import numpy as np
import pytest
import sklearn.kernel_ridge
import sklearn.svm
from every_model import ESTIMATORS, answers, make, rows
from numpy.testing import assert_allclose
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

import mercer

# Their objectives have no free constant.
WITHOUT_A_CONSTANT = ["KernelRidge", "LinearSVR", "RBFRegressor"]
# The parameters that make up for weights multiplied by a factor, where the objective depends on their sum.
COMPENSATION = {
    "KernelRidge": lambda factor: {"alpha": factor},
    "LinearSVC": lambda factor: {"C": 1 / factor},
    "LinearSVR": lambda factor: {"C": 1 / factor},
    "NuSVR": lambda factor: {"C": 1 / factor},
    "SVC": lambda factor: {"C": 1 / factor},
    "SVCCV": lambda factor: {"Cs": [1 / factor, 10 / factor]},
    "SVR": lambda factor: {"C": 1 / factor},
    "SVRCV": lambda factor: {"Cs": [1 / factor, 10 / factor]},
}
# A net's penalty is beside the sum of the weighted losses.
COMPENSATION |= dict.fromkeys(
    ["ConvNetClassifier", "MLPClassifier", "MLPRegressor"], lambda factor: {"alpha": 1e-4 * factor}
)


@pytest.mark.filterwarnings("ignore:after max_iter=5 steps")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_follows_a_shifted_target_and_ignores_the_weights_unit(name, device):
    X, y = rows(name, 400)
    new = rows(name, 100, seed=1)[0]
    model = make(name, device=device)
    if name == "GaussianProcessRegressor":
        model.set_params(normalize_y=True)
    if name == "MLPRegressor":
        y -= y.mean()  # Near 0 it starts as scikit-learn's does, and further out at the mean.
    plain = answers(model.fit(X, y), new)
    assert np.ptp(plain) > 0

    if name == "PairwiseRanker":
        assert_allclose(model.fit(X, y + 1e5).predict(new), plain, atol=1e-6)
    elif is_regressor(model) and name not in WITHOUT_A_CONSTANT:
        assert_allclose(model.fit(X, y + 1e5).predict(new) - 1e5, plain, atol=5e-3)

    if has_fit_parameter(model, "sample_weight"):
        weights = np.random.default_rng(2).uniform(0.5, 2, len(X))
        expected = answers(model.fit(X, y, sample_weight=weights), new)
        for factor in (1e-6, 1e6):
            model.set_params(**COMPENSATION.get(name, lambda _: {})(factor))
            found = answers(model.fit(X, y, sample_weight=factor * weights), new)
            # A one-class decision is in the unit of the weights.
            assert_allclose(found / (factor if name == "OneClassSVM" else 1), expected, atol=5e-3)


@pytest.mark.parametrize("shift", [1000, 101_325])
def test_a_sparse_grid_scores_the_same_on_a_shifted_kin8nm(shift, data_file, device):
    table = mercer.read_table(data_file("tables/kin8nm.csv.gz"))
    test = np.arange(len(table.y)) % 10 == 9
    scores = [
        mercer.SparseGridRegressor(device=device).fit(table.X[~test], y[~test]).score(table.X[test], y[test])
        for y in (table.y, table.y + shift)
    ]
    assert scores == pytest.approx([0.572, scores[0]], abs=2e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_tiny_nu_finds_few_outliers(dtype, random, device):
    X = random.random((2000, 4)).astype(dtype)
    model = mercer.OneClassSVM(nu=1e-6, device=device).fit(X)
    exact = sklearn.svm.OneClassSVM(nu=1e-6, tol=1e-12).fit(X)
    assert np.mean(model.predict(X) == -1) < 0.025
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=3e-3 * exact.offset_[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tol_bounds_the_violation_of_nu_svcs_rescaled_decision(dtype, random, device):
    X = random.normal(size=(600, 4)).astype(dtype)
    y = np.where(X[:, 0] + 0.8 * random.normal(size=600) > 0, 1, -1)
    model = mercer.NuSVC(nu=0.3, device=device).fit(X, y)
    margins = y * model.decision_function(X.astype(float))
    alpha = np.zeros(len(X))
    alpha[model.support_] = np.abs(model.dual_coef_[0])
    assert alpha.max() > 100  # One over the margin.
    assert margins[alpha < alpha.max()].min() > 1 - 2e-3
    assert margins[alpha > 0].max() < 1 + 2e-3


@pytest.mark.parametrize("size", [1e-8, 1e8])
@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_support_vector_regression_in_any_unit_of_the_target(name, size, device):
    X, y = rows(name, 400)
    scaled = {"C": size} | ({"epsilon": 0.1 * size} if name == "SVR" else {})
    found = make(name, device=device, **scaled).fit(X, size * y).predict(X) / size
    assert_allclose(found, getattr(sklearn.svm, name)(tol=1e-8).fit(X, y).predict(X), atol=5e-3)


def test_tiny_weights_still_rank_the_rows_as_the_converged_svm_does(blobs, device):
    X, y = blobs(classes=2, rows=400)
    y[:100] = 0
    weights = np.full(len(X), 1e-6)
    with pytest.warns(UserWarning, match="gives one class"):
        found = mercer.SVC(device=device).fit(X, y, weights).decision_function(X)
    exact = sklearn.svm.SVC(tol=1e-13).fit(X, y, weights).decision_function(X)
    assert_allclose(found, exact, atol=0.02 * np.ptp(exact))


def test_conjugate_gradients_resolve_what_varies_beside_a_large_offset(device):
    X, y = rows("KernelRidge", 1500)
    options = {"kernel": "rbf", "gamma": 0.1, "alpha": 0.01}
    found = mercer.KernelRidge(solver="cg", max_memory=2e6, device=device, **options).fit(X, y + 1e5).predict(X)
    assert_allclose(found, sklearn.kernel_ridge.KernelRidge(**options).fit(X, y + 1e5).predict(X), atol=2e-3)


def test_a_net_does_not_call_a_tiny_target_fitted_after_a_few_epochs(device):
    X, y = rows("MLPRegressor", 400)
    with pytest.warns(ConvergenceWarning):
        mercer.MLPRegressor(random_state=0, device=device).fit(X / 10, y * 1e-5)
