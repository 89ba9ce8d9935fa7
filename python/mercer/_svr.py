"""Support vector regression, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer import _checks, _core, _validation
from mercer._arrays import Array, adopt
from mercer._estimator import Regressor
from mercer._svm import Svm
from mercer._svm_rows import Rows


class SvmRegressor(Svm, Regressor):
    def predict(self, X: Array) -> Array:
        """The estimate for each row."""
        rows = self._rows_to_predict(X)
        with self._running() as resources:
            return adopt(self._in_target_units(self._model.predict(resources, rows.samples)), rows)

    def _targets(self, y: Array, weights: NDArray[np.float64], rows: int) -> tuple[NDArray[Any], ...]:
        return (_validation.numeric_targets(self, y, rows),)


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

    def _options(self, rows: Rows) -> _core.SvrOptions:
        options = self._with_shared_options(_core.SvrOptions(), rows)
        options.C = _checks.number("C", self.C)
        options.epsilon = _checks.number("epsilon", self.epsilon)
        return options


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(SvmRegressor):
    """nu-support vector regression, which finds its own epsilon: a drop-in for ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows lie beyond epsilon, and at least this share are support vectors.
    C : float, default=1.0
        The cost of an error beyond epsilon.
    """

    _kind = "nu-svr"
    nu: float = 0.5
    C: float = 1.0
    gamma: str | float = "scale"

    def _options(self, rows: Rows) -> _core.SvrOptions:
        options = self._with_shared_options(_core.SvrOptions(), rows)
        options.C = _checks.number("C", self.C)
        options.nu = _checks.number("nu", self.nu)
        return options
