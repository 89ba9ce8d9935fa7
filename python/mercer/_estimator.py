"""What all estimators share: the resources of a call, the fitted model, and its way into and out of a file."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from mercer import _core, _validation
from mercer._arrays import Array, Input, adopt, borrow, on_host
from mercer._resources import ProgressCallback, byte_budget, progress_line, resources
from mercer._schema import Schema, encode
from mercer._units import Units

ESTIMATORS_BY_KIND: dict[str, type[Estimator]] = {}


class Estimator(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no annotations
    """A subclass sets `_model` in `fit`. If it names a `_kind`, `load` gives that class for files of that kind."""

    _kind: ClassVar[str]
    _model: Any  # A class that `bind_model` made.
    _schema: Schema | None = None  # Set by `load`: how raw rows become the model's features.
    _units = Units()  # Set by `load`: how the model's own arrays become the fitted attributes.

    device: str
    n_jobs: int | None
    max_memory: float | None
    verbose: int

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_kind" in vars(cls):
            ESTIMATORS_BY_KIND.setdefault(cls._kind, cls)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True  # Outside the SVMs, it is made dense.
        return tags

    @property
    def device_(self) -> str:
        """Where the fit ran, such as "cuda:0"."""
        return str(self._fitted().device)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self._model

    def _forget_model(self) -> None:
        """A fit starts with this, so that one that fails does not leave the old model under new attributes."""
        self.__dict__.pop("_model", None)
        self.__dict__.pop("_schema", None)
        self.__dict__.pop("_units", None)

    def _resources(self, on_progress: ProgressCallback | None = None) -> _core.Resources:
        return resources(self.device, self.n_jobs, self.max_memory, on_progress)

    @contextmanager
    def _running(self) -> Iterator[_core.Resources]:
        """The resources for a long call, whose progress shows if `verbose`."""
        with progress_line(self.verbose) as on_progress:
            yield self._resources(on_progress)

    def _rows_to_predict(self, X: Array) -> Input:
        check_is_fitted(self)
        if self._schema is None:
            return _validation.features(self, X, reset=False)
        features = encode(self._schema, X, byte_budget(self.max_memory))
        if features.shape[1] > (known := self._model.features):  # From a wider LIBSVM file.
            warnings.warn(f"X has {features.shape[1]} features, and those beyond {known} are left out", stacklevel=3)
            features = features[:, :known]
        return borrow("X", features)

    def _to_save(self) -> Estimator:
        """The estimator that a file holds in place of this one."""
        return self

    def _extras(self) -> dict[str, Any]:
        """Fitted attributes that `_model` lacks, as JSON can hold them."""
        return {}

    def _restore(self, extras: dict[str, Any]) -> None:
        """`load` ends with this. A file from the program or from C++ has no extras."""


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Its `_model` has `classes`, ascending integers, and `with_classes`, which gives a copy with others."""

    classes_: NDArray[Any]

    def predict(self, X: Array) -> Array:
        """The class of each row."""
        rows = self._rows_to_predict(X)
        return adopt(self.classes_[self._class_indices(rows)], rows)

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """The accuracy of `predict`. It is an error if no label of `y` is one of `classes_`."""
        predicted = self.classes_[self._class_indices(self._rows_to_predict(X))]
        labels = on_host("y", y)
        _validation.require_known_label(labels, self.classes_)
        return float(accuracy_score(labels, predicted, sample_weight=on_host("sample_weight", sample_weight)))

    def _class_indices(self, rows: Input) -> NDArray[np.intp]:
        """Each row's answer, as a place in `classes_`."""
        with self._running() as running:
            labels: NDArray[np.int64] = self._model.predict(running, rows.matrix)
        return np.searchsorted(self._model.classes, labels)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """The program may have trained a loaded model on a scaled target, which `_in_target_units` undoes."""

    def predict(self, X: Array) -> Array:
        """The estimate for each row."""
        rows = self._rows_to_predict(X)
        with self._running() as running:
            return self._in_target_units(adopt(self._model.predict(running, rows.matrix), rows))

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """R² of `predict`."""
        predicted = on_host("the prediction", self.predict(X))
        return float(r2_score(on_host("y", y), predicted, sample_weight=on_host("sample_weight", sample_weight)))

    @property
    def _target_scale(self) -> float:
        return 1.0 if self._schema is None else self._schema["target_scale"]

    def _in_target_units(self, answers: Array) -> Array:
        return answers if self._schema is None else answers * self._target_scale + self._schema["target_offset"]
