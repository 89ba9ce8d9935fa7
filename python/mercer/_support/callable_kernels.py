"""What a callable kernel takes and returns."""

import scipy.sparse

from mercer._support.arrays import Array, Input, borrow


def kernel_values(values: Array, shape: tuple[int, int]) -> Input:
    """What a callable kernel returned, which must have this shape."""
    rows = borrow("the kernel's result", values.toarray() if scipy.sparse.issparse(values) else values)
    if rows.shape != shape:
        raise ValueError(f"the kernel returned shape {rows.shape}, where these rows need {shape}")
    return rows


def count_rows(X: Array) -> int:
    """Of anything that a callable kernel may take, such as a list of strings."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))
