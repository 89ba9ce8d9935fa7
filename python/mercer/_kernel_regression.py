"""Kernel systems, kernel ridge regression and radial basis networks."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from mercer import _checks, _core, _validation, kernels
from mercer._arrays import Array, Input, adopt, borrow
from mercer._distributed import Comm, require_alone, together
from mercer._estimator import Regressor
from mercer._resources import resources
from mercer._stored_parameters import parse_kernel
from mercer.kernels import Gaussian, Kernel, _checked

if TYPE_CHECKING:
    from typing_extensions import Self

SOLVERS = ("auto", "cholesky", "cg")


def warn_unless_solved(summary: _core.SolveSummary, fix: str) -> None:
    if not summary.converged:
        message = f"the solve by {summary.solver} reached a residual of {summary.residual:.2g}, above tol: {fix}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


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
        found, summary = _core.kernel_solve(
            resources(device, n_jobs, max_memory),
            _checked("kernel", kernel),
            rows.matrix,
            sides.matrix,
            _checks.number("ridge", ridge),
            _checks.number("tol", tol),
            _checks.choice("solver", solver, SOLVERS),
        )
    warn_unless_solved(summary, "raise ridge" + (", or pass rhs as float64" if sides.is_float32 else ""))
    return adopt(found, rows, sides).reshape(sides.shape)


class ExpansionRegressor(Regressor):
    """A weighted sum of kernels, with a column of weights for each target."""

    _is_vector = True  # Whether y had one dimension.

    def predict(self, X: Array) -> Array:
        """The estimate for each row."""
        return self._shaped(super().predict(X))

    def _shaped(self, columns: Array) -> Array:
        return columns[:, 0] if self._is_vector else columns

    def _training_data(self, X: Array, y: Array) -> tuple[Input, Input]:
        self._forget_model()
        rows = _validation.features(self, X, reset=True)
        targets = _validation.target_columns(self, y, rows.shape[0])
        self._is_vector = targets.ndim == 1
        return rows, borrow("y", targets, allow_vector=True)

    def _warn_if_collapsed(self) -> None:
        if self._model.collapsed:
            warnings.warn(
                "the model gives one value to nearly every input: scale the data with StandardScaler, or change the "
                "kernel's scale",
                stacklevel=3,
            )

    def _extras(self) -> dict[str, Any]:
        return {"vector": self._is_vector}

    def _restore(self, extras: dict[str, Any]) -> None:
        self._is_vector = extras.get("vector", self._model.weights.shape[1] == 1)


class SolvedRegressor(ExpansionRegressor):
    """One whose weights solve a kernel system, for one target or several."""

    @property
    def solver_(self) -> str:
        """What the fit used: "cholesky" or "cg"."""
        return str(self._fitted().summary.solver)

    @property
    def residual_(self) -> float:
        """The relative residual of the weights, in the worst column."""
        return float(self._fitted().summary.residual)

    @property
    def device_(self) -> str:
        """Where the fit ran, such as "cuda:0". With ``device="auto"``, each later call chooses for itself."""
        return str(self._fitted().summary.device)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KernelRidge(SolvedRegressor):
    """Kernel ridge regression, and a drop-in for ``sklearn.kernel_ridge.KernelRidge`` that need not store the kernel.

    Parameters
    ----------
    alpha : float, or one for each target, default=1
    kernel : "linear", "rbf", "poly", "sigmoid" or a kernel from mercer.kernels, default="linear"
        With `alpha` on its diagonal, the kernel matrix must be positive definite.
    gamma, degree, coef0
        As in scikit-learn. A `gamma` of None is 1 / n_features.
    kernel_params
        Accepted and ignored, as scikit-learn does for a kernel's name.
    solver, tol
        As in `kernel_solve`.
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.
    """

    _kind = "kernel-ridge"
    _model: _core.KernelRidgeModel

    def __init__(
        self,
        alpha: float | Sequence[float] | NDArray[Any] = 1,
        *,
        kernel: str | Kernel = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        solver: str = "auto",
        tol: float = 1e-4,
        device: str = "auto",
        n_jobs: int | None = None,
        max_memory: float | None = None,
        verbose: int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.solver = solver
        self.tol = tol
        self.device = device
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.verbose = verbose

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """`y` has shape (n,) or (n, n_targets). With `comm`, each rank passes its own rows and gets the whole model."""
        with together(comm, self):
            rows, targets = self._training_data(X, y)
            weights = _validation.sample_weights(sample_weight, rows.shape[0])
            kernel, alpha = self._core_kernel(rows.shape[1]), np.array(_checks.per_feature("alpha", self.alpha))
            tol, solver = _checks.number("tol", self.tol), _checks.choice("solver", self.solver, SOLVERS)
            with self._running() as running:
                self._model = _core.fit_kernel_ridge(
                    running, rows.matrix, targets.matrix, weights, kernel, alpha, tol, solver
                )
        warn_unless_solved(self._model.summary, "raise alpha, or scale the data")
        self._warn_if_collapsed()
        return self

    @property
    def dual_coef_(self) -> NDArray[np.float64]:
        """The weight of each training row, in the shape of y."""
        weights: NDArray[np.float64] = self._shaped(self._units.target_differences(self._fitted().weights))
        return weights

    @property
    def X_fit_(self) -> NDArray[Any]:
        """The training rows."""
        rows: NDArray[Any] = self._units.points(self._fitted().points)
        return rows

    def _core_kernel(self, features: int) -> _core.Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel._to_core()
        if self.kernel not in ("linear", "rbf", "poly", "polynomial", "sigmoid", "laplacian", "chi2"):
            expected = "'linear', 'rbf', 'poly', 'sigmoid', 'laplacian', 'chi2' or an object from mercer.kernels"
            raise _checks.refusal("kernel", expected, self.kernel)
        default_gamma = 1 if self.kernel == "chi2" else 1 / max(features, 1)
        gamma = default_gamma if self.gamma is None else _checks.number("gamma", self.gamma)
        coef0, degree = _checks.number("coef0", self.coef0), _checks.number("degree", self.degree)
        if self.kernel == "linear":
            return kernels.Linear()._to_core()
        if self.kernel == "rbf":
            return _core.Kernel.rbf(gamma)
        if self.kernel == "laplacian":
            return kernels.Laplacian(1 / gamma if gamma else np.inf)._to_core()
        if self.kernel == "chi2":
            return kernels.Chi2(gamma)._to_core()
        if self.kernel == "sigmoid":
            return kernels.Sigmoid(gamma, coef0)._to_core()
        if not (degree.is_integer() and 0 <= degree <= _checks.INT32_MAX):
            raise _checks.refusal("degree", "a whole number of at least 0", self.degree)
        return kernels.Polynomial(int(degree), gamma, coef0)._to_core()

    def _restore(self, extras: dict[str, Any]) -> None:
        super()._restore(extras)
        if not extras:
            self.kernel = parse_kernel(str(self._model.kernel))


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
    _model: _core.RbfModel

    def __init__(
        self,
        n_centers: int = 100,
        *,
        kernel: Gaussian | None = None,
        alpha: float = 1e-3,
        tol: float = 1e-3,
        max_iter: int = 200,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        max_memory: float | None = None,
        verbose: int = False,
    ) -> None:
        self.n_centers = n_centers
        self.kernel = kernel
        self.alpha = alpha
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.verbose = verbose

    def fit(self, X: Array, y: Array, *, comm: Comm = None) -> Self:
        """`y` has shape (n,). A `comm` of several ranks is refused."""
        require_alone(comm, self)
        options = (
            _checks.integer("n_centers", self.n_centers, minimum=1),
            _checked("kernel", Gaussian() if self.kernel is None else self.kernel),
            _checks.number("alpha", self.alpha),
            _checks.number("tol", self.tol),
            _checks.integer("max_iter", self.max_iter, minimum=0),
            _validation.seed(self.random_state),
        )
        self._forget_model()
        rows = _validation.features(self, X, reset=True)
        targets = borrow("y", _validation.numeric_targets(self, y, rows.shape[0]), allow_vector=True)
        with self._running() as running:
            self._model = _core.fit_rbf(running, rows.matrix, targets.matrix, *options)
        if not self._model.converged:
            message = (
                f"after max_iter={self.max_iter} steps, each still lowers the loss by {self._model.gain:.2g} of it"
            )
            warnings.warn(message + ": raise max_iter or tol", ConvergenceWarning, stacklevel=2)
        self._warn_if_collapsed()
        return self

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
