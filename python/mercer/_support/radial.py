"""A user's function of r, as the table that the C++ side makes of it."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercer import _core
from mercer._support import checks


@dataclasses.dataclass(frozen=True, repr=False)
class Table:
    """What stands for the function once it has been saved. It can still be called."""

    numbers: list[float]

    @classmethod
    def of(cls, function: object) -> Table:
        [(_, [(_, arguments)])] = tabulated(function, [1.0]).terms()
        return cls(arguments["table"])

    def __call__(self, r: ArrayLike) -> NDArray[np.float64]:
        return np.reshape(_core.tabulated_values(self.numbers, np.ravel(r).tolist()), np.shape(r))

    def __repr__(self) -> str:
        return "<table>"


def tabulated(function: Any, scale: list[float]) -> _core.Kernel:
    if isinstance(function, Table):
        return _core.Kernel.named("radial", [scale, function.numbers])
    if not callable(function):
        raise checks.refusal("function", "a function of a NumPy array of distances", function)

    @np.errstate(all="ignore")  # The table runs far beyond where most functions underflow.
    def values(column: NDArray[np.float64]) -> _core.BorrowedMatrix:
        r = column.ravel()
        answer = np.asarray(function(r))
        if answer.shape != r.shape or answer.dtype.kind not in "biuf":
            raise checks.ParameterError(
                f"a radial function must give a real number for each r, not {answer.dtype} of shape {answer.shape} "
                f"for {len(r)} of them"
            )
        return _core.BorrowedMatrix(np.array(answer, np.float64)[:, None])

    return _core.Kernel.radial(values, scale)
