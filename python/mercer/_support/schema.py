"""Turns raw rows into a loaded model's features, as its training file was encoded."""

import numbers
import warnings
from typing import Any, TypedDict

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import _core
from mercer._support import checks
from mercer._support.arrays import Array, borrow, densify
from mercer._support.gpu_arrays import gpu_library

_CALLER = 5  # The stack level of the code that called predict, seen from a helper of encode.


class _Spelled(TypedDict, total=False):
    spelling: dict[str, Any]  # A pickle of 0.1.0 has none.


class Column(_Spelled):
    name: str
    position: int
    categories: list[str]
    dates: str  # Empty unless the column holds dates.


class _Remembered(TypedDict, total=False):
    """What a pickle of 0.1.0 lacks."""

    target_spelling: dict[str, Any]
    classes: list[float]
    missing_marks: list[str] | None


class Schema(_Remembered):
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


def _takes_as_given(schema: Schema, columns: int) -> bool:
    """Whether numbers in this many columns are the model's features already. LIBSVM's rows may have any width."""
    features = feature_count(schema)
    any_width = schema["first_index"] is not None and features == schema["width"]
    return not schema["factors"] and (columns == features or any_width)


def csr_array(parts: tuple[NDArray[Any], NDArray[Any], NDArray[Any]], width: int) -> Any:
    """From the values, columns and row starts that the extension gives."""
    values, columns, starts = parts
    # SciPy widens the indices to the type of the starts, and scikit-learn's SVMs take only 32 bits.
    narrow = max(len(values), width) <= checks.INT32_MAX
    return scipy.sparse.csr_array(
        (values, columns, starts.astype(np.int32) if narrow else starts), (len(starts) - 1, width)
    )


def encode(schema: Schema, X: Array, max_memory: int, *, allow_sparse: bool = False) -> Array:
    """`X` holds raw columns, or is an array of numbers with one for each feature, as `read_table` gives it.

    With `allow_sparse`, sparse rows and a table with very many categories give a CSR array.
    """
    sparse = allow_sparse and _core.is_better_sparse(schema)
    if scipy.sparse.issparse(X):
        if allow_sparse and _takes_as_given(schema, X.shape[1]):
            return X.tocsr()
        if sparse and X.shape[1] == feature_count(schema):
            return _scaled_sparse(schema, X)
        X = densify(X, max_memory)
    gpu = gpu_library("X", X)
    is_frame = hasattr(X, "columns") and bool(schema["columns"])
    if gpu is None and not is_frame:
        X = _as_array(X)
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
        cells = _cells(schema, _raw_columns(schema, X))
        if sparse:
            _report_missing(schema, cells)
            return csr_array(_core.encode_sparse(schema, borrow("X", cells).matrix), features)
    _report_missing(schema, cells)
    return _core.encode(schema, borrow("X", cells).matrix)


def _scaled_sparse(schema: Schema, X: Array) -> Array:
    X = scipy.sparse.csr_array(X)
    if not schema["factors"]:
        return X
    offsets = scipy.sparse.csr_array(np.array([schema["offsets"]]))
    scaled = X.astype(np.float64) - offsets[np.zeros(X.shape[0], np.intp)]
    scaled.data *= np.array(schema["factors"])[scaled.indices]
    return scaled.astype(np.float32 if X.dtype == np.float32 else np.float64)


def _as_array(X: Any) -> NDArray[Any]:
    """Numbers beside words stay numbers: as text, 1.125 would be read as the training file spelled numbers."""
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind == "U" and not isinstance(X, np.ndarray) else array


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
    if given and len(set(given)) == len(given):  # As one array, polars would make text of the numbers.
        return [np.asarray(X[given[column["position"]]]) for column in schema["columns"]]
    table = np.asarray(X)
    return [table[:, column["position"]] for column in schema["columns"]]


def _are_numbers(column: Column, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which cells need no reading. Under a declared format, 20240301 is a date."""
    if column["categories"] or column.get("spelling", {}).get("date_format"):
        return np.zeros(len(values), bool)
    if values.dtype.kind == "O":
        return np.array([isinstance(value, numbers.Number) for value in values], bool)
    return np.full(len(values), values.dtype.kind in "biuf")


def _distinct_words(values: NDArray[Any]) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
    """The cells as a file would hold them, and each row's place among those."""
    words = np.char.strip(values.astype(str))
    for row in np.flatnonzero(np.isin(words, ["None", "NaT", "nan", "<NA>"])):
        if not isinstance(values[row], str):
            words[row] = ""
    return np.unique(words, return_inverse=True)


def _cells(schema: Schema, columns: list[NDArray[Any]]) -> NDArray[Any]:
    """Numbers, and for text the index among the categories: -1 if it is unseen, and NaN if it is missing."""
    are_numbers = [_are_numbers(column, values) for column, values in zip(schema["columns"], columns, strict=True)]
    texts = [_distinct_words(values[~plain]) for values, plain in zip(columns, are_numbers, strict=True)]
    readings, messages = _core.read_cells(schema, [words.tolist() for words, _ in texts])
    marks = _core.numbers_among_marks(schema.get("missing_marks"))
    cells = np.empty((len(columns[0]), len(columns)), schema["dtype"])
    for index, column in enumerate(schema["columns"]):
        plain, (words, rows) = are_numbers[index], texts[index]
        given = columns[index][plain].astype(np.float64)
        cells[plain, index] = np.where(np.isin(given, marks), np.nan, given)
        cells[~plain, index] = readings[index][rows]
        if column["categories"] and (unseen := words[readings[index] == -1].tolist()):
            messages.append(
                f"column {column['name']!r} has categories unseen in training, which count as none: {unseen[:5]}"
            )
    for message in messages:
        warnings.warn(message, stacklevel=_CALLER)
    return cells


def _report_missing(schema: Schema, cells: NDArray[Any]) -> None:
    if count := np.count_nonzero(np.isnan(cells)):
        if schema["missing"] != "mean" or not schema["means"]:
            raise ValueError(f"X has {count} missing cells (NaN), and the model does not fill them: fill or drop them")
        warnings.warn(f"{count} missing cells of X took the training mean", stacklevel=_CALLER)
