"""The problems of the gp group. Features and targets are standardised by the training rows."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

import mercer


class Problem(NamedTuple):
    X: NDArray[Any]
    y: NDArray[Any]
    X_test: NDArray[Any]
    y_test: NDArray[Any]
    deviation: float
    """Of the target before it was standardised."""

    def rmse(self, predicted: NDArray[Any]) -> float:
        """In the target's own units."""
        return self.deviation * float(np.sqrt(np.mean((predicted - self.y_test) ** 2)))

    def first(self, rows: int | None) -> "Problem":
        return self._replace(X=self.X[:rows], y=self.y[:rows])


def _split(X: NDArray[Any], y: NDArray[Any], held_out: NDArray[np.bool_]) -> Problem:
    deviation = float(y[~held_out].std())
    X = ((X - X[~held_out].mean(axis=0)) / X[~held_out].std(axis=0)).astype(np.float32)
    y = (y - y[~held_out].mean()) / deviation
    return Problem(X[~held_out], y[~held_out], X[held_out], y[held_out], deviation)


def table(data: Path, name: str) -> Problem:
    """Every tenth row is held out."""
    read = mercer.read_table(data / f"tables/{name}.csv.gz")
    return _split(read.X, np.asarray(read.y), np.arange(len(read.X)) % 10 == 9)


def _friedman_function(X: NDArray[Any]) -> NDArray[Any]:
    y: NDArray[Any] = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return y


def friedman(rows: int, test_rows: int = 10_000) -> Problem:
    """Friedman's first function of ten uniform features, with noise of deviation 1."""
    random = np.random.default_rng(0)
    X = random.random((rows + test_rows, 10))
    y = _friedman_function(X)
    return _split(X, y + random.normal(size=len(y)), np.arange(len(y)) >= rows)


def large_friedman(rows: int, test_rows: int = 100_000) -> Problem:
    """The same distribution, made in place by several threads, and standardised by its known moments."""
    mean, deviation, step = 14.41, 4.98, 100_000
    X, y = np.empty((rows + test_rows, 10), np.float32), np.empty(rows + test_rows)

    def fill(first: int) -> None:
        random, part = np.random.default_rng(first), X[first : first + step]
        random.random(dtype=np.float32, out=part)
        y[first : first + step] = (_friedman_function(part) + random.normal(size=len(part)) - mean) / deviation
        part -= 0.5
        part *= 12**0.5

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, len(X), step)))
    return Problem(X[:rows], y[:rows], X[rows:], y[rows:], deviation)


def spatial(rows: int, test_rows: int) -> Problem:
    """A wave over uniform points of the unit square, with noise of deviation 0.1. Nothing is standardised."""
    random = np.random.default_rng(0)
    X = random.random((rows + test_rows, 2))
    y = np.sin(40 * X[:, 0]) * np.cos(31 * X[:, 1]) + random.normal(0, 0.1, len(X))
    return Problem(X[:rows], y[:rows], X[rows:], y[rows:], 1.0)


def matern_field(rows: int, test_rows: int) -> Problem:
    """The same points and noise on a draw from a Matérn 3/2 of scale 0.03, made by its spectrum on a fine grid."""
    side, period = 4096, 1.5
    random = np.random.default_rng(0)
    squares = (2 * np.pi * np.fft.fftfreq(side, period / side)) ** 2
    spectrum = (3 / 0.03**2 + squares[:, None] + squares) ** -2.5
    noise = fft.fft2(random.normal(size=(side, side)), workers=-1)
    grid = fft.ifft2(noise * np.sqrt(spectrum / spectrum.mean()), workers=-1).real
    X = random.random((rows + test_rows, 2))
    y = ndimage.map_coordinates(grid, X.T * side / period, order=1) + random.normal(0, 0.1, len(X))
    return Problem(X[:rows], y[:rows], X[rows:], y[rows:], 1.0)
