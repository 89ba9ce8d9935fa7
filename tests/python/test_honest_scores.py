"""Scores, searches and checks that must not flatter a useless model."""

import numpy as np
import pytest
from every_model import ESTIMATORS, make, rows
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

import mercer

CLASSIFIERS = [name for name in ESTIMATORS if is_classifier(make(name))]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_score_over_no_known_label_is_an_error(name):
    X, y = rows(name)
    labels = np.array(["yes", "no", "maybe"])[y]
    model = make(name).fit(X, labels)
    with pytest.raises(ValueError, match=r"'yes\.', 'no\.', 'maybe\.'.*'maybe', 'no', 'yes'"):
        model.score(X, np.char.add(labels, "."))
    assert model.score(X, np.where(y == 0, "other", labels)) < 0.7


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("target", ["prices", "row numbers"])
def test_a_continuous_target_is_refused_at_once(name, target, random):
    X = rows(name, 9000)[0]
    y = np.round(random.normal(2e5, 1e3, len(X))) if target == "prices" else np.arange(len(X))
    with pytest.raises(ValueError, match="the target looks continuous"):
        make(name).fit(X, y)


def test_thousands_of_numbered_classes_draw_a_warning_and_named_ones_none(recwarn):
    X, y = rows("MLPClassifier", 6000)[0], np.arange(6000) // 3
    model = make("MLPClassifier", max_iter=1)
    assert len(model.fit(X, y.astype(str)).classes_) == 2000
    assert not recwarn
    with pytest.warns(UserWarning, match="looks continuous, with 2000 distinct"):
        assert len(model.fit(X, y).classes_) == 2000


@pytest.fixture
def rare_class(random):
    y = (np.arange(1000) % 10 == 0).astype(int)
    return random.normal(size=(1000, 2)) + 0.8 * y[:, None], y


def test_class_weights_count_in_the_score_that_chooses(rare_class, device):
    X, y = rare_class
    search = mercer.SVCCV(Cs=[1, 100], gammas=[0.3, 3000], class_weight="balanced", tol=1e-6, device=device).fit(X, y)
    results = search.cv_results_
    assert results["params"][results["mean_test_accuracy"].argmax()]["gamma"] == 3000
    assert search.best_params_["gamma"] == 0.3

    best = mercer.SVC(class_weight="balanced", tol=1e-6, **search.best_params_)
    folds = StratifiedKFold().split(X, y)
    scores = [balanced_accuracy_score(y[test], best.fit(X[rest], y[rest]).predict(X[test])) for rest, test in folds]
    assert_allclose(search.best_score_, np.mean(scores), atol=0.002)


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.filterwarnings("ignore:the model gives one class")
def test_a_search_whose_best_point_never_predicts_a_class_says_so(refit, rare_class):
    with pytest.warns(UserWarning, match="one class to every held-out row"):
        mercer.SVCCV(Cs=[0.1, 1], gammas=[0.01], refit=refit).fit(*rare_class)


@pytest.mark.parametrize("count", [3, 25, 64, 3000])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_constant_regressor_is_found_at_any_number_of_rows(count, random, device):
    X = random.uniform(0, 2e6, (count, 2))
    y = X[:, 0] / 1e6
    optimizer = "fmin_l_bfgs_b" if count < 100 else None
    for model in (
        mercer.GaussianProcessRegressor(normalize_y=True, optimizer=optimizer),
        mercer.KernelRidge(kernel="rbf"),
        mercer.RBFRegressor(max_iter=0),
    ):
        with pytest.warns(UserWarning, match="one value to nearly every input"):
            model.set_params(device=device).fit(X, y)
