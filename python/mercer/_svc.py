"""Support vector classification, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from mercer import _core
from mercer._estimator import Classifier
from mercer._support import checks, one_vs_one, validation
from mercer._support.arrays import Array, Input, adopt
from mercer._support.distributed import all_rows, each
from mercer._support.parameters import plain
from mercer._svm import Svm


def _wants_probabilities(estimator: SvmClassifier) -> bool:
    return estimator.probability != "deprecated" and bool(estimator.probability)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SvmClassifier(Svm, Classifier):
    """One-vs-one classification."""

    probability: bool | str = "deprecated"
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None

    def decision_function(self, X: Array) -> Array:
        """For two classes, one score a row, positive for ``classes_[1]``. Else see `decision_function_shape`."""
        rows = self._rows_to_predict(X)
        return adopt(self._scores(rows), rows)

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Array) -> Array:
        """A column for each of `classes_`. The likeliest class need not be that of `predict`, which votes."""
        rows = self._rows_to_predict(X)
        return adopt(self._probabilities(rows), rows)

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Array) -> Array:
        """The logarithm of `predict_proba`."""
        rows = self._rows_to_predict(X)
        with np.errstate(divide="ignore"):
            return adopt(np.log(self._probabilities(rows)), rows)

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors of each class."""
        return np.asarray(self._fitted().support_counts, np.int32)

    @property
    def n_iter_(self) -> Any:
        """The solver's steps for each pair."""
        return self._fitted().iterations

    @property
    def probA_(self) -> NDArray[np.float64]:
        """The slope of each pair's sigmoid. Empty without `probability`."""
        return np.asarray(self._fitted().sigmoid_slopes)

    @property
    def probB_(self) -> NDArray[np.float64]:
        """The offset of each pair's sigmoid."""
        return np.asarray(self._fitted().sigmoid_offsets)

    def _targets(self, y: Array, weights: NDArray[np.float64], rows: int) -> dict[str, Any]:
        self.classes_, labels = validation.class_labels(self, y, rows)
        if any(each(weights.size > 0)) and np.ptp(all_rows(labels[weights > 0] if weights.size else labels)) == 0:
            consequence = ", so the specified nu is infeasible" if hasattr(self, "nu") else ""
            raise ValueError(f"Invalid input - all samples with positive weights belong to the same class{consequence}")
        return {"labels": labels, "label_names": self._label_names(range(len(self.classes_)))}

    def _training_data(self, X: Array, y: Array, sample_weight: Array | None) -> _core.Dataset:
        checks.choice("decision_function_shape", self.decision_function_shape, ["ovr", "ovo"])
        data = super()._training_data(X, y, sample_weight)
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            self.class_weight_ = _core.class_weights(self._resources(), data, plain(self._class_weight()))
        return data

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | ({"probability": False} if self.probability == "deprecated" else {})

    def _draw_seed(self) -> int | None:
        return validation.seed(self.random_state) if _wants_probabilities(self) else None

    def _scaled_dual_coefficients(self) -> NDArray[np.float64]:
        return self._signed(self._fitted().coefficients)

    def _scaled_intercepts(self) -> NDArray[np.float64]:
        return self._signed(self._fitted().intercepts)

    def _primal_weights(self) -> Array:
        coefficients, vectors = self._scaled_dual_coefficients(), self._scaled_support_vectors()
        return one_vs_one.primal_weights(coefficients, self.n_support_, vectors)

    def _scores(self, rows: Input) -> Any:
        if len(self.classes_) == 2:
            return self._output(rows, "decisions")[:, 0]
        if self.decision_function_shape == "ovr":
            return self._output(rows, "decisions")
        with self._running() as running:
            return _core.pairwise_decisions(running, self._model, rows.samples)

    def _probabilities(self, rows: Input) -> NDArray[np.float64]:
        if not self.probA_.size:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return np.asarray(self._output(rows, "probabilities"))

    def _class_indices(self, rows: Input) -> NDArray[np.intp]:
        if self.break_ties and len(self.classes_) > 2:
            return np.asarray(self._scores(rows).argmax(axis=1))
        return super()._class_indices(rows)

    def predict(self, X: Array) -> Array:
        """The class that wins the most pairs."""
        self._check_tie_rule()
        return super().predict(X)

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """The accuracy of `predict`."""
        self._check_tie_rule()
        return super().score(X, y, sample_weight)

    def _check_tie_rule(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

    def _signed(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """LIBSVM's scores are positive for the first class of a pair. scikit-learn flips them for two classes."""
        signed = -values if len(self.classes_) == 2 else values
        signed.flags.writeable = False
        return signed

    def _extras(self) -> dict[str, Any]:
        return super()._extras() | ({"class_weights": self.class_weight_} if hasattr(self, "class_weight_") else {})

    def _restore(self, extras: dict[str, Any]) -> None:
        super()._restore(extras)
        if "class_weights" in extras:
            self.class_weight_ = np.array(extras["class_weights"])


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SVC(SvmClassifier):
    """C-support vector classification, one-vs-one: LIBSVM's model, and a drop-in for ``sklearn.svm.SVC``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error.
    class_weight : dict or "balanced", default=None
        Multiplies C for the rows of a class.
    probability : bool, default=off
        Calibrates `predict_proba` on five folds, which `random_state` deals.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        A column per class, or per pair of classes.
    break_ties : bool, default=False
        Gives a tied vote to the class with the largest margins, rather than to the first.
    """

    _kind = "svc"
    C: float = 1.0
    gamma: str | float = "scale"


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(SvmClassifier):
    """nu-support vector classification, one-vs-one: LIBSVM's model, and a drop-in for ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this fraction of the rows are margin errors, and at least this fraction are support vectors.
    class_weight : dict or "balanced", default=None
        Has no effect on this formulation, as in scikit-learn.
    probability, decision_function_shape, break_ties, random_state
        As for `SVC`.
    """

    _kind = "nu-svc"
    nu: float = 0.5
    gamma: str | float = "scale"
