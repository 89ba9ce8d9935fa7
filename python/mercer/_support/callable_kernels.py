"""What a callable or precomputed kernel takes and returns."""

import scipy.sparse

from mercer._support.arrays import Array, Input, borrow


def kernel_values(values: Array, shape: tuple[int, ...]) -> Input:
    """What a callable kernel returned, which must have this shape."""
    rows = borrow("the kernel's result", values.toarray() if scipy.sparse.issparse(values) else values)
    if rows.shape != shape:
        raise ValueError(f"the kernel returned shape {rows.shape}, where these rows need {shape}")
    return rows


def count_rows(X: Array) -> int:
    """Of anything that a callable kernel may take, such as a list of strings."""
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def is_precomputed(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def refusal_to_save(kernel: object) -> ValueError:
    if callable(kernel):
        return ValueError(
            f"a model file holds no code, so a callable kernel cannot be saved: pickle the model with {kernel!r}"
        )
    return ValueError(f"a model file cannot hold this model's kernel, {kernel!r}: pickle the model")
