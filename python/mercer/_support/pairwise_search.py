"""Neighbours for the metrics and the sparse rows that the C++ side lacks, from blocks of distances on the host."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances
from sklearn.utils.validation import validate_data

from mercer._support.arrays import Array, on_host

Pairs = tuple[NDArray[np.intp], NDArray[Any], NDArray[np.int64]]
"""For each pair of neighbours, the query's index, the distance, and the training row's index."""

_DISTANCES_IN_A_BLOCK = 2**22


def checked_rows(estimator: Any, X: Array, metric: Any, *, reset: bool) -> Array:
    """A copy. Sparse rows stay sparse, and truth values stay so, for the metrics that take them."""
    return validate_data(
        estimator,
        on_host("X", X),
        reset=reset,
        copy=True,
        accept_sparse="csr",
        dtype=[np.float64, np.float32, np.bool_],
        ensure_all_finite="allow-nan" if metric == "nan_euclidean" else True,
        ensure_non_negative=metric == "precomputed",
    )


@dataclasses.dataclass(frozen=True, eq=False)
class PairwiseSearch:
    """It stands in for a `_core.Model`. A query of None is each training row among the others."""

    rows: Array
    metric: Any
    parameters: dict[str, Any]

    device = "cpu"

    def __post_init__(self) -> None:
        if self.metric == "precomputed" and self.rows.shape[0] != self.rows.shape[1]:
            raise ValueError(f"a precomputed matrix of distances must be square, but X has shape {self.rows.shape}")

    def nearest(self, queries: Array | None, k: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Nearest first, and ties by the lower index."""
        if k > (available := self.rows.shape[0] - (queries is None)):
            raise ValueError(f"n_neighbors is {k}, but there are only {available} rows to choose from")
        owners, distances, indices = self._pairs(queries, lambda block, _: np.partition(block, k - 1)[:, k - 1])
        order = np.lexsort((indices, distances, owners))
        counts = np.bincount(owners, minlength=(self.rows if queries is None else queries).shape[0])
        if counts.min() < k:
            raise ValueError(f"row {counts.argmin()} has a distance to {counts.min()} rows, and n_neighbors is {k}")
        chosen = order[(np.cumsum(counts) - counts)[:, None] + np.arange(k)]
        return distances[chosen], indices[chosen]

    def within(self, queries: Array | None, radii: NDArray[np.float64]) -> Pairs:
        owners, distances, indices = self._pairs(queries, lambda _, rows: radii[rows])
        kept = distances <= radii[owners]
        return owners[kept], distances[kept], indices[kept]

    def _pairs(self, queries: Array | None, limits: Callable[[Any, slice], NDArray[Any]]) -> Pairs:
        """Those within the limit of each row of a block, or all that a sparse graph holds."""
        X = self.rows if queries is None else queries
        if self.metric == "precomputed" and scipy.sparse.issparse(X):
            graph = X.tocoo()
            kept = (graph.row != graph.col) | (queries is not None)
            return graph.row[kept].astype(np.intp), graph.data[kept], graph.col[kept].astype(np.int64)
        pieces, step = [], max(_DISTANCES_IN_A_BLOCK // self.rows.shape[0], 1)
        for first in range(0, X.shape[0], step):
            rows = slice(first, first + step)
            block = self._distances(X[rows])
            block[np.isnan(block)] = np.inf  # An undefined distance is the farthest.
            if queries is None:
                np.fill_diagonal(block[:, first:], np.nan)  # NaN sorts last, and is within no limit.
            owners, indices = np.nonzero(block <= limits(block, rows)[:, None])
            pieces.append((first + owners, block[owners, indices], indices))
        owners, distances, indices = map(np.concatenate, zip(*pieces, strict=True))
        return owners, distances, indices

    def _distances(self, X: Array) -> NDArray[np.float64]:
        if self.metric == "precomputed":
            return np.array(X, np.float64)
        if hasattr(self.metric, "pairwise"):
            return np.asarray(self.metric.pairwise(X, self.rows), np.float64)
        return np.asarray(pairwise_distances(X, self.rows, self.metric, **self.parameters), np.float64)
