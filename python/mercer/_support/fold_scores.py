"""Gives scikit-learn's scorers the answers of a search, which keeps no model for each fold."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, indexable

from mercer import _core
from mercer._support.arrays import Array
from mercer._svm import Svm

Fold = tuple[NDArray[np.int64], NDArray[np.int64]]


class FoldModel:
    """Stands for a model fitted on one fold. It is fitted only if a scorer wants more than the test rows' answers."""

    def __init__(self, estimator: Svm, fit: Callable[[Svm], Svm], test_rows: Array, found: _core.Predictions) -> None:
        self._estimator, self._fit, self._test_rows, self._found = estimator, fit, test_rows, found

    def predict(self, X: Array) -> Array:
        if X is not self._test_rows:
            return self._model.predict(X)
        return self.classes_[self._found.labels] if is_classifier(self._estimator) else self._found.values[:, 0]

    def decision_function(self, X: Array) -> Array:
        decisions = self._found.decisions
        return decisions[:, 0] if X is self._test_rows and decisions.size else self._model.decision_function(X)

    def __sklearn_tags__(self) -> Any:
        return self._estimator.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        is_known = name == "classes_" or name.startswith("_")
        return getattr(self._estimator if is_known else self._model, name)

    @functools.cached_property
    def _model(self) -> Any:
        return self._fit(clone(self._estimator))


def fold_scores(
    scorer: Callable[..., float],
    estimators: list[Svm],
    data: tuple[Array, NDArray[Any], NDArray[np.float64]],
    fold: Fold,
    predictions: Sequence[_core.Predictions],
) -> list[float]:
    """The score of each estimator, given its predictions. `data` is X, y and the weights, which may be empty."""
    X, y, weights = data
    training, test = fold
    (X,) = indexable(X)
    training_rows, test_rows = _safe_indexing(X, training), _safe_indexing(X, test)
    if estimators[0]._is_precomputed:
        training_rows, test_rows = np.asarray(training_rows)[:, training], np.asarray(test_rows)[:, training]

    def fit(estimator: Svm) -> Svm:
        return estimator.fit(training_rows, y[training], weights[training] if weights.size else None)

    takes_weights = not inspect.isfunction(scorer) or "sample_weight" in inspect.signature(scorer).parameters
    keywords = {"sample_weight": weights[test]} if weights.size and takes_weights else {}
    return [
        scorer(FoldModel(estimator, fit, test_rows, found), test_rows, y[test], **keywords)
        for estimator, found in zip(estimators, predictions, strict=True)
    ]
