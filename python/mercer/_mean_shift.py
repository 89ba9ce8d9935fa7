"""Mean shift clustering, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin

from mercer import _core
from mercer._estimator import Estimator
from mercer._support.arrays import Array, Input, adopt
from mercer._support.distributed import Comm, require_alone

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class MeanShift(ClusterMixin, Estimator):  # type: ignore[misc]  # scikit-learn has no annotations
    """Clusters around the modes of the density, and a drop-in for ``sklearn.cluster.MeanShift``.

    Parameters
    ----------
    bandwidth : float, default=None
        The tophat's radius, or the Gaussian's standard deviation. None takes scikit-learn's ``estimate_bandwidth``,
        and for the Gaussian the standard deviation of that tophat.
    kernel : "tophat" or "gaussian", default="tophat"
    seeds : array of shape (n_seeds, n_features), default=None
        Where to start from. None takes every row.
    bin_seeding : bool, default=False
        Starts from the cells, one bandwidth wide, that hold at least `min_bin_freq` rows.
    min_bin_freq : int, default=1
    cluster_all : bool, default=True
        If False, a training row more than a bandwidth from every centre gets the label -1.
    max_iter : int, default=300
        The most steps for a seed.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a part of what is available.
    verbose : bool, default=False
        Shows progress on standard error.

    Attributes
    ----------
    cluster_centers_, labels_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    bandwidth_ : float
        The bandwidth that was used. A loaded model that scales its features has one for each.
    device_ : str
        Where the fit ran, such as "cuda:0".
    """

    _kind = "mean-shift"

    bandwidth: float | None = None
    kernel: str = "tophat"
    seeds: Array | None = None
    bin_seeding: bool = False
    min_bin_freq: int = 1
    cluster_all: bool = True
    max_iter: int = 300

    def fit(self, X: Array, y: object = None, *, comm: Comm = None) -> Self:
        """Finds the clusters of the rows of `X`. `y` is ignored, and a `comm` of several ranks is refused."""
        require_alone(comm, self)
        self._fit(X)
        return self

    def fit_predict(self, X: Array, y: object = None) -> Array:
        """`labels_` after a fit, as the same kind of array as `X`."""
        rows = self._fit(X)
        return adopt(self.labels_, rows)

    def predict(self, X: Array) -> Array:
        """The nearest centre to each row."""
        return self._answer(X, "labels")

    def _fit(self, X: Array) -> Input:
        rows = self._rows_to_fit(X)
        self._train(_core.Dataset(rows.samples))
        self._restore({})
        return rows

    def _restore(self, extras: dict[str, Any]) -> None:
        self.cluster_centers_: NDArray[np.floating[Any]] = self._units.points(self._model.centres.copy())
        self.labels_: NDArray[np.int64] = self._model.labels.copy()
        self.n_iter_ = self._model.iterations
        self.bandwidth_ = self._units.lengths(self._model.bandwidth)
