"""The one-class SVM, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from mercer._support.arrays import Array
from mercer._support.distributed import Checkpoint, Comm, together
from mercer._svm import Svm

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, Svm):  # type: ignore[misc]  # scikit-learn has no annotations
    """Finds the region that holds most of the rows: LIBSVM's model, and a drop-in for ``sklearn.svm.OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        About the fraction of training rows that fall outside.
    """

    _kind = "one-class"
    nu: float = 0.5
    gamma: str | float = "scale"

    def fit(
        self,
        X: Array,
        y: Array = None,
        sample_weight: Array | None = None,
        *,
        comm: Comm = None,
        checkpoint: Checkpoint = None,
    ) -> Self:
        """Trains on the rows of `X`. `y` is ignored. `comm` and `checkpoint` are as for `SVC.fit`."""
        with together(comm, self, checkpoint):
            return self._fit(self._training_data(X, y, sample_weight))

    def predict(self, X: Array) -> Array:
        """1 for an inlier and -1 for an outlier."""
        return self._answer(X, "labels")

    def decision_function(self, X: Array) -> Array:
        """Positive for an inlier."""
        return self._answer(X, "decisions")[:, 0]

    def score_samples(self, X: Array) -> Array:
        """`decision_function` without its intercept."""
        return self.decision_function(X) + float(self.offset_[0])

    @property
    def offset_(self) -> NDArray[np.float64]:
        """The value of `score_samples` at the region's edge."""
        return -self._scaled_intercepts()
