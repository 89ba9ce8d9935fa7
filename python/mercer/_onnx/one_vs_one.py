"""From the decisions of one-vs-one machines to classes and probabilities, as in src/ops/svm/vote_tasks.hpp."""

import numpy as np
from numpy.typing import NDArray

from mercer._onnx.graph import Step, Tensor
from mercer._onnx.sums import Sums


class OneVsOne:
    """`decisions` have a column for each pair of classes, and are positive for the first of the two."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._first, self._second = np.triu_indices(classes, 1)
        self._pair_of = np.zeros((classes, classes), np.int64)
        self._pair_of[self._first, self._second] = self._pair_of[self._second, self._first] = range(len(self._first))
        self._is_first = np.triu(np.ones((classes, classes)), 1)

    def pair_sums(self, sums: Sums, counts: NDArray[np.int64], x: Tensor) -> Tensor:
        """Each class's support vectors give one sum for each other class, and a pair adds two of those."""
        ends = x.graph.constant(np.cumsum([0, *counts]), np.int64)
        [by_class] = x.graph.loop(self._classes, lambda c: Step(stacked=[sums.at(x, ends.take(c), ends.take(c + 1))]))
        flat, others = by_class.op("Transpose", perm=[1, 0, 2]).op("Flatten", axis=1), self._classes - 1
        a, b = self._first, self._second
        return flat.take(a * others + b - 1, axis=1) + flat.take(b * others + a, axis=1)

    def winners(self, decisions: Tensor) -> Tensor:
        """The first class with the most votes."""
        return self._matrix((decisions > 0).cast(np.float64)).reduce("Sum", 2).argmax()

    def scores(self, decisions: Tensor) -> Tensor:
        """Each class's votes, plus its summed margins squeezed into (-1/3, 1/3)."""
        votes = self._matrix((decisions >= 0).cast(np.float64)).reduce("Sum", 2)
        margins = (decisions.take(self._pair_of, axis=1) * (self._is_first - self._is_first.T)).reduce("Sum", 2)
        return votes + margins / (3 * (margins.op("Abs") + 1))

    def probabilities(self, decisions: Tensor, slopes: NDArray[np.float64], offsets: NDArray[np.float64]) -> Tensor:
        """Wu, Lin and Weng's second method: the p that minimises pᵀQp with Σ p = 1, by LIBSVM's steps and its stop."""
        k, graph = self._classes, decisions.graph
        pairwise = (decisions * -slopes - offsets).op("Sigmoid").op("Clip", 1e-7, 1 - 1e-7)
        if k == 2:
            return pairwise.op("Concat", 1 - pairwise, axis=1)
        r = self._matrix(pairwise)
        opposite, identity = r.op("Transpose", perm=[0, 2, 1]), r.like(np.eye(k))
        diagonal = opposite.reduce("SumSquare", 2)
        q = diagonal.new_axis(2) * identity - r * opposite

        def objective(p: Tensor, qp: Tensor) -> Tensor:
            return (p * qp).reduce("Sum", 1, keep=True)

        def sweep(_: Tensor, p: Tensor, qp: Tensor) -> Step:
            is_open = ((qp - objective(p, qp)).op("Abs").reduce("Max", 1, keep=True) >= 0.005 / k).cast(np.float64)

            def step(a: Tensor, p: Tensor, qp: Tensor) -> Step:
                column = a.new_axis(0)
                change = is_open * (objective(p, qp) - qp.take(column, axis=1)) / diagonal.take(column, axis=1)
                moved = p + change * identity.take(a), qp + change * q.take(a, axis=1)
                return Step([vector / (1 + change) for vector in moved])

            return Step(graph.loop(k, step, p, qp), goes_on=is_open.op("ReduceSum", keepdims=0) > 0)

        return graph.loop(max(k, 100), sweep, r.filled(np.full(k, 1 / k)), q.reduce("Sum", 2) / k)[0]

    def _matrix(self, values: Tensor) -> Tensor:
        """A matrix for each row: a pair's value v at (first, second), 1 - v at (second, first), and else 0."""
        return values.take(self._pair_of, axis=1) * (self._is_first - self._is_first.T) + self._is_first.T
