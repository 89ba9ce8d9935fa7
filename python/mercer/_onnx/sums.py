"""Kernel sums in a graph. Loops take the rows and the points in blocks, so memory does not grow with their product."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer import _core
from mercer._onnx.graph import Graph, Step, Tensor
from mercer._onnx.pairs import Pairs
from mercer._sums import kernel_sum
from mercer._support.parameters import parse_kernel

BLOCK_NUMBERS = 2**19  # In a block's largest tensor.
BLOCK_ROWS = 256
SUM_ERROR = 1e-7  # What the distances' rounding may cost a sum, relative to the sums' size.


def by_row_blocks(x: Tensor, function: Callable[[Tensor], list[Tensor]], numbers_per_row: int = 1) -> list[Tensor]:
    """Applies a function that gives matrices, with a row for each row, to blocks of `x`."""
    most = max(1, min(BLOCK_ROWS, BLOCK_NUMBERS // numbers_per_row))
    rows = x.row_count()
    blocks = ((rows + (most - 1)) // most).op("Max", 1)
    size = (rows + blocks - 1) // blocks

    def block(index: Tensor) -> Step:
        # A loop stacks only blocks of one size, so the last repeats the last row.
        places = (index * size).op("Range", (index + 1) * size, 1).op("Min", rows - 1)
        return Step(stacked=function(x.take(places).cast(np.float64)))

    return [stack.op("Flatten", axis=2).rows(rows.like(0), rows) for stack in x.graph.loop(blocks, block)]


class Sums:
    """Σ_i weights[i, :] k(points[i], x), for a block of rows x and the points from `first` to `end`."""

    def __init__(self, graph: Graph, pairs: Pairs, weights: NDArray[np.float64]) -> None:
        self._pairs, self._columns = pairs, weights.shape[1]
        self._points, self._weights = graph.constant(pairs.points), graph.constant(weights)

    @classmethod
    def of(cls, graph: Graph, kernel: str, points: NDArray[Any], weights: NDArray[np.float64]) -> "Sums":
        """The more the weights cancel, the less the kernel's values may err."""
        if not len(points):  # An SVR whose tube holds every row.
            points, weights = np.zeros((1, points.shape[1])), np.zeros((1, weights.shape[1]))
        sample = points[:: len(points) // 32 + 1].astype(np.float64)
        sums = kernel_sum(sample, points, weights, kernel=parse_kernel(kernel), device="cpu")
        bounds = np.abs(weights).sum(axis=0)
        remaining = np.divide(np.abs(sums).max(axis=0), bounds, out=np.ones_like(bounds), where=bounds > 0).min()
        terms = _core.Kernel.parse(kernel).terms()
        peak = sum(coefficient for coefficient, _ in terms)
        return cls(graph, Pairs(terms, points, SUM_ERROR * min(remaining / peak, 1)), weights)

    def at(self, x: Tensor, first: Tensor | None = None, end: Tensor | None = None) -> Tensor:
        def add(total: Tensor, points: Tensor, weights: Tensor) -> Tensor:
            return total + self._pairs.values(x, points).dot(weights)

        return self._accumulate(x, x.filled(np.zeros(self._columns)), add, first, end)

    def logarithms_at(self, x: Tensor) -> Tensor:
        """For one column of positive weights. The largest term is factored out, so that none underflows."""

        def add(total: Tensor, points: Tensor, weights: Tensor) -> Tensor:
            logs = self._pairs.logarithms(x, points) + weights.op("Log").op("Transpose")
            top = logs.reduce("Max", 1, keep=True).op("Max", total)
            return top + ((logs - top).op("Exp").reduce("Sum", 1, keep=True) + (total - top).op("Exp")).op("Log")

        return self._accumulate(x, x.filled(-np.inf), add)

    def _accumulate(
        self,
        x: Tensor,
        start: Tensor,
        add: Callable[[Tensor, Tensor, Tensor], Tensor],
        first: Tensor | None = None,
        end: Tensor | None = None,
    ) -> Tensor:
        rows = x.row_count().op("Max", 1)
        low, high = first or rows.like(0), end or rows.like(len(self._pairs.points))
        size = (
            rows.like(BLOCK_NUMBERS) // (rows * self._pairs.numbers_per_pair()).op("Max", self._pairs.points.shape[1])
        ).op("Max", 1)

        def block(index: Tensor, total: Tensor) -> Step:
            begin = low + index * size
            points, weights = (
                whole.rows(begin, (begin + size).op("Min", high)) for whole in (self._points, self._weights)
            )
            return Step([add(total, points.cast(np.float64), weights)])

        return x.graph.loop((high - low + size - 1) // size, block, start)[0]
