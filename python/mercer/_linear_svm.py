"""Linear support vector machines, with LIBLINEAR's objective."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from mercer import _core
from mercer._estimator import Classifier, Estimator, Regressor, column
from mercer._support import checks, validation
from mercer._support.arrays import Array, borrow, on_host
from mercer._support.distributed import Comm, together
from mercer._support.units import Units

if TYPE_CHECKING:
    from typing_extensions import Self

_SHARED_DOC = """
    C : float, default=1.0
        The weight of the loss beside the penalty.
    tol : float, default=1e-4
        On the duality gap, as a fraction of the objective. So the objective is at most this far from its minimum.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        The intercept is the weight of one more feature with this value, and is penalised. A larger value frees it.
    max_iter : int, default=1000
        The most Newton steps.
    dual, random_state
        Without effect: one solver serves all data, and makes no random choice.
    device, n_jobs, max_memory, verbose
        As in `SparseGridRegressor`.

    Attributes
    ----------
    coef_, intercept_ : arrays
    n_iter_ : int
        The Newton steps of the class that took most.
    duality_gap_ : float
        What `tol` bounds.
    device_ : str
        Where the fit ran, such as "cuda:0".
    """


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class LinearSvm(Estimator):
    """The parameters and the fitted weights, which classification and regression share."""

    _keeps_sparse = True
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    random_state: int | np.random.RandomState | None = None
    max_iter: int = 1000

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__ == __name__ and cls.__doc__:
            cls.__doc__ = cls.__doc__.rstrip() + _SHARED_DOC

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """`sample_weight` multiplies each row's loss.

        With `comm`, an mpi4py communicator, each rank passes its own rows and gets the whole model.
        """
        with together(comm, self):
            rows = self._rows_to_fit(X)
            self._check_python_parameters()
            targets = self._targets(y, rows.shape[0])
            weights = validation.sample_weights(sample_weight, rows.shape[0])
            self._train(_core.Dataset(rows.samples, sample_weight=weights, **targets))
        return self

    @property
    def coef_(self) -> Array:
        """The weights. A classifier has one row of them, or from three classes one for each class."""
        return self._shaped_weights(self._in_user_units()[0])

    @coef_.setter
    def coef_(self, weights: Array) -> None:
        self._replace(weights.toarray() if scipy.sparse.issparse(weights) else weights, self._in_user_units()[1])

    @property
    def intercept_(self) -> Array:
        """One for each row of weights. As in scikit-learn, a plain 0.0 if none was fitted."""
        intercepts = self._in_user_units()[1]
        return intercepts if self.fit_intercept or intercepts.any() else 0.0

    @intercept_.setter
    def intercept_(self, intercepts: Array) -> None:
        self._replace(self._in_user_units()[0], intercepts)

    @property
    def n_iter_(self) -> int:
        """The Newton steps of the class that took most."""
        return int(self._fitted().iterations)

    @property
    def duality_gap_(self) -> float:
        """A bound on how far the objective is above its minimum, as a fraction of it."""
        return float(self._fitted().gap)

    def _check_python_parameters(self) -> None:
        if not isinstance(self.dual, bool | np.bool_) and not (isinstance(self.dual, str) and self.dual == "auto"):
            raise checks.refusal("dual", "'auto', True or False", self.dual)
        try:
            check_random_state(self.random_state)
        except ValueError:
            raise checks.refusal("random_state", "None, a seed or a RandomState", self.random_state) from None

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        raise NotImplementedError

    def _shaped_weights(self, weights: NDArray[np.float64]) -> Array:
        raise NotImplementedError

    def _in_user_units(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return _converted(self._units, self._fitted().weights, self._model.intercepts)

    def _replace(self, weights: Array, intercepts: Array) -> None:
        rows = np.atleast_2d(np.asarray(on_host("coef_", weights), np.float64))
        if rows.shape != self._model.weights.shape:
            raise ValueError(f"coef_ must have the shape {self.coef_.shape}, not {np.shape(weights)}")
        constants = np.broadcast_to(on_host("intercept_", intercepts), len(rows)).astype(np.float64)
        rows, constants = _converted(self._units.inverse(), rows, constants)
        self._model = _core.with_linear_weights(self._model, borrow("coef_", rows).matrix, constants)


@dataclasses.dataclass(eq=False, repr=False)
class LinearSVC(Classifier, LinearSvm):
    """A linear support vector classifier, in time linear in the entries of X. Each class stands against the rest.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
        "l1" sets some weights to exactly 0, and needs the squared hinge.
    loss : "squared_hinge" or "hinge", default="squared_hinge"
    multi_class : "ovr", default="ovr"
        "crammer_singer" is refused.
    class_weight : dict or "balanced", default=None
        Factors of C. From three classes, each applies only where its class stands against the rest.
    """

    _kind = "linear-svc"
    _is_sparsified = False
    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: dataclasses.KW_ONLY
    multi_class: str = "ovr"
    class_weight: dict[Any, float] | str | None = None

    def decision_function(self, X: Array) -> Array:
        """For two classes, one score a row, positive for ``classes_[1]``. Otherwise a column for each class."""
        scores = self._answer(X, "decisions")
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def sparsify(self) -> Self:
        """Makes `coef_` a CSR matrix, until the next fit. The model itself keeps every weight."""
        self._fitted()
        self._is_sparsified = True
        return self

    def densify(self) -> Self:
        """Makes `coef_` an array again."""
        self._fitted()
        self._is_sparsified = False
        return self

    def _forget_model(self) -> None:
        super()._forget_model()
        self.__dict__.pop("_is_sparsified", None)

    def _check_python_parameters(self) -> None:
        super()._check_python_parameters()
        if checks.choice("multi_class", self.multi_class, ["ovr", "crammer_singer"]) != "ovr":
            raise checks.ParameterError("multi_class='crammer_singer' is not supported: use 'ovr'")
        hinge = self.loss == "hinge"
        if self.penalty == "l1" and (hinge or self.dual not in ("auto", False)):
            fix = "the l1 penalty needs loss='squared_hinge', and dual='auto' or False"
        elif hinge and not self.dual:
            fix = "the hinge loss needs dual='auto' or True"
        else:
            return
        given = f"penalty={self.penalty!r}, loss={self.loss!r}, dual={self.dual!r}"
        raise checks.ParameterError(f"Unsupported set of arguments: {given}; {fix}")

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        self.classes_, labels = validation.class_labels(self, y, rows)
        return {"labels": labels, "label_names": self._label_names(range(len(self.classes_)))}

    def _shaped_weights(self, weights: NDArray[np.float64]) -> Array:
        return scipy.sparse.csr_matrix(weights) if self._is_sparsified else weights


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class LinearSVR(Regressor, LinearSvm):
    """Linear support vector regression, in time linear in the entries of X.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this cost nothing.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive", default="epsilon_insensitive"
    """

    _kind = "linear-svr"
    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        return {"y": column(validation.numeric_targets(self, y, rows))}

    def _shaped_weights(self, weights: NDArray[np.float64]) -> Array:
        return weights[0]


def _converted(
    units: Units, weights: NDArray[np.float64], intercepts: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return units.target_differences(units.feature_weights(weights)), units.targets(units.biases(weights, intercepts))
