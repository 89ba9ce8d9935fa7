"""What the five support vector machines share."""

from __future__ import annotations

import dataclasses
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from mercer import _core
from mercer._estimator import Estimator
from mercer._support import validation
from mercer._support.arrays import Array, Input
from mercer._support.callable_kernels import count_rows, is_precomputed, kernel_values, refusal_to_save
from mercer._support.distributed import Checkpoint, Comm, each, is_first_rank, is_sharded, together
from mercer.kernels import Kernel, Linear

if TYPE_CHECKING:
    from typing_extensions import Self


_SHARED_DOCUMENTATION = """
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed", one of mercer.kernels or a callable, default="rbf"
        A callable takes two sets of rows and returns their kernel matrix. Only the names use `degree`, `gamma` and
        `coef0`. `gamma` is a number, "scale" for 1 / (n_features * X.var()), or "auto" for 1 / n_features.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that counts as solved. It is LIBSVM's for a problem of
        ordinary size, and relative to the decision function where that is smaller.
    max_iter : int, default=-1
        The most steps for one decision function. -1 takes max(1e7, 100 × its rows).
    shrinking : bool, default=True
        Whether large problems set aside the rows that have settled. The result meets `tol` either way.
    solver : "exact" or "chunked", default="exact"
        "chunked" first solves chunks of at most `chunk_size` rows apart, and pools their support vectors with the
        fraction `chunk_keep` of the other rows, until one chunk is left. It ends in the exact solver, and gives the
        same model.
    chunk_size : int, default=4096
    chunk_keep : float, default=0.05
    cache_size : float, default=200
        Ignored. The cache takes under 1 GB a thread, or what `max_memory` allows.
    verbose : bool, default=False
        Shows progress and a summary on standard error.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a part of what is available.

    The fitted attributes are scikit-learn's, with `objective_` and `device_`. The model's arrays are read-only.
    """


def _usable_weights(sample_weight: Array | None, rows: int) -> NDArray[np.float64]:
    """As in scikit-learn, a negative weight leaves its row out."""
    weights = validation.given_weights(sample_weight, rows)
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity")
    if not any(each(sample_weight is None or bool((weights > 0).any()))):
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    if negative := np.count_nonzero(weights < 0):
        warnings.warn(f"rows with a negative sample_weight are left out: {negative} of {rows}", stacklevel=4)
    return np.maximum(weights, 0)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Svm(Estimator):
    """The subclasses are dataclasses too, so each names only the parameters that it adds."""

    _keeps_sparse = True
    _counts_further_features = True
    kernel: str | Kernel | Callable[[Any, Any], Any] = "rbf"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    solver: str = "exact"
    chunk_size: int = 4096
    chunk_keep: float = 0.05
    cache_size: float = 200
    max_iter: int = -1

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and cls.__module__.startswith("mercer.") and "Parameters\n" in cls.__doc__:
            cls.__doc__ = cls.__doc__.rstrip() + _SHARED_DOCUMENTATION

    def fit(
        self,
        X: Array,
        y: Array,
        sample_weight: Array | None = None,
        *,
        comm: Comm = None,
        checkpoint: Checkpoint = None,
    ) -> Self:
        """Trains on the rows of `X`. `sample_weight` multiplies the bound on each row's coefficient.

        With `comm`, an mpi4py communicator, each rank passes its own rows and gets the whole model. `checkpoint` names
        a file in which the fit saves its progress, and from which it goes on.
        """
        with together(comm, self, checkpoint):
            return self._fit(self._training_data(X, y, sample_weight))

    @property
    def support_(self) -> NDArray[np.int64]:
        """Each support vector's row in the training data."""
        rows: NDArray[np.int64] = self._fitted().support_rows
        return rows

    @property
    def support_vectors_(self) -> Array:
        """In the training data's form and precision, grouped by class. Empty for a precomputed or callable kernel."""
        return self._units.points(self._scaled_support_vectors())

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors: of each class, for a classifier."""
        return np.array([len(self.support_)], np.int32)

    @property
    def dual_coef_(self) -> Array:
        """A column for each support vector. A classifier has n_classes - 1 rows, in LIBSVM's layout."""
        return self._in_training_form(self._units.target_differences(self._scaled_dual_coefficients()))

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """The constant in each decision function."""
        intercepts = self._scaled_intercepts()
        if self._is_linear() and self._units.factors is not None:
            intercepts = self._units.biases(self._primal_weights(), intercepts)
        return np.asarray(self._units.targets(intercepts))

    @property
    def coef_(self) -> Array:
        """Each decision function's weights of the features. Linear kernel only."""
        if not self._is_linear():
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._units.target_differences(self._units.feature_weights(self._primal_weights()))
        (weights.data if scipy.sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    @property
    def n_iter_(self) -> Any:
        """The solver's steps: for each pair of classes, for a classifier."""
        return int(self._fitted().iterations.sum())

    @property
    def fit_status_(self) -> int:
        """0 if the fit met `tol`, else 1."""
        return 0 if self._fitted().converged else 1

    @property
    def objective_(self) -> NDArray[np.float64]:
        """Each decision function's dual objective: LIBSVM's ``obj``."""
        objectives: NDArray[np.float64] = self._fitted().objectives
        return objectives

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = not self._is_precomputed
        return tags

    # What a formulation supplies.

    def _targets(self, y: Array, weights: NDArray[np.float64], rows: int) -> dict[str, Any]:
        """`y` as the arguments of a `Dataset`."""
        return {}

    # The model's own arrays, before `_units`.

    def _scaled_support_vectors(self) -> Array:
        model = self._fitted()
        if model.kernel == "precomputed":
            return np.empty((0, 0))
        if hasattr(model, "support_vectors"):
            return model.support_vectors
        values, columns, starts = (
            getattr(model, f"support_vectors.{part}") for part in ("values", "columns", "row_starts")
        )
        return scipy.sparse.csr_matrix((values[:, 0], columns, starts), (len(starts) - 1, model.features), copy=True)

    def _scaled_dual_coefficients(self) -> NDArray[np.float64]:
        coefficients: NDArray[np.float64] = np.atleast_2d(self._fitted().coefficients)
        return coefficients

    def _scaled_intercepts(self) -> NDArray[np.float64]:
        return np.array([self._fitted().intercept])

    def _is_linear(self) -> bool:
        return bool(self._fitted().kernel == str(Linear()._to_core()))

    def _primal_weights(self) -> Array:
        return self._in_training_form(self._scaled_dual_coefficients()) @ self._scaled_support_vectors()

    # Fitting.

    @property
    def _is_precomputed(self) -> bool:
        return is_precomputed(self.kernel)

    def _training_data(self, X: Array, y: Array, sample_weight: Array | None) -> _core.Dataset:
        self._forget_model()
        self.__dict__.pop("_training_input", None)
        if is_sharded() and (callable(self.kernel) or self._is_precomputed):
            raise ValueError("a precomputed or callable kernel cannot be sharded: pass the features and a named kernel")
        if callable(self.kernel):
            self._training_input = X
            rows = kernel_values(self.kernel(X, X), (count_rows(X),) * 2)
        else:
            self._refuse_sparse_kernel(X)
            rows = self._rows_to_fit(X)
        if self._is_precomputed and rows.shape[0] != rows.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix, but X has shape {rows.shape}")
        local_rows, *widths = getattr(X, "shape", rows.shape[: 1 if callable(self.kernel) else 2])
        self.shape_fit_ = (sum(each(local_rows)), *widths)
        weights = _usable_weights(sample_weight, rows.shape[0])
        return _core.Dataset(rows.samples, sample_weight=weights, **self._targets(y, weights, rows.shape[0]))

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | ({"kernel": "precomputed"} if callable(self.kernel) else {})

    def _fit(self, data: _core.Dataset) -> Self:
        self._train(data)
        if self.verbose and is_first_rank():
            model = self._model
            print(
                f"{type(self).__name__} on {model.device}: {len(model.support_rows):,} support vectors, "
                f"{model.iterations.sum():,} steps, objective {model.objectives.sum():.6g}",
                file=sys.stderr,
            )
        return self

    def _warn(self, problems: Iterable[_core.FitWarning], convergence_prefix: str = "") -> None:
        """Filters that were written for scikit-learn match the start."""
        advice = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
        super()._warn(problems, f"Solver terminated early (max_iter={self.max_iter}).  {advice} Here ")

    # Predicting.

    def _refuse_sparse_kernel(self, X: Array) -> None:
        if self._is_precomputed and scipy.sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray()")

    def _rows_to_predict(self, X: Array) -> Input:
        check_is_fitted(self)
        if callable(self.kernel):
            return kernel_values(self.kernel(X, self._training_input), (count_rows(X), self._model.features))
        self._refuse_sparse_kernel(X)
        return super()._rows_to_predict(X)

    def _in_training_form(self, array: NDArray[Any]) -> Array:
        return array if hasattr(self._model, "support_vectors") else scipy.sparse.csr_matrix(array)

    # Files.

    def _to_save(self) -> Estimator:
        if callable(self.kernel):
            raise refusal_to_save(self.kernel)
        return self

    def _extras(self) -> dict[str, Any]:
        return {"training_rows": self.shape_fit_[0]} if hasattr(self, "shape_fit_") else {}

    def _restore(self, extras: dict[str, Any]) -> None:
        if "training_rows" in extras:
            self.shape_fit_ = (extras["training_rows"], self._model.features)
