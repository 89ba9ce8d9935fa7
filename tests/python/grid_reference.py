"""Sparse grids by their definitions, with every matrix stored."""

import itertools

import numpy as np

BASES = ["hat", "modified", "boundary"]


def basis_matrix(basis, levels, indices, x):
    """Bᵀ: a row for each row of x, and a column for each point."""
    matrix = np.ones((len(x), len(levels)))
    for level, index, column in zip(levels.T, indices.T, np.asarray(x, float).T, strict=True):
        scaled = column[:, None] * 2.0**level
        values = 1 - abs(scaled - index)
        if basis == "modified":
            cases = [level == 1, index == 1, index == 2**level - 1]
            values = np.select(cases, [1, 2 - scaled, scaled - index + 1], values)
        matrix *= np.maximum(values, 0)
    return matrix


def indices_at(level):
    return [0, 1] if level == 0 else range(1, 2**level, 2)


def level_vectors(features, spare, lowest):
    if features == 0:
        return [()]
    firsts = range(lowest, spare + 2)
    return [
        (first, *rest) for first in firsts for rest in level_vectors(features - 1, spare - max(first - 1, 0), lowest)
    ]


def regular_grid(basis, features, level):
    vectors = level_vectors(features, level - 1, 0 if basis == "boundary" else 1)
    points = [(levels, indices) for levels in vectors for indices in itertools.product(*map(indices_at, levels))]
    return tuple(np.array(part, np.int32) for part in zip(*points, strict=True))


def point_set(levels, indices):
    """Each point as a tuple of (level, index) pairs."""
    return {tuple(zip(*point, strict=True)) for point in zip(levels.tolist(), indices.tolist(), strict=True)}


def children(point):
    for k, (level, index) in enumerate(point):
        for node in [(1, 1)] if level == 0 else [(level + 1, 2 * index - 1), (level + 1, 2 * index + 1)]:
            yield (*point[:k], node, *point[k + 1 :])


def with_ancestors(basis, points):
    def line(level, index):
        ends = [(0, 0), (0, 1)] if basis == "boundary" and level > 0 else []
        return [(level, index), *[(up, index >> (level - up) | 1) for up in range(1, level)], *ends]

    return {ancestor for point in points for ancestor in itertools.product(*(line(*node) for node in point))}


def solve(model, x, targets, weights=None):
    """The coefficients on a fitted model's grid, by a direct solve, and Bᵀ."""
    weights = np.ones(len(x)) if weights is None else weights
    low, high = x[weights > 0].min(axis=0), x[weights > 0].max(axis=0)
    matrix = basis_matrix(model.basis, model.levels_, model.indices_, np.clip((x - low) / (high - low), 0, 1))
    depths = np.maximum(model.levels_ - 1, 0).sum(axis=1)
    penalty = np.diag(4.0 ** (depths * (model.penalty == "level")))
    if getattr(model, "center_y", False):
        targets = targets - np.average(targets, weights=weights)
    weighted = matrix.T * weights / weights.sum()
    return np.linalg.solve(weighted @ matrix + model.alpha * penalty, weighted @ targets), matrix
