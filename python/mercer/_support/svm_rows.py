"""The rows that an SVM takes: dense, sparse, or kernel values."""

from typing import Any

import numpy as np
import scipy.sparse

from mercer import _core
from mercer._support import checks
from mercer._support.arrays import Array, Input, borrow


def sparse_rows(X: Any) -> Input:
    """Borrows a CSR matrix whose columns ascend. Any other is copied, and never changed."""
    X = X.tocsr()
    if X.shape[1] > checks.INT32_MAX:
        raise ValueError(f"X has {X.shape[1]:,} columns, and sparse rows can have {checks.INT32_MAX:,}")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    values = borrow("X", X.data[: X.nnz], allow_vector=True)
    starts = np.ascontiguousarray(X.indptr, np.int64)
    columns = np.ascontiguousarray(X.indices[: X.nnz], np.int32)
    samples = _core.BorrowedSamples(starts, columns, values.matrix, X.shape[1])
    return Input(values.matrix, X.shape, values.is_float32, None, samples)


def kernel_values(values: Array, shape: tuple[int, int]) -> Input:
    """What a callable kernel returned, which must have this shape."""
    rows = borrow("the kernel's result", values.toarray() if scipy.sparse.issparse(values) else values)
    if rows.shape != shape:
        raise ValueError(f"the kernel returned shape {rows.shape}, where these rows need {shape}")
    return rows


def count_rows(X: Array) -> int:
    """Of anything that a callable kernel may take, such as a list of strings."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))
