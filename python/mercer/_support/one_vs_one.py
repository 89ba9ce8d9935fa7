"""Views of a one-vs-one model. Pairs of classes come in the order (0, 1), (0, 2), ..., (1, 2), ..."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer._support.arrays import Array


def primal_weights(coefficients: NDArray[np.float64], counts: NDArray[np.int32], vectors: Array) -> Array:
    """For a linear kernel, the vector w of each pair's decision function w·x + b. It is sparse if `vectors` are."""
    first, second = np.triu_indices(len(counts), 1)
    pair_of = np.zeros((len(counts), len(counts)), np.intp)
    pair_of[first, second] = pair_of[second, first] = np.arange(len(first))
    # Row r of `coefficients` sets a vector of class c against the r-th of the other classes.
    rows, columns = np.indices(coefficients.shape).reshape(2, -1)
    class_of_vector = np.repeat(np.arange(len(counts)), counts)[columns]
    pairs = pair_of[class_of_vector, rows + (rows >= class_of_vector)]
    by_pair = scipy.sparse.csr_matrix((coefficients.ravel(), (pairs, columns)), (len(first), vectors.shape[0]))
    return by_pair @ vectors
