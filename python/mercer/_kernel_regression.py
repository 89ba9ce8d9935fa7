"""Kernel systems, kernel ridge regression and radial basis networks."""

from __future__ import annotations

import dataclasses
import functools
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import normalize

from mercer import _core
from mercer._estimator import Estimator, Regressor, column
from mercer._resources import resources
from mercer._stored.kernel import StoredKernel, StoredModel, checked_inputs, needs_matrix, per_item
from mercer._stored.ridge import StoredRidge, fit_ridge
from mercer._support import checks, validation
from mercer._support.arrays import Array, Input, adopt, beside, borrow, on_host
from mercer._support.callable_kernels import is_precomputed, refusal_to_save
from mercer._support.covariance import Covariance, is_scikit_learns
from mercer._support.distributed import Comm, require_alone, together
from mercer._support.parameters import scale_gamma
from mercer.kernels import Gaussian, Kernel, _checked

if TYPE_CHECKING:
    from typing_extensions import Self

SOLVERS = ("auto", "cholesky", "cg")


def kernel_solve(
    points: Array,
    rhs: Array,
    *,
    kernel: Kernel = Gaussian(),
    ridge: float,
    tol: float = 1e-4,
    solver: str = "auto",
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
    comm: Comm = None,
) -> Array:
    """Solves (K + ridge I) x = rhs, for K[i, j] = k(points[i], points[j]) and a positive definite kernel.

    Parameters
    ----------
    points : array of shape (N, d)
    rhs : array of shape (N,) or (N, R)
    ridge : float
    tol : float, default=1e-4
        On |rhs - (K + ridge I) x| / |rhs| in every column, computed afresh in float64. A miss is a ConvergenceWarning.
    solver : "auto", "cholesky" or "cg", default="auto"
        Conjugate gradients never store K. "auto" takes Cholesky where it is faster, or where `ridge` is too small.
    kernel, device, n_jobs, max_memory
        As in `kernel_sum`.
    comm : an mpi4py communicator, default=None
        Each rank passes its own rows of `points` and `rhs`, and gets those rows of x.

    Returns
    -------
    An array of the shape of `rhs`. Its precision and place follow the inputs, as in `kernel_sum`.
    """
    with together(comm):
        rows, sides = borrow("points", points), borrow("rhs", rhs, allow_vector=True)
        found, used, residual, converged = _core.kernel_solve(
            resources(device, n_jobs, max_memory),
            _checked("kernel", kernel),
            rows.matrix,
            sides.matrix,
            checks.number("ridge", ridge),
            checks.number("tol", tol),
            SOLVERS.index(checks.choice("solver", solver, SOLVERS)),
        )
    if not converged:
        fix = "raise ridge" + (", or pass rhs as float64" if sides.is_float32 else "")
        message = f"the solve by {SOLVERS[used]} reached a residual of {residual:.2g}, above tol: {fix}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return adopt(found, rows, sides).reshape(sides.shape)


class ExpansionRegressor(Regressor):
    """A weighted sum of kernels, with a column of weights for each target."""

    _is_vector = True  # Whether y had one dimension.

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self._is_vector else columns

    def _training_data(
        self, X: Array, y: Array, sample_weight: Array | None = None
    ) -> tuple[_core.Dataset, NDArray[Any]]:
        """The rows, and the targets in the shape given."""
        rows = self._rows_to_fit(X)
        targets = validation.target_columns(self, y, rows.shape[0])
        self._is_vector = targets.ndim == 1
        weights = validation.sample_weights(sample_weight, rows.shape[0])
        return _core.Dataset(rows.samples, y=column(targets), sample_weight=weights), targets

    def _extras(self) -> dict[str, Any]:
        return {"vector": self._is_vector}

    def _restore(self, extras: dict[str, Any]) -> None:
        self._is_vector = extras.get("vector", self._model.weights.shape[1] == 1)


class SolvedRegressor(ExpansionRegressor):
    """One whose weights solve a kernel system, for one target or several."""

    kernel: Any

    @property
    def solver_(self) -> str:
        """What the fit used: "cholesky" or "cg"."""
        return str(self._fitted().solver)

    @property
    def residual_(self) -> float:
        """The relative residual of the weights, in the worst column."""
        return float(self._fitted().residual)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def _target_columns(self, y: Array, rows: int) -> NDArray[np.float64]:
        """For a fit on a stored matrix."""
        targets = validation.target_columns(self, y, rows)
        self._is_vector = targets.ndim == 1
        return np.array(targets).reshape(rows, -1)

    def _to_save(self) -> Estimator:
        if isinstance(self._fitted(), StoredModel):
            raise refusal_to_save(self.kernel)
        return self


@dataclasses.dataclass(eq=False, repr=False)
class KernelRidge(SolvedRegressor):
    """Kernel ridge regression, and a drop-in for ``sklearn.kernel_ridge.KernelRidge`` that need not store the kernel.

    Parameters
    ----------
    alpha : float, or one for each target, default=1
    kernel : a name, a kernel from mercer.kernels or scikit-learn, or a callable, default="linear"
        The names are "linear", "rbf", "poly", "sigmoid", "laplacian", "chi2", "cosine", "additive_chi2" and
        "precomputed". A callable takes two rows and `kernel_params`. The matrix is stored for a kernel that Mercer's
        own cannot express. If it is not positive definite with `alpha`, the fit warns and uses least squares.
    gamma, degree, coef0
        As in scikit-learn. A `gamma` of None is 1 / n_features, and "scale" and "auto" are as for `SVC`.
    kernel_params
        Keyword arguments of a callable kernel.
    solver, tol
        As in `kernel_solve`. With centres, `tol` is about the relative error of the fitted values.
    n_centers : int, default=None
        Confines the model to the kernels at this many random training rows (Nyström's method), so that a fit is linear
        in the rows. None keeps it exact.
    centers : array of shape (n_centers, n_features), default=None
        The same for given centres, in place of `n_centers`.
    random_state : int, RandomState or None, default=None
        Decides the centres.
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.
    """

    _kind = "kernel-ridge"
    _python_kernels = ("cosine", "additive_chi2", "precomputed")
    _takes_directions = False  # The cosine kernel is the linear one on rows of length 1.

    alpha: float | Sequence[float] | NDArray[Any] = 1
    _: dataclasses.KW_ONLY
    kernel: str | Kernel | Callable[..., Any] = "linear"
    gamma: float | str | None = None
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    solver: str = "auto"
    tol: float = 1e-4
    n_centers: int | None = None
    centers: Array | None = None
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """`y` has shape (n,) or (n, n_targets). With `comm`, each rank passes its own rows and gets the whole model."""
        with together(comm, self):
            self._takes_directions = self.kernel == "cosine"
            if self.kernel == "additive_chi2" or self._has_fractional_power or needs_matrix(self.kernel, X):
                self._fit_stored(X, y, sample_weight)
                return self
            data, given = self._training_data(X, y, sample_weight)[0], dict[str, Any]()
            if self._takes_directions and self.centers is not None:
                given["centers"] = normalize(on_host("centers", self.centers))
            self._train(data, **given, **self._expression())
        return self

    def predict(self, X: Array) -> Array:
        """The estimate for each row. A precomputed kernel takes its values with the training rows."""
        if not isinstance(model := getattr(self, "_model", None), StoredRidge):
            return super().predict(X)
        return beside(X, self._shaped(model.kernel.product(model.kernel.new_inputs(self, X), model.weights)))

    @property
    def _has_fractional_degree(self) -> bool:
        return isinstance(self.degree, numbers.Real) and float(self.degree) > 0 and float(self.degree) % 1 > 0

    @property
    def _has_fractional_power(self) -> bool:
        return self.kernel in ("poly", "polynomial") and self._has_fractional_degree

    def _fit_stored(self, X: Array, y: Array, sample_weight: Array | None) -> None:
        self._forget_model()
        if self.n_centers is not None or self.centers is not None:
            raise checks.ParameterError(f"centres need a kernel that mercer.kernels can express, not {self.kernel!r}")
        kernel = self._stored_kernel(X)
        kernel.check_fit(self, matrices=4)
        targets = self._target_columns(y, rows := len(kernel.inputs))
        weights = validation.sample_weights(sample_weight, rows)
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("sample weights must be finite and not negative")
        alphas = per_item("alpha", self.alpha, targets.shape[1], "targets")
        model = fit_ridge(kernel, targets, alphas, weights if len(weights) else np.ones(rows))
        self._model = cast("_core.Model", model)
        if model.by_least_squares:
            checks.warn(
                "the kernel matrix plus alpha is not positive definite, so the weights are a least-squares solution: "
                "raise alpha, or change the kernel"
            )
        elif model.residual > self.tol:
            message = f"the solve by cholesky reached a residual of {model.residual:.2g}, above tol: raise alpha"
            checks.warn(message, ConvergenceWarning)

    def _stored_kernel(self, X: Array) -> StoredKernel:
        if is_scikit_learns(self.kernel) or is_precomputed(self.kernel):
            return StoredKernel.of(self, X, reset=True)
        rows = checked_inputs(self, X, reset=True, takes_objects=False)
        arguments = (self.kernel_params or {}) if callable(self.kernel) else {}
        if self._has_fractional_power:
            gamma = scale_gamma(rows) if self.gamma == "scale" else None if self.gamma == "auto" else self.gamma
            arguments = {"degree": self.degree, "gamma": gamma, "coef0": self.coef0}
        return StoredKernel(functools.partial(pairwise_kernels, metric=self.kernel, **arguments), rows)

    def _rows_to_fit(self, X: Array) -> Input:
        return self._as_kernel_takes(super()._rows_to_fit(X), X)

    def _rows_to_predict(self, X: Array) -> Input:
        return self._as_kernel_takes(super()._rows_to_predict(X), X)

    def _as_kernel_takes(self, rows: Input, X: Array) -> Input:
        if not self._takes_directions or rows.shape[0] == 0:
            return rows
        directions = normalize(rows.source if rows.gpu is None else on_host("X", X))
        return dataclasses.replace(borrow("X", directions), gpu=rows.gpu)

    def _expression(self) -> dict[str, str]:
        """Of a kernel of scikit-learn's. As in its own KernelRidge, a WhiteKernel adds nothing."""
        if not is_scikit_learns(self.kernel):
            return {}
        return {"kernel": str(Covariance(self.kernel, self.n_features_in_).signal)}

    def _parameters(self) -> dict[str, Any]:
        given = super()._parameters() | ({"degree": 3} if self._has_fractional_degree else {})
        if is_scikit_learns(self.kernel) and isinstance(getattr(self, "_model", None), _core.Model):
            return given | {"kernel": self._model.kernel}
        is_pythons = self.kernel in self._python_kernels or (
            callable(self.kernel) and not isinstance(self.kernel, type)
        )
        return given | {"kernel": "linear"} if is_pythons else given

    def _to_save(self) -> Estimator:
        if self._takes_directions:
            raise refusal_to_save("cosine")
        return super()._to_save()

    def _draw_seed(self) -> int | None:
        return None if self.n_centers is None else validation.seed(self.random_state)

    @property
    def dual_coef_(self) -> NDArray[np.float64]:
        """The weight of each training row or centre, with a column for each one that y has."""
        weights: NDArray[np.float64] = self._shaped(self._units.target_differences(self._fitted().weights))
        return weights

    @property
    def X_fit_(self) -> NDArray[Any]:
        """The training rows, or the centres. Those of the cosine kernel have the length 1."""
        rows: NDArray[Any] = self._units.points(self._fitted().points)
        return rows


@dataclasses.dataclass(eq=False, repr=False)
class RBFRegressor(ExpansionRegressor):
    """A radial basis network Σ_c w_c k(z_c, x), whose weights and centres both move, by Levenberg-Marquardt.

    Parameters
    ----------
    n_centers : int, default=100
        They start at random training rows, so there are no more than those.
    kernel : mercer.kernels.Gaussian, default=None
        With one scale or one per feature. None is ``Gaussian(1.0)``.
    alpha : float, default=1e-3
        The loss is the sum of the squared errors, plus ``alpha`` times that of the squared weights.
    tol : float, default=1e-3
        The fit ends once three steps in a row each lower the loss by less than this fraction of it.
    max_iter : int, default=200
        With 0, the centres stay where they start.
    random_state : int, RandomState or None, default=None
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.
    """

    _kind = "rbf"

    n_centers: int = 100
    _: dataclasses.KW_ONLY
    kernel: Gaussian | None = None
    alpha: float = 1e-3
    tol: float = 1e-3
    max_iter: int = 200
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Array, y: Array, *, comm: Comm = None) -> Self:
        """`y` has shape (n,). A `comm` of several ranks is refused."""
        require_alone(comm, self)
        rows = self._rows_to_fit(X)
        self._train(_core.Dataset(rows.samples, y=column(validation.numeric_targets(self, y, rows.shape[0]))))
        return self

    def _draw_seed(self) -> int | None:
        return validation.seed(self.random_state)

    @property
    def centers_(self) -> NDArray[Any]:
        """A row for each centre."""
        centers: NDArray[Any] = self._units.points(self._fitted().points)
        return centers

    @property
    def weights_(self) -> NDArray[np.float64]:
        """One for each centre."""
        weights: NDArray[np.float64] = self._units.target_differences(self._fitted().weights[:, 0])
        return weights

    @property
    def n_iter_(self) -> int:
        """The steps taken."""
        return int(self._fitted().iterations)
