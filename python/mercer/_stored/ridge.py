"""Kernel ridge regression on a stored matrix."""

from __future__ import annotations

import dataclasses

import numpy as np
import scipy.linalg

from mercer._stored.kernel import StoredKernel, StoredModel, Values, relative_residual


@dataclasses.dataclass(frozen=True, eq=False)
class StoredRidge(StoredModel):
    weights: Values
    residual: float
    by_least_squares: bool


def fit_ridge(kernel: StoredKernel, y: Values, alphas: Values, row_weights: Values) -> StoredRidge:
    """The weights are S (S K S + alpha)⁻¹ S y, where S² is the diagonal of `row_weights`. Each column has an alpha."""
    rows = np.flatnonzero(row_weights)
    roots = np.sqrt(row_weights[rows, None])
    matrix, sides = roots * kernel.gram(white=False)[np.ix_(rows, rows)] * roots.T, roots * y[rows]
    solved, by_least_squares = np.empty_like(sides), False
    for alpha in np.unique(alphas):
        columns, system = alphas == alpha, matrix + alpha * np.eye(len(rows))
        try:
            solved[:, columns] = scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), sides[:, columns])
        except np.linalg.LinAlgError:
            solved[:, columns], by_least_squares = scipy.linalg.pinvh(system) @ sides[:, columns], True
    weights = np.zeros_like(y)
    weights[rows] = roots * solved
    residual = relative_residual(sides - matrix @ solved - alphas * solved, sides)
    return StoredRidge(kernel, weights, residual, by_least_squares)
