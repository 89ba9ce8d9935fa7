"""Exact nearest neighbours, as a function and with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import _core
from mercer._estimator import Estimator
from mercer._resources import resources
from mercer._support import checks
from mercer._support.arrays import Array, Input, adopt, borrow, on_host
from mercer._support.distributed import Comm, require_alone
from mercer._support.operands import Operands

if TYPE_CHECKING:
    from typing_extensions import Self

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_GRAPH_MODES = ("connectivity", "distance")
_METRICS = {"minkowski": "euclidean", "euclidean": "euclidean", "l2": "euclidean", "cosine": "cosine"}


def nearest(
    targets: Array,
    sources: Array,
    k: int,
    *,
    metric: str = "euclidean",
    among: str = "all",
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> tuple[Array, Array]:
    """Finds the exact `k` nearest sources to each target, in memory that is linear in the points.

    For a batch of B separate problems, give both arrays a first axis of length B. The results then have one too.

    Parameters
    ----------
    targets : array of shape (M, d)
    sources : array of shape (N, d)
    k : int
    metric : "euclidean" or "cosine", default="euclidean"
        A row of zeros is at the cosine distance 1 from every row.
    among : "all", "others" or "earlier", default="all"
        The sources open to target j: all, all but source j, or those before j, as a Vecchia ordering needs. The lists
        of the first targets then end in the index -1, at an infinite distance.
    device, n_jobs, max_memory
        As in `kernel_sum`.

    Returns
    -------
    distances : array of shape (M, k)
        Nearest first, and ties by the lower index. Its precision and place follow the inputs, as in `kernel_sum`.
    indices : int64 array of shape (M, k)
    """
    given = Operands(targets, sources, None)
    k = checks.integer("k", k, minimum=1)
    distances, indices = _core.nearest(
        resources(device, n_jobs, max_memory),
        given.problems or 1,
        *given.matrices[:2],
        k,
        _core.Distance[checks.choice("metric", metric, list(_core.Distance.__members__))],
        _core.Among[checks.choice("among", among, list(_core.Among.__members__))],
    )
    return given.shaped(distances, k), given.shaped(indices, k)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NearestNeighbors(Estimator):
    """Exact neighbour searches, and a drop-in for ``sklearn.neighbors.NearestNeighbors``.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm, leaf_size
        Checked and ignored: every method gives the same answers, and the number of features decides.
    metric : "minkowski", "euclidean", "l2" or "cosine", default="minkowski"
    p : float, default=2
        "minkowski" takes 2 alone.
    metric_params : dict, default=None
        It may hold `p`.
    device : "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a part of what is available.
    verbose : bool, default=False
        Shows a search's progress on standard error.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _kind = "nearest"

    n_neighbors: int = 5
    radius: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: str = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None

    def fit(self, X: Array, y: object = None, *, comm: Comm = None) -> Self:
        """Keeps a copy of the rows of `X`. `y` is ignored, and a `comm` of several ranks is refused."""
        require_alone(comm, self)
        checks.choice("algorithm", self.algorithm, _ALGORITHMS)
        checks.integer("leaf_size", self.leaf_size, minimum=1)
        _checked_radius(self.radius)
        rows = self._rows_to_fit(X)
        self._train(_core.Dataset(rows.samples))
        self._restore({})
        return self

    def kneighbors(self, X: Array = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and indices of each row's neighbours. Without `X`, each training row's among the others."""
        k = checks.integer("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, minimum=1)
        rows = self._queries(X)
        found = self._search(rows, k, _core.Among.others if X is None else _core.Among.all)
        distances, indices = (adopt(array, rows) for array in found)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Array = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> scipy.sparse.csr_matrix:
        """`kneighbors` as a sparse matrix on the host, of ones or of distances."""
        checks.choice("mode", mode, _GRAPH_MODES)
        distances, indices = (on_host("X", array) for array in self.kneighbors(X, n_neighbors))
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(distances.ravel(), indices.ravel(), starts, mode)

    def radius_neighbors(
        self, X: Array = None, radius: float | None = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """For each row, arrays of the distances and indices of the rows within `radius`: always nearest first."""
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        distances, indices, starts = self._within(X, radius)
        return (_ragged(distances, starts), _ragged(indices, starts)) if return_distance else _ragged(indices, starts)

    def radius_neighbors_graph(
        self, X: Array = None, radius: float | None = None, mode: str = "connectivity", sort_results: bool = False
    ) -> scipy.sparse.csr_matrix:
        """`radius_neighbors` as a sparse matrix, of ones or of distances."""
        checks.choice("mode", mode, _GRAPH_MODES)
        return self._graph(*self._within(X, radius), mode)

    def _queries(self, X: Array) -> Input:
        return borrow("X", self._fitted().rows) if X is None else self._rows_to_predict(X)

    def _search(self, rows: Input, k: int, among: _core.Among = _core.Among.all) -> tuple[Any, Any]:
        with self._running() as running:
            return _core.nearest_in_model(running, rows.matrix, self._model, k, among)

    def _within(self, X: Array, radius: float | None) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.int64]]:
        """As the arrays of a CSR matrix. A row whose k-th neighbour is within the radius is searched again, for 4 k."""
        radius = _checked_radius(self.radius if radius is None else radius)
        points = self._queries(on_host("X", X)).source
        rows, k, pieces = np.arange(len(points)), 16, []
        while len(rows) > 0:
            k = min(k, self.n_samples_fit_)
            distances, indices = self._search(borrow("X", points[rows].astype(np.float64)), k)
            is_cut_short = (distances[:, -1] <= radius) & (k < self.n_samples_fit_)
            kept = (distances <= radius) & ~is_cut_short[:, None] & ((indices != rows[:, None]) | (X is not None))
            pieces.append((rows.repeat(kept.sum(axis=1)), distances[kept], indices[kept]))
            rows, k = rows[is_cut_short], 4 * k
        owners, distances, indices = map(np.concatenate, zip(*pieces, strict=True))
        order = np.argsort(owners, kind="stable")
        return distances[order], indices[order], np.searchsorted(owners[order], np.arange(len(points) + 1))

    def _graph(self, distances: Array, indices: Array, starts: Array, mode: str) -> scipy.sparse.csr_matrix:
        values = distances if mode == "distance" else np.ones(len(indices))
        return scipy.sparse.csr_matrix((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _parameters(self) -> dict[str, Any]:
        metric = _METRICS[checks.choice("metric", self.metric, list(_METRICS))]
        parameters = {"p": self.p} | (self.metric_params or {})
        if self.metric == "minkowski" and (p := parameters["p"]) != 2:
            raise checks.refusal("p", "2, the Euclidean distance", p)
        if parameters.keys() != {"p"}:
            raise checks.refusal("metric_params", "None, or hold p alone", self.metric_params)
        return {"n_neighbors": self.n_neighbors, "metric": metric}

    def _restore(self, extras: dict[str, Any]) -> None:
        self.effective_metric_: str = self._model.metric
        self.effective_metric_params_: dict[str, Any] = {}
        self.n_samples_fit_ = len(self._model.rows)


def _checked_radius(radius: object) -> float:
    if not (checked := checks.number("radius", radius)) >= 0:
        raise checks.refusal("radius", "a number of at least 0", radius)
    return checked


def _ragged(values: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.object_]:
    return np.fromiter(np.split(values, starts[1:-1]), object, len(starts) - 1)
