"""Networks of dense layers."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from mercer._estimator import Classifier, Regressor, column
from mercer._net import Call, Net
from mercer._support import validation
from mercer._support.arrays import Array, adopt, on_host
from mercer._support.distributed import Comm

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NetClassifier(Classifier, Net):
    loss: str = "log_loss"
    class_weight: dict[Any, float] | str | None = None

    @available_if(Net._takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Array, y: Array, sample_weight: Array | None = None, classes: Array | None = None, *, comm: Comm = None
    ) -> Self:
        """One epoch on these rows. The first call needs all the `classes`."""
        return self._fit(Call(X, y, sample_weight, incremental=True, classes=classes), comm)

    def predict(self, X: Array) -> Array:
        """The class of each row, or for labels that may occur together a column of 0 and 1 for each."""
        if not self._is_multilabel():
            return super().predict(X)
        return (self.predict_proba(X) > 0.5) * 1

    def predict_proba(self, X: Array) -> Array:
        """A column for each of `classes_`."""
        return self._answer(X, "probabilities")

    def predict_log_proba(self, X: Array) -> Array:
        """The logarithm of `predict_proba`."""
        rows = self._rows_to_predict(X)
        probabilities = adopt(self._output(rows, "probabilities"), rows)
        with np.errstate(divide="ignore"):
            return adopt(np.log(on_host("the probabilities", probabilities)), rows)

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """The fraction of rows that `predict` gets wholly right."""
        if not self._is_multilabel():
            return super().score(X, y, sample_weight)
        predicted = on_host("the prediction", self.predict(X))
        return float(accuracy_score(on_host("y", y), predicted, sample_weight=on_host("sample_weight", sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _is_multilabel(self) -> bool:
        return bool(self._fitted().link == "logistic" and self._model.outputs > 1)

    def _targets(self, call: Call, rows: int) -> tuple[dict[str, Any], list[int]]:
        y = call.y.toarray() if scipy.sparse.issparse(call.y) else on_host("y", call.y)
        if y is not None and np.asarray(y).ndim == 2 and np.asarray(y).shape[1] > 1:
            if (kind := type_of_target(y, input_name="y")) != "multilabel-indicator":
                raise ValueError(f"Unknown label type: {kind}. A y of several columns must hold 0 and 1")
            indicators = validation.target_columns(self, y, rows)
            if not self.__sklearn_is_fitted__():
                self.classes_ = np.arange(indicators.shape[1])
            return {"y": column(indicators)}, []
        self.classes_, places = self._class_places(call, y, rows)
        codes = self._model.classes if self.__sklearn_is_fitted__() else np.arange(len(self.classes_))
        return {"labels": codes[places], "label_names": self._label_names(codes.tolist())}, codes.tolist()

    def _class_places(self, call: Call, y: Array, rows: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """All the classes, and each row's index among them."""
        known = self.classes_ if self.__sklearn_is_fitted__() else None
        if not call.incremental:
            classes, places = validation.class_labels(self, y, rows)
            if known is not None and not np.array_equal(classes, known):
                raise ValueError(f"warm_start can only be used where y has the same classes: {known}, not {classes}")
            return classes, places
        if call.classes is not None:
            given = validation.distinct_classes(column_or_1d(on_host("classes", call.classes)))
            if known is not None and not np.array_equal(given, known):
                raise ValueError(f"classes={given} is not the same as in the last call, {known}")
            known = given
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        labels = column_or_1d(y, warn=True)
        if not (is_known := np.isin(labels, known)).all():
            raise ValueError(f"y has classes not in classes_, such as {labels[~is_known][0]}, besides {known}")
        return known, np.searchsorted(known, labels)


@dataclasses.dataclass(eq=False, repr=False)
class MLPClassifier(NetClassifier):
    """A multi-layer perceptron for one class per row, or for labels that may occur together.

    Parameters
    ----------
    loss : "log_loss" or "squared_error", default="log_loss"
        Cross-entropy, or half the squared error of the probabilities.
    class_weight : dict or "balanced", default=None
        Factors on the sample weights.
    """

    _kind = "mlp-classifier"
    _keeps_sparse = True

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"


@dataclasses.dataclass(eq=False, repr=False)
class _LossFirst:
    """scikit-learn's regressor takes its loss as the first argument."""

    loss: str = "squared_error"


@dataclasses.dataclass(eq=False, repr=False)
class MLPRegressor(Regressor, Net, _LossFirst):
    """A multi-layer perceptron for one target or several.

    Parameters
    ----------
    loss : "squared_error" or "poisson", default="squared_error"
        Half the squared error, or half the Poisson deviance under an exponential link.
    """

    _kind = "mlp-regressor"
    _keeps_sparse = True

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"

    @available_if(Net._takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Array, y: Array, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """One epoch on these rows."""
        return self._fit(Call(X, y, sample_weight, incremental=True), comm)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, call: Call, rows: int) -> tuple[dict[str, Any], list[int]]:
        return {"y": column(self._target_units.inverse().targets(validation.target_columns(self, call.y, rows)))}, []
