"""Kernel systems, kernel ridge regression and radial basis networks."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from mercer import _core
from mercer._estimator import Regressor, column
from mercer._resources import resources
from mercer._support import checks, validation
from mercer._support.arrays import Array, adopt, borrow
from mercer._support.distributed import Comm, require_alone, together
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
        return tags


@dataclasses.dataclass(eq=False, repr=False)
class KernelRidge(SolvedRegressor):
    """Kernel ridge regression, and a drop-in for ``sklearn.kernel_ridge.KernelRidge`` that need not store the kernel.

    Parameters
    ----------
    alpha : float, or one for each target, default=1
    kernel : "linear", "rbf", "poly", "sigmoid" or a kernel from mercer.kernels, default="linear"
        With `alpha` on its diagonal, the kernel matrix must be positive definite.
    gamma, degree, coef0
        As in scikit-learn. A `gamma` of None is 1 / n_features, and "scale" and "auto" are as for `SVC`.
    kernel_params
        Accepted and ignored, as scikit-learn does for a kernel's name.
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

    alpha: float | Sequence[float] | NDArray[Any] = 1
    _: dataclasses.KW_ONLY
    kernel: str | Kernel = "linear"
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
            self._train(self._training_data(X, y, sample_weight)[0])
        return self

    def _draw_seed(self) -> int | None:
        return None if self.n_centers is None else validation.seed(self.random_state)

    @property
    def dual_coef_(self) -> NDArray[np.float64]:
        """The weight of each training row or centre, with a column for each one that y has."""
        weights: NDArray[np.float64] = self._shaped(self._units.target_differences(self._fitted().weights))
        return weights

    @property
    def X_fit_(self) -> NDArray[Any]:
        """The training rows, or the centres."""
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
        The fit ends once three steps in a row each lower the loss by less than this share of it.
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
