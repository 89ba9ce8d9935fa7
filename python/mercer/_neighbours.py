"""Exact nearest neighbours, as a function and with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import _core
from mercer._estimator import Estimator
from mercer._resources import resources
from mercer._support import checks
from mercer._support.arrays import Array, Input, adopt, beside, borrow, on_host
from mercer._support.distributed import Comm, require_alone
from mercer._support.operands import Operands
from mercer._support.pairwise_search import Pairs, PairwiseSearch, checked_rows

if TYPE_CHECKING:
    from typing_extensions import Self

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_SYNONYMS = {"l2": "euclidean", "p": "minkowski", "infinity": "chebyshev"}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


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
    metric : any of scikit-learn's, a callable or "precomputed", default="minkowski"
        The Euclidean and cosine distances have Mercer's search. Any other, and any between many very sparse rows, is
        computed for every pair, on the host.
    p, metric_params
        As in scikit-learn.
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
    metric: str | Callable[..., float] = "minkowski"
    p: float | None = 2
    metric_params: dict[str, Any] | None = None

    def fit(self, X: Array, y: object = None, *, comm: Comm = None) -> Self:
        """Keeps a copy of the rows of `X`. `y` is ignored, and a `comm` of several ranks is refused."""
        require_alone(comm, self)
        checks.choice("algorithm", self.algorithm, _ALGORITHMS)
        checks.integer("leaf_size", self.leaf_size, minimum=1)
        _checked_radii(self.radius, 1)
        metric, parameters = self._effective_metric()
        X = _rows_of(X)
        if metric in ("euclidean", "cosine") and not parameters and not _stays_sparse(X):
            self._train(_core.Dataset(self._rows_to_fit(X).samples))
        else:
            self._forget_model()
            checks.integer("n_neighbors", self.n_neighbors, minimum=1)
            search = PairwiseSearch(checked_rows(self, X, metric, reset=True), metric, parameters)
            self._model = cast("_core.Model", search)
        self._restore({})
        return self

    def kneighbors(self, X: Array = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and indices of each row's neighbours. Without `X`, each training row's among the others."""
        k = checks.integer("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, minimum=1)
        if (search := self._pairwise) is not None:
            distances, indices = (beside(X, array) for array in search.nearest(self._host_queries(X), k))
        else:
            rows = self._queries(X)
            found = self._search(rows, k, _core.Among.others if X is None else _core.Among.all)
            distances, indices = (adopt(array, rows) for array in found)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Array = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> scipy.sparse.csr_matrix:
        """`kneighbors` as a sparse matrix on the host, of ones or of distances."""
        _check_mode(mode)
        distances, indices = (on_host("X", array) for array in self.kneighbors(X, n_neighbors))
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(distances.ravel(), indices.ravel(), starts, mode)

    def radius_neighbors(
        self, X: Array = None, radius: Array = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """For each row, arrays of the distances and indices of the rows within `radius`, which may differ by row.

        They are in the order of their indices, or with `sort_results` nearest first.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        distances, indices, starts = self._within(X, radius, sort_results)
        return (_ragged(distances, starts), _ragged(indices, starts)) if return_distance else _ragged(indices, starts)

    def radius_neighbors_graph(
        self, X: Array = None, radius: Array = None, mode: str = "connectivity", sort_results: bool = False
    ) -> scipy.sparse.csr_matrix:
        """`radius_neighbors` as a sparse matrix, of ones or of distances."""
        _check_mode(mode)
        return self._graph(*self._within(X, radius, sort_results), mode)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags

    @property
    def _pairwise(self) -> PairwiseSearch | None:
        model: object = self._fitted()
        return model if isinstance(model, PairwiseSearch) else None

    def _host_queries(self, X: Array) -> Array:
        return None if X is None else checked_rows(self, X, self.effective_metric_, reset=False)

    def _queries(self, X: Array) -> Input:
        return borrow("X", self._fitted().rows) if X is None else self._rows_to_predict(X)

    def _search(self, rows: Input, k: int, among: _core.Among = _core.Among.all) -> tuple[Any, Any]:
        with self._running() as running:
            return _core.nearest_in_model(running, rows.matrix, self._model, k, among)

    def _within(self, X: Array, radius: Array, by_distance: bool) -> tuple[Array, Array, Array]:
        """As the arrays of a CSR matrix."""
        search = self._pairwise
        points = self._queries(on_host("X", X)).source if search is None else self._host_queries(X)
        count = self.n_samples_fit_ if X is None else points.shape[0]
        radii = _checked_radii(self.radius if radius is None else radius, count)
        pairs = self._widening_search(points, radii, X is None) if search is None else search.within(points, radii)
        owners, distances, indices = pairs
        order = np.lexsort((indices, distances, owners) if by_distance else (indices, owners))
        return distances[order], indices[order], np.searchsorted(owners[order], np.arange(count + 1))

    def _widening_search(self, points: Array, radii: NDArray[np.float64], skips_self: bool) -> Pairs:
        """A row whose k-th neighbour is within its radius is searched again, for 4 k."""
        rows, k, pieces = np.arange(len(points)), 16, []
        while len(rows) > 0:
            k = min(k, self.n_samples_fit_)
            distances, indices = self._search(borrow("X", points[rows].astype(np.float64)), k)
            is_within = distances <= radii[rows, None]
            is_cut_short = is_within[:, -1] & (k < self.n_samples_fit_)
            kept = is_within & ~is_cut_short[:, None] & ((indices != rows[:, None]) | (not skips_self))
            pieces.append((rows.repeat(kept.sum(axis=1)), distances[kept], indices[kept]))
            rows, k = rows[is_cut_short], 4 * k
        owners, distances, indices = map(np.concatenate, zip(*pieces, strict=True))
        return owners, distances, indices

    def _graph(self, distances: Array, indices: Array, starts: Array, mode: str) -> scipy.sparse.csr_matrix:
        values = distances if mode == "distance" else np.ones(len(indices))
        return scipy.sparse.csr_matrix((values, indices, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _effective_metric(self) -> tuple[Any, dict[str, Any]]:
        """With its parameters. A tree's name refuses the metrics that it does in scikit-learn."""
        from sklearn.neighbors import VALID_METRICS

        parameters = {name: value for name, value in (self.metric_params or {}).items() if value is not None}
        if callable(self.metric) or hasattr(self.metric, "pairwise"):
            return self.metric, parameters
        names = VALID_METRICS["brute" if self.algorithm == "auto" else self.algorithm]
        metric = checks.choice(f"metric, for algorithm={self.algorithm!r},", self.metric, sorted({*names, *_SYNONYMS}))
        metric, p = _SYNONYMS.get(metric, metric), parameters.pop("p", self.p)
        if metric != "minkowski":
            return metric, parameters
        if not checks.number("p", p) > 0:
            raise checks.refusal("p", "a positive number", p)
        if "w" in parameters and self.algorithm == "kd_tree":
            raise checks.ParameterError("algorithm='kd_tree' takes no weights w: choose 'auto'")
        return (_MINKOWSKI[p], {}) if p in _MINKOWSKI and not parameters else (metric, parameters | {"p": p})

    def _parameters(self) -> dict[str, Any]:
        return {"n_neighbors": self.n_neighbors, "metric": self._effective_metric()[0]}

    def _to_save(self) -> Estimator:
        if self._pairwise is not None:
            what = (
                "so many sparse rows" if _stays_sparse(self._model.rows) else f"the metric {self.effective_metric_!r}"
            )
            raise ValueError(f"a model file cannot hold {what}: pickle the model")
        return self

    def _restore(self, extras: dict[str, Any]) -> None:
        self.effective_metric_: Any = self._model.metric
        self.effective_metric_params_: dict[str, Any] = {} if self._pairwise is None else self._pairwise.parameters
        self.n_samples_fit_: int = self._model.rows.shape[0]


def _rows_of(X: Array) -> Array:
    """As in scikit-learn, a fitted search or a tree stands for its rows."""
    from sklearn.neighbors import BallTree, KDTree

    if isinstance(X, NearestNeighbors):
        return X._fitted().rows
    return np.asarray(X.data) if isinstance(X, BallTree | KDTree) else X


def _stays_sparse(X: Array) -> bool:
    """Whether a dense copy would be large, and nearly all zeros. Sparse products are then the faster, too."""
    return scipy.sparse.issparse(X) and math.prod(X.shape) > max(2**22, 50 * X.nnz)


def _check_mode(mode: object) -> None:
    if mode not in ("connectivity", "distance"):
        message = f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead'
        raise checks.ParameterError(message)


def _checked_radii(radius: Array, rows: int) -> NDArray[np.float64]:
    radii = np.asarray(on_host("radius", radius))
    if radii.dtype.kind not in "iuf" or radii.shape not in ((), (rows,)) or not np.all(radii >= 0):
        raise checks.refusal("radius", "a number of at least 0, or in a query one for each row", radius)
    return np.full(rows, radii, np.float64)


def _ragged(values: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.object_]:
    return np.fromiter(np.split(values, starts[1:-1]), object, len(starts) - 1)
