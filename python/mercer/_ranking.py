"""Learning to rank from all preferred pairs, and the scores of a ranking."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from mercer import _core
from mercer._estimator import Estimator, column
from mercer._support import checks, validation
from mercer._support.arrays import Array, on_host
from mercer._support.distributed import Comm, require_alone

if TYPE_CHECKING:
    from typing_extensions import Self


def wmw_score(y_true: Array, y_score: Array, *, qid: Array | None = None) -> float:
    """The fraction of the pairs with y_true[i] > y_true[j], and one `qid`, that `y_score` puts in that order.

    Ties count a half, so for two grades it is the area under the ROC curve. It is NaN if there is no such pair.
    """
    return _core.wmw(_column("y_true", y_true), _column("y_score", y_score), _queries(qid))


def ndcg_score(y_true: Array, y_score: Array, *, qid: Array | None = None, k: int | None = None) -> float:
    """The mean over queries of Σ y_true / log2(1 + rank), over the first `k` ranks, as a fraction of its best value.

    As in scikit-learn, rows of equal score share their gains, and a query whose grades are all 0 counts as 0. For
    exponential gains pass ``2**y_true - 1``.
    """
    depth = 0 if k is None else checks.integer("k", k, minimum=1)
    return _core.ndcg(_column("y_true", y_true), _column("y_score", y_score), _queries(qid), depth)


@dataclasses.dataclass(eq=False, repr=False)
class PairwiseRanker(Estimator):
    """A linear ranker. Its w maximises Σ log sigmoid(w·(x_i - x_j)) - alpha |w|²/2 over all pairs with y_i > y_j.

    Parameters
    ----------
    alpha : float, default=1.0
    grades : int, default=None
        Cuts y at its training quantiles into this many grades, in `fit` and in `score`.
    tol : float, default=1e-7
        On the gradient of the mean loss of a pair, for whitened features.
    max_iter : int, default=500
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.
    """

    _kind = "rank"

    alpha: float = 1.0
    _: dataclasses.KW_ONLY
    grades: int | None = None
    tol: float = 1e-7
    max_iter: int = 500

    def fit(self, X: Array, y: Array, qid: Array | None = None, *, comm: Comm = None) -> Self:
        """With `qid`, only rows of one query are compared. They may stand in any order. Several ranks are refused."""
        require_alone(comm, self)
        rows = self._rows_to_fit(X)
        grades = column(validation.numeric_targets(self, y, rows.shape[0]))
        self._train(_core.Dataset(rows.samples, y=grades, qid=_queries(qid)))
        return self

    def predict(self, X: Array) -> Array:
        """A score for each row. The higher should rank first."""
        return self._answer(X, "values")[:, 0]

    def score(self, X: Array, y: Array, qid: Array | None = None) -> float:
        """`wmw_score` of `predict`."""
        scores = self.predict(X)
        return wmw_score(self._model.graded(_column("y", y)), scores, qid=qid)

    @property
    def coef_(self) -> NDArray[np.float64]:
        """w."""
        weights: NDArray[np.float64] = self._units.feature_weights(self._fitted().weights)
        return weights

    @property
    def grade_edges_(self) -> NDArray[np.float64]:
        """With `grades`, a value's grade is the number of these below it."""
        edges: NDArray[np.float64] = self._fitted().grade_edges
        return edges

    @property
    def n_pairs_(self) -> int:
        """The preferred pairs of the training rows."""
        return int(self._fitted().pairs)

    @property
    def n_iter_(self) -> int:
        """The steps taken."""
        return int(self._fitted().iterations)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _column(name: str, values: Array) -> NDArray[np.float64]:
    return np.require(column_or_1d(on_host(name, values)), np.float64, ["C", "ALIGNED"])


def _queries(qid: Array | None) -> NDArray[np.int64]:
    """Any labels, as numbers. Empty for None."""
    if qid is None:
        return np.empty(0, np.int64)
    labels = column_or_1d(on_host("qid", qid))
    if labels.size == 0 or (labels.dtype.kind == "f" and np.isnan(labels).any()):
        raise ValueError("qid is empty or has missing values: give each row a query, or pass None")
    return np.asarray(np.unique(labels, return_inverse=True)[1], np.int64)
