"""Views of a one-vs-one model. Pairs of classes come in the order (0, 1), (0, 2), ..., (1, 2), ..."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from mercer import _core

_PROBES = 256


def one_vs_rest(pair_scores: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """scikit-learn's score per class: its votes, plus its summed margins squeezed into (-1/3, 1/3) to break ties."""
    votes = np.zeros((classes, len(pair_scores)))
    margins = np.zeros_like(votes)
    for (first, second), score in zip(combinations(range(classes), 2), pair_scores.T, strict=True):
        votes[first] += score >= 0
        votes[second] += score < 0
        margins[first] += score
        margins[second] -= score
    return np.ascontiguousarray((votes + margins / (3 * (np.abs(margins) + 1))).T)


def primal_weights(model: _core.SvcModel) -> NDArray[np.float64]:
    """For a linear kernel, the vector w of each pair's decision function w·x + b."""
    bounds = np.cumsum(model.support_counts)[:-1]
    vectors = np.split(model.support_vectors, bounds)
    coefficients = np.split(model.coefficients, bounds, axis=1)
    pairs = combinations(range(len(vectors)), 2)
    return np.array([coefficients[a][b - 1] @ vectors[a] + coefficients[b][a] @ vectors[b] for a, b in pairs])


def is_constant(model: _core.SvcModel, class_sizes: NDArray[np.int64], resources: _core.Resources) -> bool:
    """Whether the model gives one label to everything but, perhaps, the training rows themselves."""
    # Then all rows of the other classes are support vectors. Good fits end here, at no cost.
    if np.count_nonzero(model.support_counts < class_sizes) > 1 or len(model.support_vectors) == 0:
        return False
    # Probe beside the support vectors, since too narrow a kernel still gets those right.
    vectors = model.support_vectors
    rows = np.unique(np.linspace(0, len(vectors) - 1, _PROBES, dtype=np.int64))
    probes = 0.9 * vectors[rows] + 0.1 * vectors[rows - 1]
    try:
        return len(np.unique(model.predict(resources, _core.BorrowedMatrix(probes)))) == 1
    except MemoryError:  # A diagnosis must not cost a finished fit.
        return False
