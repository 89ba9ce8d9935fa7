"""Support vector regression, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer._estimator import Regressor, column
from mercer._support import validation
from mercer._support.arrays import Array
from mercer._svm import Svm


class SvmRegressor(Svm, Regressor):
    def _targets(self, y: Array, weights: NDArray[np.float64], rows: int) -> dict[str, Any]:
        return {"y": column(validation.numeric_targets(self, y, rows))}


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class SVR(SvmRegressor):
    """Epsilon-support vector regression: LIBSVM's model, and a drop-in for ``sklearn.svm.SVR``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond `epsilon`.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    """

    _kind = "svr"
    C: float = 1.0
    epsilon: float = 0.1
    gamma: str | float = "scale"


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(SvmRegressor):
    """nu-support vector regression, which finds its own epsilon: a drop-in for ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this fraction of the rows lie beyond epsilon, and at least this fraction are support vectors.
    C : float, default=1.0
        The cost of an error beyond epsilon.
    """

    _kind = "nu-svr"
    nu: float = 0.5
    C: float = 1.0
    gamma: str | float = "scale"
