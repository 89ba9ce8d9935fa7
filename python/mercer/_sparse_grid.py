"""Regression and classification on sparse grids."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mercer import _core
from mercer._estimator import Classifier, Estimator, Regressor, column
from mercer._support import validation
from mercer._support.arrays import Array
from mercer._support.distributed import Comm, together

if TYPE_CHECKING:
    from typing_extensions import Self

_SHARED_DOC = """
    Parameters
    ----------
    level : int, default=3
        The fit starts from all points with sum(l - 1) < level. At most 24.
    basis : "modified", "hat" or "boundary", default="modified"
        Hats are 0 at the edges of the training range. Modified hats extrapolate to them. "boundary" adds points on
        them, 3**n_features at level 1.
    alpha : float, default=1e-5
        The weight of the penalty beside the mean squared error.
    penalty : "identity" or "level", default="identity"
        The sum of the squared coefficients, each multiplied by 4**sum(l - 1) for "level".
    refinements : int, default=0
        How often to add points and solve again.
    refine_points : int, default=10
        Each time, this many points get all their children: those of largest coefficient that lack one.
    coarsen_threshold : float, default=0
        At the end, childless points of smaller coefficient go, and the rest are solved for again.
    early_stopping : bool, default=False
        Holds out `validation_fraction` of the rows, which `random_state` chooses, and keeps the grid that does best on
        them. Refinement stops after `n_iter_no_change` grids that do no better.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=3
    random_state : int or RandomState, default=None
    tol : float, default=1e-6
        The relative residual at which conjugate gradients end.
    max_iter : int, default=10000
        The most steps of one solve.
    device : "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. Rows that do not fit stream through. None takes a part of what is available.
    verbose : bool, default=False
        Shows progress on standard error.

    Attributes
    ----------
    levels_, indices_ : arrays of shape (n_points, n_features)
    coordinates_ : array of shape (n_points, n_features)
        Where the points lie, in the features' units.
    coef_ : array of shape (n_points,), or from three classes (n_classes, n_points)
    n_iter_ : int
        The steps of all the solves.
    residual_ : float
        The relative residual of `coef_`.
    validation_errors_ : array
        With `early_stopping`, the held-out mean squared error of each grid that was tried.
    device_ : str
        Where the fit ran, such as "cuda:0".
    """


@dataclasses.dataclass(eq=False, repr=False)
class SparseGridEstimator(Estimator):
    """The parameters and the fitted grid, which regression and classification share."""

    level: int = 3
    _: dataclasses.KW_ONLY
    basis: str = "modified"
    alpha: float = 1e-5
    penalty: str = "identity"
    refinements: int = 0
    refine_points: int = 10
    coarsen_threshold: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 3
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-6
    max_iter: int = 10000

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__ == __name__ and cls.__doc__:
            cls.__doc__ = cls.__doc__.rstrip() + "\n" + _SHARED_DOC

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """Features are mapped to [0, 1] by their range in the rows of positive weight.

        With `comm`, an mpi4py communicator, each rank passes its own rows and gets the whole model.
        """
        with together(comm, self):
            rows = self._rows_to_fit(X)
            targets = self._targets(y, rows.shape[0])
            weights = validation.sample_weights(sample_weight, rows.shape[0])
            self._train(_core.Dataset(rows.samples, sample_weight=weights, **targets))
        return self

    @property
    def levels_(self) -> NDArray[np.int32]:
        """Each point's level along each feature."""
        return np.reshape(self._fitted().levels, (-1, self._model.features))

    @property
    def indices_(self) -> NDArray[np.int32]:
        """Each point's index along each feature."""
        return np.reshape(self._fitted().indices, (-1, self._model.features))

    @property
    def coordinates_(self) -> NDArray[np.float64]:
        """Where the points lie, in the features' units."""
        fraction = self.indices_ / 2.0**self.levels_
        return np.asarray(self._units.points((1 - fraction) * self._model.low + fraction * self._model.high))

    @property
    def coef_(self) -> NDArray[np.floating[Any]]:
        """Each point's coefficient, or from three classes a row of them for each class."""
        columns: NDArray[np.floating[Any]] = self._fitted().coefficients
        return columns[:, 0] if columns.shape[1] == 1 else columns.T

    @property
    def n_iter_(self) -> int:
        """The steps of all the solves."""
        return int(self._fitted().iterations)

    @property
    def residual_(self) -> float:
        """The relative residual of `coef_`."""
        return float(self._fitted().residual)

    @property
    def validation_errors_(self) -> NDArray[np.float64]:
        """With `early_stopping`, the held-out mean squared error of each grid that was tried."""
        return np.asarray(self._fitted().validation_errors)

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        raise NotImplementedError

    def _draw_seed(self) -> int | None:
        return validation.seed(self.random_state) if self.early_stopping else None


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class SparseGridRegressor(Regressor, SparseGridEstimator):
    """Penalised least squares on a sparse grid, in time linear in the rows. It suits many rows of few features.

    The grid fits the target less its mean, `intercept_`. With ``center_y=False`` it fits the target as it is, as SG++
    does, and the penalty pulls the answers toward 0.
    """

    _kind = "grid-regressor"
    center_y: bool = True

    @property
    def intercept_(self) -> float:
        """What is added to the grid's sum: the weighted mean of the training targets, or 0."""
        return float(getattr(self._fitted(), "intercept", 0))

    def predict(self, X: Array) -> Array:
        """The estimate for each row. Features are clipped to their training range."""
        return super().predict(X)

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        return {"y": column(validation.numeric_targets(self, y, rows))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of 0.1.0 has no `center_y`, and any model in it is uncentred."""
        super().__setstate__({"center_y": "_model" not in state} | state)


class SparseGridClassifier(Classifier, SparseGridEstimator):
    """Fits +1 for a class and -1 for the rest on one sparse grid, for all classes in one solve."""

    _kind = "grid-classifier"

    def decision_function(self, X: Array) -> Array:
        """For two classes, one score a row, positive for ``classes_[1]``. Otherwise a column for each class."""
        scores = self._answer(X, "decisions")
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def _targets(self, y: Array, rows: int) -> dict[str, Any]:
        self.classes_, labels = validation.class_labels(self, y, rows)
        return {"labels": labels}
