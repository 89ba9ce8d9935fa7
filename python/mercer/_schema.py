"""Turns raw rows into a loaded model's features, as its training file was encoded."""

import warnings
from typing import Any, TypedDict

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import _core
from mercer._arrays import Array, borrow, densify
from mercer._gpu_arrays import gpu_library

_CALLER = 5  # The stack level of the code that called predict, seen from a helper of encode.


class Column(TypedDict):
    name: str
    position: int
    categories: list[str]
    dates: str  # Empty unless the column holds dates.


class Schema(TypedDict):
    """The fields of src/io/table/schema.hpp."""

    columns: list[Column]  # Empty if all `width` columns are numbers.
    target_name: str
    target_position: int
    labels: list[str]
    target_offset: float
    target_scale: float
    named: bool
    width: int
    first_index: int | None
    dtype: str
    missing: str
    means: list[float]
    offsets: list[float]
    factors: list[float]


def feature_count(schema: Schema) -> int:
    return sum(max(1, len(column["categories"])) for column in schema["columns"]) or schema["width"]


def takes_as_given(schema: Schema, columns: int) -> bool:
    """Whether numbers in this many columns are the model's features already. LIBSVM's rows may have any width."""
    features = feature_count(schema)
    any_width = schema["first_index"] is not None and features == schema["width"]
    return not schema["factors"] and (columns == features or any_width)


def encode(schema: Schema, X: Array, max_memory: int) -> Array:
    """`X` holds raw columns, or is an array of numbers with one for each feature, as `read_table` gives it."""
    if scipy.sparse.issparse(X):
        X = densify(X, max_memory)
    gpu = gpu_library("X", X)
    is_frame = hasattr(X, "columns") and bool(schema["columns"])
    if gpu is None and not is_frame:
        X = np.asarray(X)
    if len(X.shape) != 2:
        raise ValueError(f"X has shape {tuple(X.shape)}, but must have two dimensions: one row is X.reshape(1, -1)")

    features = feature_count(schema)
    fits = X.shape[1] == features or (X.shape[1] > features and schema["first_index"] is not None)
    if X.shape[1] != features and (gpu is not None or not (fits or schema["columns"])):
        raise ValueError(f"X has {X.shape[1]} columns, but the model has {features} features")
    if gpu is not None:
        if schema["factors"]:
            X = (X - gpu.from_host(np.array(schema["offsets"]))) * gpu.from_host(np.array(schema["factors"]))
        return X

    if fits and not is_frame and _is_encoded(schema, X):
        if features == schema["width"] and _only_reorders(schema):
            warnings.warn(
                "X is taken as encoded features, though it is as wide as the raw columns: pass those as a DataFrame",
                stacklevel=_CALLER - 1,
            )
        if not schema["means"] and not schema["factors"]:
            return X
        cells = X
        numeric = _core.plain_schema(features, schema["dtype"], [])
        schema = {**schema, "columns": numeric["columns"], "width": features, "target_position": 0, "named": False}
    else:
        cells = np.empty((X.shape[0], len(schema["columns"])), schema["dtype"])
        for index, (column, values) in enumerate(zip(schema["columns"], _raw_columns(schema, X), strict=True)):
            cells[:, index] = _category_indices(column, values) if column["categories"] else _numbers(column, values)
    _report_missing(schema, cells)
    return _core.encode(schema, borrow("X", cells).matrix)


def _is_encoded(schema: Schema, X: NDArray[Any]) -> bool:
    """For an array with a column for each feature. If the raw columns are as many, the one-hot ones tell them apart."""
    if X.dtype.kind not in "biuf":
        return not schema["columns"]
    first = 0
    for column in schema["columns"] if X.shape[1] == schema["width"] else []:
        block = X[:, first : first + len(column["categories"])]
        if (block < 0).any() or (block.sum(axis=1) > 1.001).any():
            return False
        first += max(1, block.shape[1])
    return True


def _only_reorders(schema: Schema) -> bool:
    positions = [column["position"] for column in schema["columns"]]
    return positions != sorted(positions) and not any(column["categories"] for column in schema["columns"])


def _raw_columns(schema: Schema, X: Array) -> list[NDArray[Any]]:
    names = [column["name"] for column in schema["columns"]]
    given = list(getattr(X, "columns", []))
    if schema["named"] and any(isinstance(name, str) for name in given):
        if absent := [name for name in names if name not in given]:
            raise ValueError(f"X lacks columns that the model was trained on: {absent}")
        if repeated := [name for name in names if given.count(name) > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}: keep one")
        return [np.asarray(X[name]) for name in names]
    if X.shape[1] != schema["width"]:
        raise ValueError(f"X has {X.shape[1]} columns, but the training data had {schema['width']} besides the target")
    table = np.asarray(X)
    return [table[:, column["position"]] for column in schema["columns"]]


def _distinct_words(values: NDArray[Any]) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
    """The cells as a file would hold them, and each row's place among those."""
    words = np.char.strip(values.astype(str))
    if values.dtype.kind in "OM":
        words[np.array([not isinstance(value, str) and str(value) in ("None", "NaT") for value in values], bool)] = ""
    return np.unique(words, return_inverse=True)


def _numbers(column: Column, values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind in "biuf":
        return values
    words, rows = _distinct_words(values)
    try:
        return _core.read_quantities(words.tolist(), column["dates"])[rows]
    except ValueError as error:
        held = "dates" if column["dates"] else "numbers"
        raise ValueError(f"column {column['name']!r} held {held} in training: {error}") from None


def _category_indices(column: Column, values: NDArray[Any]) -> NDArray[np.float64]:
    """Each cell's index among the categories: -1 if it is unseen, and NaN if it is missing."""
    words, rows = _distinct_words(values)
    indices = _core.find_categories(words.tolist(), column["categories"])
    if unseen := words[indices == -1].tolist():
        warnings.warn(
            f"column {column['name']!r} has categories unseen in training, which count as none: {unseen[:5]}",
            stacklevel=_CALLER,
        )
    return indices[rows]


def _report_missing(schema: Schema, cells: NDArray[Any]) -> None:
    if count := np.count_nonzero(np.isnan(cells)):
        if schema["missing"] != "mean" or not schema["means"]:
            raise ValueError(f"X has {count} missing cells (NaN), and the model does not fill them: fill or drop them")
        warnings.warn(f"{count} missing cells of X took the training mean", stacklevel=_CALLER)
