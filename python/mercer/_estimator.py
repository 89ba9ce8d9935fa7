"""What all estimators share: their way to the C++ side's `fit` and `predict`, and into and out of a file."""

from __future__ import annotations

import dataclasses
import numbers
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from mercer import _core
from mercer._resources import ProgressCallback, byte_budget, progress_line, resources
from mercer._support import checks, validation
from mercer._support.arrays import Array, Input, adopt, borrow, borrow_rows, on_host
from mercer._support.parameters import plain, table_of
from mercer._support.schema import Schema, encode
from mercer._support.units import Units

ESTIMATORS_BY_KIND: dict[str, type[Estimator]] = {}


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class RunParameters:
    device: str = "auto"
    n_jobs: int | None = None
    max_memory: float | None = None
    verbose: int = False


class Estimator(RunParameters, BaseEstimator):  # type: ignore[misc]  # scikit-learn has no annotations
    """A subclass is a dataclass of its parameters. If it names a `_kind`, `load` gives it for files of that kind."""

    _kind: ClassVar[str]
    _model: _core.Model
    _keeps_sparse: ClassVar[bool] = False  # Otherwise sparse rows are made dense.
    _counts_further_features: ClassVar[bool] = False  # Those by which a LIBSVM file is wider than the training file.
    _python_kernels: ClassVar[tuple[str, ...]] = ()  # The names of kernels that the kind's table lacks.
    _schema: Schema | None = None  # Set by `load`: how raw rows become the model's features.
    _units = Units()  # Set by `load`: how the model's own arrays become the fitted attributes.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "_kind" in vars(cls):
            ESTIMATORS_BY_KIND.setdefault(cls._kind, cls)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def device_(self) -> str:
        """Where the fit ran, such as "cuda:0". With ``device="auto"``, each later call chooses for itself."""
        return str(self._fitted().device)

    def _fitted(self) -> _core.Model:
        check_is_fitted(self)
        return self._model

    def _resources(self, on_progress: ProgressCallback | None = None) -> _core.Resources:
        return resources(self.device, self.n_jobs, self.max_memory, on_progress)

    @contextmanager
    def _running(self) -> Iterator[_core.Resources]:
        """The resources for a long call, whose progress shows if `verbose`."""
        with progress_line(self.verbose) as on_progress:
            yield self._resources(on_progress)

    # Fitting.

    def _forget_model(self) -> None:
        """A fit starts with this, so that one that fails does not leave the old model under new attributes."""
        for name in ("_model", "_schema", "_units"):
            self.__dict__.pop(name, None)

    def _rows_to_fit(self, X: Array) -> Input:
        self._forget_model()
        return validation.features(self, X, reset=True, keep_sparse=self._keeps_sparse)

    def _parameters(self) -> dict[str, Any]:
        """Those of the kind's table that this class has, with None for what only Python can hold."""
        table = table_of(self._kind)
        given = {name: getattr(self, name) for name in table if hasattr(self, name)}
        if "random_state" in given and not isinstance(given["random_state"], numbers.Integral):
            given["random_state"] = None
        if isinstance(given.get("kernel"), str):  # An expression is an object here.
            checks.choice("kernel", given["kernel"], [*table["kernel"].choices, *self._python_kernels])
        return given

    def _draw_seed(self) -> int | None:
        """From a `random_state` that is no integer, if this fit makes a random choice."""
        return None

    def _train(self, data: _core.Dataset, extra: object = None, **parameters: Any) -> Any:
        """Sets the model, and returns what the fit noted."""
        parameters = self._parameters() | parameters
        if parameters.get("random_state", 0) is None:
            parameters["random_state"] = self._draw_seed()
        with self._running() as running:
            self._model, problems, notes = _core.fit(running, self._kind, data, plain(parameters), extra)
        self._warn(problems)
        return notes

    def _warn(self, problems: Iterable[_core.FitWarning], convergence_prefix: str = "") -> None:
        for problem in problems:
            message = problem.message.replace("`normalize=standard`", "StandardScaler").replace("`", "")
            if problem.cause == _core.Cause.not_converged:
                checks.warn(convergence_prefix + message, ConvergenceWarning)
            elif problem.cause == _core.Cause.poor_fit:
                checks.warn(message)

    # Predicting.

    def _rows_to_predict(self, X: Array) -> Input:
        check_is_fitted(self)
        if self._schema is None:
            return validation.features(self, X, reset=False, keep_sparse=self._keeps_sparse)
        features = encode(self._schema, X, byte_budget(self.max_memory), allow_sparse=self._keeps_sparse)
        if features.shape[1] > (known := self._model.features) and not self._counts_further_features:
            warnings.warn(f"X has {features.shape[1]} features, and those beyond {known} are left out", stacklevel=3)
            features = features[:, :known]
        return borrow_rows(features)

    def _output(self, rows: Input, name: str) -> Any:
        """One member of the C++ side's `Predictions`, where it left it."""
        with self._running() as running:
            return getattr(self._model.predict(running, rows.samples, **{name: True}), name)

    def _answer(self, X: Array, name: str) -> Array:
        """That member, as the same kind of array as `X`."""
        rows = self._rows_to_predict(X)
        return adopt(self._output(rows, name), rows)

    # Files.

    def _to_save(self) -> Estimator:
        """The estimator that a file holds in place of this one."""
        return self

    def _extras(self) -> dict[str, Any]:
        """Fitted attributes that `_model` lacks, as JSON can hold them."""
        return {}

    def _restore(self, extras: dict[str, Any]) -> None:
        """`load` ends with this. A file from the program or from C++ has no extras."""


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Its model's `classes` are ascending integers, which stand for `classes_`."""

    classes_: NDArray[Any]

    def predict(self, X: Array) -> Array:
        """The class of each row."""
        rows = self._rows_to_predict(X)
        return adopt(self.classes_[self._class_indices(rows)], rows)

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """The accuracy of `predict`. It is an error if no label of `y` is one of `classes_`."""
        predicted = self._host_labels(X)
        labels = on_host("y", y)
        validation.require_known_label(labels, self.classes_)
        return float(accuracy_score(labels, predicted, sample_weight=on_host("sample_weight", sample_weight)))

    def _host_labels(self, X: Array) -> NDArray[Any]:
        return self.classes_[self._class_indices(self._rows_to_predict(X))]

    def _class_indices(self, rows: Input) -> NDArray[np.intp]:
        """Each row's answer, as a place in `classes_`."""
        labels: NDArray[np.int64] = self._output(rows, "labels")
        return np.searchsorted(self._model.classes, labels)

    def _parameters(self) -> dict[str, Any]:
        given = super()._parameters()
        return given | {"class_weight": self._class_weight()} if "class_weight" in given else given

    def _class_weight(self) -> Any:
        """The C++ side knows the classes by their text."""
        weights = getattr(self, "class_weight", None)
        if not isinstance(weights, dict):
            return weights
        text = validation.label_text(getattr(self, "classes_", np.empty(0)))
        return {text.get(label, label): weight for label, weight in weights.items()}

    def _label_names(self, codes: Iterable[int]) -> dict[int, str] | None:
        """The text of each class by its integer, if the weights need it."""
        if not isinstance(getattr(self, "class_weight", None), dict):
            return None
        return dict(zip(codes, validation.label_text(self.classes_).values(), strict=True))


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """The program may have trained a loaded model on a scaled target, which `_target_units` undoes."""

    def predict(self, X: Array) -> Array:
        """The estimate for each row."""
        return self._shaped(self._target_units.targets(self._answer(X, "values")))

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """R² of `predict`."""
        predicted = on_host("the prediction", self.predict(X))
        return float(r2_score(on_host("y", y), predicted, sample_weight=on_host("sample_weight", sample_weight)))

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if columns.shape[1] == 1 else columns

    @property
    def _target_units(self) -> Units:
        schema = self._schema
        return Units() if schema is None else Units(None, None, schema["target_offset"], schema["target_scale"])


def column(values: NDArray[Any]) -> _core.BorrowedMatrix:
    """Targets as a `Dataset` takes them."""
    return borrow("y", values, allow_vector=True).matrix
