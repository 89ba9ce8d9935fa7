"""PairwiseRanker against a logistic regression on every pair, and the scores against their definitions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import PairwiseRanker


def preferred(y, qid=None):
    return np.nonzero((y[:, None] > y) & (True if qid is None else qid[:, None] == qid))


@parametrize_with_checks([PairwiseRanker()])
def test_scikit_learns_estimator_checks(estimator, check, device):
    check(clone(estimator).set_params(device=device))


@pytest.mark.parametrize(("queries", "features"), [(None, 4), (7, 4), (7, 1), (20, 1030)])
def test_equals_logistic_regression_on_all_pairs(queries, features, device, random):
    X = random.normal(size=(120, features))
    y = np.round(X[:, 0] + random.normal(size=120))
    qid = None if queries is None else random.integers(queries, size=120)
    better, worse = preferred(y, qid)
    differences = X[better] - X[worse]
    expected = LogisticRegression(fit_intercept=False, tol=1e-12, max_iter=1000)
    expected.fit(
        np.vstack([differences, -differences]), np.repeat([1, 0], len(better)), np.full(2 * len(better), 1 / 6)
    )
    model = PairwiseRanker(3, tol=1e-9, device=device).fit(X + 1e3, y, qid=qid)
    assert model.n_pairs_ == len(better)
    assert_allclose(model.coef_, expected.coef_[0], atol=1e-5)
    assert_allclose(model.predict(X), X @ model.coef_, atol=1e-12)


def test_the_gradient_vanishes_with_an_outlier_and_uneven_features(device, random):
    X = random.normal(size=(1500, 4)) * [1e-3, 1, 1e5, 0]
    y = 1e3 * X[:, 0] + X[:, 1] + random.normal(size=1500)
    X[np.argmax(y), 1] = 1e4
    model = PairwiseRanker(device=device).fit(X, y)
    better, worse = preferred(y)
    differences = X[better] - X[worse]
    gradient = expit(-differences @ model.coef_) @ differences - model.coef_
    assert np.all(np.abs(gradient[:3]) / X.std(axis=0)[:3] < 1e-6 * len(better))
    assert model.coef_[3] == 0


def test_long_and_short_queries_together_on_any_number_of_threads(device, random):
    X = random.normal(size=(3000, 3))
    y = np.round(2 * (X[:, 0] + random.normal(size=3000)))
    qid = random.permutation(np.concatenate([np.full(1300, 50), np.full(700, -1), random.integers(100, size=1000)]))
    model = PairwiseRanker(tol=1e-11, device=device).fit(X, y, qid=qid)
    better, worse = preferred(y, qid)
    differences = X[better] - X[worse]
    assert_allclose((expit(-differences @ model.coef_) @ differences - model.coef_) / len(better), 0, atol=1e-11)
    assert_array_equal(model.coef_, clone(model).set_params(n_jobs=1).fit(X, y, qid=qid).coef_)


def test_rows_that_can_be_ranked_perfectly(device, random):
    """Only the penalty holds the scores, which spread over thousands."""
    X = random.normal(size=(1500, 2))
    y = X @ [1, -2]
    model = PairwiseRanker(alpha=1e-3, tol=1e-9, device=device).fit(X, y)
    better, worse = preferred(y)
    differences = X[better] - X[worse]
    assert np.ptp(X @ model.coef_) > 1000
    assert_allclose((expit(-differences @ model.coef_) @ differences - 1e-3 * model.coef_) / len(better), 0, atol=1e-9)


def test_wmw_and_ndcg_follow_their_definitions(random):
    y, scores, qid = random.integers(4, size=200), random.integers(9, size=200), random.choice(list("abc"), size=200)
    y[qid == "c"] = 0
    better, worse = preferred(y, qid)
    assert mercer.wmw_score(y, scores, qid=qid) == pytest.approx(
        np.mean(np.sign(scores[better] - scores[worse])) / 2 + 0.5
    )
    assert mercer.wmw_score(y > 1, scores) == pytest.approx(metrics.roc_auc_score(y > 1, scores))
    assert np.isnan(mercer.wmw_score([1, 1], [0, 1]))
    for k in (None, 10):
        expected = [metrics.ndcg_score([y[qid == name]], [scores[qid == name]], k=k) for name in "abc"]
        assert mercer.ndcg_score(y, scores, qid=qid, k=k) == pytest.approx(np.mean(expected))
    with pytest.raises(ValueError, match="negative"):
        mercer.ndcg_score(-y, scores)
    with pytest.raises(ValueError, match="scores contains NaN"):
        mercer.wmw_score([0, 1], [0, np.nan])


def test_grades_are_cut_at_the_training_quantiles_and_saved(device, random, tmp_path):
    X = random.normal(size=(101, 3))
    y = X[:, 0] + random.normal(size=101)
    model = PairwiseRanker(grades=3, device=device).fit(X, y)
    assert_allclose(model.grade_edges_, np.quantile(y, [1 / 3, 2 / 3]))
    assert_allclose(PairwiseRanker(grades=12).fit(X, y).grade_edges_, np.quantile(y, np.arange(1, 12) / 12))
    grades = np.searchsorted(model.grade_edges_, y)
    assert_array_equal(model.coef_, PairwiseRanker(device=device).fit(X, grades).coef_)
    mercer.save(model, tmp_path / "rank")
    for other in (mercer.load(tmp_path / "rank"), pickle.loads(pickle.dumps(model))):
        assert other.score(X[:50], y[:50]) == mercer.wmw_score(grades[:50], X[:50] @ model.coef_)


def test_says_what_is_wrong(device, random):
    X, y, model = random.normal(size=(30, 3)), np.arange(30), PairwiseRanker(device=device)
    with pytest.raises(ValueError, match="no row is preferred"):
        model.fit(X, y, qid=y)
    with pytest.raises(ValueError, match="qid has 3"):
        model.fit(X, y, qid=[1, 2, 3])
    with pytest.raises(ValueError, match="index 4"):
        model.fit(np.where(y[:, None] == 4, np.nan, X), -y)
    with pytest.warns(ConvergenceWarning, match="after 1 steps"):
        model.set_params(max_iter=1).fit(X, y)
