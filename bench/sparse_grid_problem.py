"""Inputs for the grid group, and a grid's matrix stored by SciPy."""

import functools
import itertools
import random
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

import mercer

Rows = NDArray[Any]


@functools.cache
def friedman() -> tuple[Rows, Rows]:
    """The rows of SG++'s logged runs."""
    generator = random.Random(135)
    table = np.array(
        [[generator.random() for _ in range(10)] + [generator.normalvariate(0, 1)] for _ in range(200_000)]
    )
    x, noise = table[:, :10], table[:, 10]
    return x, 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4] + noise


def ridge(count: int, seed: int, dtype: str = "float64") -> tuple[Rows, Rows]:
    """A narrow ridge across two of five features."""
    generator = np.random.default_rng(seed)
    x = generator.random((count, 5)).astype(dtype)
    return x, np.exp(-(((x[:, 0] - 0.3 - 0.2 * x[:, 1]) / 0.03) ** 2)) + 0.01 * generator.normal(size=count)


def redshifts(data: Path) -> tuple[Rows, Rows]:
    """The training rows, mapped to the unit cube."""
    table = np.delete(np.loadtxt(data / "tables/sdss.csv.gz", delimiter=",", skiprows=1), np.s_[9::10], axis=0)
    x = table[:, :-1]
    return (x - x.min(axis=0)) / np.ptp(x, axis=0), table[:, -1].copy()


def fit_steps(x: Rows, y: Rows, steps: int, **parameters: Any) -> mercer.SparseGridRegressor:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return mercer.SparseGridRegressor(tol=0, max_iter=steps, center_y=False, **parameters).fit(x, y)


@functools.cache
def regular_grid(features: int, level: int) -> tuple[Rows, Rows]:
    model = fit_steps(np.eye(2, features), np.ones(2), 1, level=level, device="cpu")
    return model.levels_, model.indices_


def stored_matrix(x: Rows, level: int) -> Any:
    """Bᵀ of the modified basis as compressed rows, with the columns of `regular_grid`."""
    values, columns, first = [], [], 0
    for levels, members in itertools.groupby(regular_grid(x.shape[1], level)[0].tolist()):
        cells = 2 ** (np.array(levels) - 1)
        cell = np.minimum(x * cells, cells - 1).astype(int)
        offset = 2 * (x * cells - cell) - 1
        factors = np.select([cells == 1, cell == 0, cell == cells - 1], [1, 1 - offset, 1 + offset], 1 - abs(offset))
        values.append(factors.prod(axis=1))
        columns.append(first + np.ravel_multi_index(tuple(cell.T), cells))
        first += len(list(members))
    starts = np.arange(len(x) + 1, dtype=np.int32) * len(values)
    entries = (np.ravel(values, order="F"), np.ravel(columns, order="F").astype(np.int32), starts)
    return scipy.sparse.csr_array(entries, shape=(len(x), first))
