"""The problems of the linear group."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

import mercer

Problem = tuple[Any, NDArray[Any]]


def text(rows: int = 100_000, words: int = 80, vocabulary: int = 50_000) -> Problem:
    """Unit-length counts of words that follow Zipf's law, labelled by a random hyperplane."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(1, vocabulary + 1)
    drawn = random.choice(vocabulary, rows * words, p=chances / chances.sum()).astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * words
    X = scipy.sparse.csr_matrix((np.ones(len(drawn)), drawn, starts), (rows, vocabulary))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    scores = X @ np.random.default_rng(1).normal(size=vocabulary)
    return X, (scores > np.median(scores)).astype(int)


def dense(rows: int, features: int, dtype: str = "float64") -> Problem:
    """Normal features, labelled by a random hyperplane with noise that flips a tenth of the labels."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, features), dtype=np.dtype(dtype))
    plane = (random.normal(size=features) / np.sqrt(features)).astype(dtype)
    return X, (X @ plane + random.normal(size=rows) / 3 > 0).astype(int)


def read(path: Path, **options: Any) -> Problem:
    table = mercer.read_table(path, **options)
    return table.X.astype(np.float64), np.asarray(table.y)


def a9a(data: Path) -> Problem:
    X, y = read(data / "libsvm/a9a.gz")
    return scipy.sparse.csr_matrix(X), y


def objective(model: Any, X: Any, y: NDArray[Any]) -> float:
    """LIBLINEAR's, in float64, summed over the classes."""
    weights = np.column_stack([model.coef_, model.intercept_])
    total = np.abs(weights).sum() if model.penalty == "l1" else (weights**2).sum() / 2
    positives = model.classes_[-len(weights) :]
    for first in range(0, len(y), 20_000):
        rows = slice(first, first + 20_000)
        signs = np.where(y[rows, None] == positives, 1, -1)
        hinges = np.maximum(1 - signs * (X[rows] @ weights[:, :-1].T + weights[:, -1]), 0)
        total += model.C * (hinges if model.loss == "hinge" else hinges**2).sum()
    return float(total)
