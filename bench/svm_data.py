"""The classification problems of the svm group."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import mercer


class Split(NamedTuple):
    X: NDArray[Any]
    y: NDArray[Any]
    X_test: NDArray[Any]
    y_test: NDArray[Any]


@dataclasses.dataclass(frozen=True)
class Case:
    read: Callable[[Path], Split]
    C: float
    gamma: float
    accuracy: float | None
    """LIBSVM's, on the test rows."""

    def load(self, data: Path, dtype: str = "float32") -> Split:
        """Labels become 0, 1, ..., which every peer takes."""
        X, y, X_test, y_test = self.read(data)
        classes = np.unique(y)
        return Split(
            X.astype(dtype, copy=False),
            np.searchsorted(classes, y),
            X_test.astype(dtype, copy=False),
            np.searchsorted(classes, y_test),
        )


def _two_files(train_path: Path, test_path: Path) -> Split:
    train = mercer.read_table(train_path)
    test = mercer.read_table(test_path, like=train)
    return Split(train.X, np.asarray(train.y), test.X, np.asarray(test.y))


def _mnist(data: Path) -> Split:
    return _two_files(data / "mnist/train-images-idx3-ubyte.gz", data / "mnist/t10k-images-idx3-ubyte.gz")


def _letter(data: Path) -> Split:
    table = mercer.read_table(data / "tables/letter.csv.gz", target=1)
    y = np.asarray(table.y)
    held_out = np.arange(len(y)) % 10 == 9
    X = (table.X - table.X[~held_out].mean(axis=0)) / table.X[~held_out].std(axis=0)
    return Split(X[~held_out], y[~held_out], X[held_out], y[held_out])


def _a9a(data: Path) -> Split:
    return _two_files(data / "libsvm/a9a.gz", data / "libsvm/a9a.t.gz")


def _w8a(data: Path) -> Split:
    """All rows train, so the libraries are compared on every tenth training row."""
    table = mercer.read_table(data / "libsvm/w8a.gz")
    y = np.asarray(table.y)
    return Split(table.X, y, table.X[9::10], y[9::10])


CASES = {
    "mnist": Case(_mnist, C=10, gamma=0.02, accuracy=0.9853),
    "letter": Case(_letter, C=10, gamma=0.25, accuracy=0.9745),
    "a9a": Case(_a9a, C=1, gamma=0.05, accuracy=0.8509),
    "w8a": Case(_w8a, C=10, gamma=0.05, accuracy=None),
}
