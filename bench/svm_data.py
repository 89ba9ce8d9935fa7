"""The problems of the svm group."""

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
    accuracy: float | None = None
    """LIBSVM's, on the test rows."""
    epsilon: float | None = None
    """Makes it a regression."""
    max_memory: int | None = None
    has_peers: bool = True
    needs_gpu: bool = False

    def load(self, data: Path, dtype: str = "float32") -> Split:
        """Labels become 0, 1, ..., which every peer takes."""
        X, y, X_test, y_test = self.read(data)
        if self.epsilon is None:
            classes = np.unique(y)
            y, y_test = np.searchsorted(classes, y), np.searchsorted(classes, y_test)
        return Split(X.astype(dtype, copy=False), y, X_test.astype(dtype, copy=False), y_test)


def _two_files(train_path: Path, test_path: Path) -> Split:
    train = mercer.read_table(train_path)
    test = mercer.read_table(test_path, like=train)
    return Split(train.X, np.asarray(train.y), test.X, np.asarray(test.y))


def _mnist(data: Path) -> Split:
    return _two_files(data / "mnist/train-images-idx3-ubyte.gz", data / "mnist/t10k-images-idx3-ubyte.gz")


def _standardised(table: mercer.Table, target_too: bool = False) -> Split:
    y = np.asarray(table.y)
    held_out = np.arange(len(y)) % 10 == 9
    X = (table.X - table.X[~held_out].mean(axis=0)) / table.X[~held_out].std(axis=0)
    if target_too:
        y = (y - y[~held_out].mean()) / y[~held_out].std()
    return Split(X[~held_out], y[~held_out], X[held_out], y[held_out])


def _standard_mnist(data: Path) -> Split:
    X, y, X_test, y_test = _mnist(data)
    mean, deviation = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    deviation[deviation == 0] = 1
    return Split((X - mean) / deviation, y, (X_test - mean) / deviation, y_test)


def _odd_or_even(read: Callable[[Path], Split]) -> Callable[[Path], Split]:
    def relabelled(data: Path) -> Split:
        X, y, X_test, y_test = read(data)
        return Split(X, y.astype(int) % 2, X_test, y_test.astype(int) % 2)

    return relabelled


def embeddings(rows: int, features: int, classes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Unit-length rows of N(0, I) plus a class mean from N(0, 6.25 I / features)."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = random.standard_normal((rows, features), dtype=np.float32)
    X += (2.5 / features**0.5 * random.standard_normal((classes, features))).astype(np.float32)[y]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, y


def _embeddings(_: Path) -> Split:
    X, y = embeddings(310_000, 768, 2)
    return Split(X[:300_000], y[:300_000], X[300_000:], y[300_000:])


def _letter(data: Path) -> Split:
    return _standardised(mercer.read_table(data / "tables/letter.csv.gz", target=1))


def _flights(data: Path) -> Split:
    return _standardised(mercer.read_table(data / "tables/flights.csv.gz"))


def _third_of_flights(data: Path) -> Split:
    X, y, X_test, y_test = _flights(data)
    return Split(X[::3].copy(), y[::3], X_test, y_test)


def _kin40k(data: Path) -> Split:
    return _standardised(mercer.read_table(data / "tables/kin40k.csv.gz"), target_too=True)


def _two_normals(_: Path) -> Split:
    """N(0, I) against N(0.5, I) in 10 dimensions. The best possible accuracy is 0.7854."""
    rows, test_rows = 3_000_000, 100_000
    y = np.arange(rows + test_rows) % 2
    X = np.random.default_rng(0).standard_normal((len(y), 10), dtype=np.float32) + np.float32(0.5) * y[:, None]
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def _a9a(data: Path) -> Split:
    return _two_files(data / "libsvm/a9a.gz", data / "libsvm/a9a.t.gz")


def _w8a(data: Path) -> Split:
    """All rows train, so the libraries are compared on every tenth training row."""
    table = mercer.read_table(data / "libsvm/w8a.gz")
    y = np.asarray(table.y)
    return Split(table.X, y, table.X[9::10], y[9::10])


CASES = {
    "mnist": Case(_mnist, C=10, gamma=0.02, accuracy=0.9853),
    "mnist-standard": Case(_standard_mnist, C=10, gamma=1 / 784, has_peers=False, needs_gpu=True),
    "parity": Case(_odd_or_even(_mnist), C=10, gamma=0.02, needs_gpu=True),
    "parity-standard": Case(_odd_or_even(_standard_mnist), C=10, gamma=1 / 784, needs_gpu=True),
    "embeddings": Case(_embeddings, C=1, gamma=1, needs_gpu=True),
    "letter": Case(_letter, C=10, gamma=0.25, accuracy=0.9745),
    "a9a": Case(_a9a, C=1, gamma=0.05, accuracy=0.8509),
    "w8a": Case(_w8a, C=10, gamma=0.05),
    "flights": Case(_flights, C=1, gamma=0.5, needs_gpu=True),
    "flights-large-c": Case(_third_of_flights, C=100, gamma=0.5, needs_gpu=True),
    "kin40k": Case(_kin40k, C=10, gamma=0.25, epsilon=0.1),
    "3m-rows": Case(_two_normals, C=1, gamma=0.1, max_memory=4 * 10**9, has_peers=False, needs_gpu=True),
}
