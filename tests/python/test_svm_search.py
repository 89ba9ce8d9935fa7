"""SVCCV and SVRCV against GridSearchCV, which fits each fold and point separately."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit

import mercer
from mercer import SVC, SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:the model gives one")
COSTS, GAMMAS = [8, 0.5, 2], [0.05, 0.4]
GRID = {"C": COSTS, "gamma": GAMMAS}


def assert_same_search(ours, theirs):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in [f"split{fold}_test_score" for fold in range(theirs.n_splits_)] + ["mean_test_score", "std_test_score"]:
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-3, err_msg=key)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-3)


@pytest.mark.parametrize("cv", [4, KFold(3, shuffle=True, random_state=1), ShuffleSplit(3, random_state=1)], ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_classification_scores_are_those_of_separate_fits(classes, cv, device, blobs):
    X, y = blobs(classes, features=2)
    y = np.array(["d", "b", "c", "a"])[y]
    ours = SVCCV(Cs=COSTS, gammas=GAMMAS, cv=cv, tol=1e-6, class_weight={"d": 2}, device=device).fit(X, y)

    def weighted_accuracy(model, rows, labels):
        return model.score(rows, labels, sample_weight=1 + (labels == "d"))

    theirs = GridSearchCV(svm.SVC(tol=1e-6, class_weight={"d": 2}), GRID, cv=cv, scoring=weighted_accuracy).fit(X, y)
    assert_same_search(ours, theirs)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    assert len(pd.DataFrame(ours.cv_results_)) == 6


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression_scores_are_those_of_separate_fits(scoring, device, random):
    X = random.normal(size=(200, 3))
    y = np.sin(X[:, 0]) * X[:, 1] + 0.2 * random.normal(size=200)
    ours = SVRCV(Cs=COSTS, gammas=GAMMAS, epsilon=0.2, scoring=scoring, device=device).fit(X, y)
    assert_same_search(ours, GridSearchCV(svm.SVR(epsilon=0.2), GRID, scoring=scoring).fit(X, y))
    errors = GridSearchCV(svm.SVR(epsilon=0.2), GRID, scoring="neg_root_mean_squared_error").fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_rmse"], -errors.cv_results_["mean_test_score"], atol=1e-3)
    assert_array_equal(ours.predict(X), SVR(epsilon=0.2, device=device, **ours.best_params_).fit(X, y).predict(X))


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", lambda model, X, y: -model.n_support_[0] / len(y)])
@pytest.mark.parametrize("precomputed", [False, True])
def test_any_scorer_serves(scoring, precomputed, device, blobs):
    X, y = blobs(2, rows=90, features=2)
    rows = np.exp(-((X[:, None] - X) ** 2).sum(axis=2)) if precomputed else scipy.sparse.csr_array(X)
    parameters = {"kernel": "precomputed" if precomputed else "rbf", "tol": 1e-7}
    ours = SVCCV(Cs=COSTS, gammas=None if precomputed else [1], cv=3, scoring=scoring, device=device, **parameters)
    grid = {"C": COSTS} | ({} if precomputed else {"gamma": [1]})
    assert_same_search(ours.fit(rows, y), GridSearchCV(svm.SVC(**parameters), grid, cv=3, scoring=scoring).fit(rows, y))


def test_sensitivity_and_specificity(device, blobs):
    X, y = blobs(2, features=1)
    ours = SVCCV(Cs=COSTS, gammas=GAMMAS, tol=1e-6, device=device).fit(X, y).cv_results_
    scoring = {"sensitivity": "recall", "specificity": make_scorer(recall_score, pos_label=0), "accuracy": "accuracy"}
    theirs = GridSearchCV(svm.SVC(tol=1e-6), GRID, scoring=scoring, refit=False).fit(X, y).cv_results_
    for name in scoring:
        assert_allclose(ours[f"mean_test_{name}"], theirs[f"mean_test_{name}"], err_msg=name)


def test_weights_count_in_the_fits_and_the_scores_of_grouped_folds(device, blobs, random):
    X, y = blobs(features=2)
    weights, groups = random.uniform(0, 3, len(y)), np.arange(len(y)) % 7
    search = SVCCV(Cs=[2], gammas=[0.4], cv=GroupKFold(3), tol=1e-6, device=device).fit(X, y, weights, groups)
    for fold, (training, test) in enumerate(GroupKFold(3).split(X, y, groups)):
        model = svm.SVC(C=2, gamma=0.4, tol=1e-6).fit(X[training], y[training], weights[training])
        expected = model.score(X[test], y[test], weights[test])
        assert search.cv_results_[f"split{fold}_test_score"] == pytest.approx([expected])


def test_a_fold_may_lack_a_class(device, blobs):
    X, y = blobs(rows=90)
    folds = [(y != 0, y == 0), (np.arange(60), np.arange(60, 90))]
    ours = SVCCV(Cs=COSTS, gammas=GAMMAS, cv=folds, tol=1e-6, device=device).fit(X, y)
    assert_same_search(ours, GridSearchCV(svm.SVC(tol=1e-6), GRID, cv=folds).fit(X, y))


def test_the_default_grid_follows_the_scale_of_the_data(blobs):
    X, y = blobs()
    gammas = SVCCV(Cs=[1]).fit(100 * X, y).cv_results_["param_gamma"].astype(float)
    assert_allclose(gammas, 4.0 ** np.arange(-2, 3) / (5 * (100 * X).var()))


def test_a_search_is_saved_as_its_best_estimator(blobs, tmp_path):
    X, y = blobs()
    search = SVCCV(Cs=COSTS, gammas=GAMMAS, probability=True, random_state=0).fit(X, y)
    mercer.save(search, tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    assert loaded.get_params() == SVC(probability=True, random_state=0, **search.best_params_).get_params()
    assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))
    with pytest.raises(NotFittedError, match="refit=False"):
        search.set_params(refit=False).fit(X, y).predict(X)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": 10}, "Cs must be a list"),
        ({"Cs": [1, -1]}, "C must"),
        ({"gammas": []}, "gammas must be a list"),
        ({"gammas": [1], "kernel": "linear"}, "gamma goes with a kernel that has it"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1, 2, 3], [3, 4])]}, "row"),
        ({"scoring": ["f1", "accuracy"]}, "scoring must"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters, message, blobs):
    with pytest.raises(ValueError, match=message):
        SVCCV(**parameters).fit(*blobs())
