"""Reading data files."""

import dataclasses
import os
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mercer import _core
from mercer._model_file import describe
from mercer._resources import resources
from mercer._support import checks
from mercer._support.schema import Schema, csr_array

Columns = str | int | Sequence[str | int]


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """What `read_table` returns."""

    X: Any
    """The features, with text columns one-hot encoded: an array, or a SciPy CSR array if wide and mostly zeros."""
    y: NDArray[Any] | None
    """The target, as numbers or strings, or None if there is none."""
    feature_names: list[str]
    """A name for each column of `X`. A category's is "column=category". Empty for sparse LIBSVM text."""
    qid: NDArray[np.int64] | None
    """Each row's query, if a LIBSVM file gives them."""
    _schema: Schema = dataclasses.field(repr=False)


def read_table(
    path: str | os.PathLike[str],
    *,
    target: str | int | EllipsisType | None = ...,
    columns: Columns | None = None,
    ignore: Columns | None = None,
    categorical: Columns | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    missing: str = "mean",
    missing_marks: str | Sequence[str] | None = None,
    labels: str | os.PathLike[str] | None = None,
    like: Any = None,
    dtype: DTypeLike | None = None,
    n_jobs: int | None = None,
) -> Table:
    """Reads CSV, ARFF, LIBSVM text, .npy or IDX, compressed or not, as the ``mercer`` program does.

    The content decides the format. A column is given by its name, or by its number from 1. A number that the header
    holds as a name means that name.

    Parameters
    ----------
    path : path
    target : column, default=the last
        None makes every column a feature.
    columns, ignore : columns, default=None
        The features to take, or to leave out.
    categorical : columns, default=None
        One-hot encoded even if they hold numbers.
    header : bool, default=None
        Whether the first row holds names. None detects it.
    separator : str, default=None
        One mark, "tab" or "space". None detects it.
    decimal : "point" or "comma", default=None
    date_order : "dmy", "mdy" or "ymd", default=None
        None detects each, and refuses a file that reads both ways.
    encoding : str, default=None
        Of the text, by any name that iconv knows, such as "cp1252" or "utf-16". None is UTF-8.
    missing : "mean", "error" or "drop", default="mean"
    missing_marks : str or list of str, default=None
        What stands for a missing cell, besides an empty one. None takes those of `like`, or else NA, ?, nan and the
        like.
    labels : path, default=None
        The labels of an IDX or .npy file. None takes an IDX file's sibling.
    like : Table or fitted model, default=None
        Encodes the file with the columns, categories and means of that training data, in place of `columns`, `ignore`
        and `categorical`. A model that was fitted on arrays knows only their width, so prefer its table.
    dtype : float32 or float64, default=None
        None takes that of `like`, or else float64 (float32 for IDX; .npy keeps its own).
    n_jobs : int, default=None
        The threads that parse text. None takes every core.
    """
    options = _core.ReadOptions()
    options.allow_sparse = True
    options.has_target = target is not None
    if target is not None and target is not ...:
        options.target = _column("target", target)
    options.columns = _column_list("columns", columns)
    options.ignore = _column_list("ignore", ignore)
    options.categorical = _column_list("categorical", categorical)
    if header is not None:
        options.header = checks.boolean("header", header)
    if separator is not None and not (isinstance(separator, str) and options.set_separator(separator)):
        raise checks.refusal("separator", "one punctuation mark, 'tab' or 'space'", separator)
    if decimal is not None:
        options.set_decimal_comma(checks.choice("decimal", decimal, ["point", "comma"]) == "comma")
    if date_order is not None:
        orders = ["dmy", "mdy", "ymd"]
        options.set_date_order(orders.index(checks.choice("date_order", date_order, orders)))
    if encoding is not None:
        if not isinstance(encoding, str):
            raise checks.refusal("encoding", "a name such as 'cp1252'", encoding)
        options.encoding = encoding
    if missing_marks is not None:
        marks = missing_marks if isinstance(missing_marks, Collection) else [missing_marks]
        options.missing_marks = [marks] if isinstance(marks, str) else [str(mark) for mark in marks]
    options.set_missing(checks.choice("missing", missing, ["mean", "error", "drop"]))
    if labels is not None:
        options.labels = Path(labels)
    if dtype is not None:
        options.set_dtype(checks.choice("dtype", np.dtype(dtype).name, ["float32", "float64"]))
    if like is not None:
        schema = like._schema if isinstance(like, Table) else describe(like)[1]
        options.set_like({**schema, "offsets": [], "factors": []})  # A model scales its own input.

    if os.fspath(path) != "-":
        Path(path).stat()  # Raises FileNotFoundError or PermissionError, where the C++ side has one FileError.
    table = _core.read_table(resources("cpu", n_jobs, None), Path(path), options)
    for message in table.warnings:
        warnings.warn(message, stacklevel=2)
    qid = table.qid
    return Table(_features(table), _target(table), table.feature_names, qid if qid.size else None, table.schema)


def _features(table: _core.Table) -> Any:
    width = table.features
    sparse = table.take_sparse()
    return table.x if sparse is None else csr_array(sparse, width)


def _target(table: _core.Table) -> NDArray[Any] | None:
    y, labels = table.y, table.labels
    if not y.size:
        return None
    if not labels:
        return np.asarray(y)
    gaps = np.isnan(y)
    words = np.array([*labels, None] if gaps.any() else labels)
    return np.asarray(words.take(np.where(gaps, len(labels), y).astype(np.intp)))


def _column(parameter: str, column: object) -> str:
    if isinstance(column, str):
        return column
    if not isinstance(column, int | np.integer) or column < 1:
        raise checks.refusal(parameter, "a column's name, or its number from 1", column)
    return str(column)


def _column_list(parameter: str, columns: Columns | None) -> list[str]:
    if columns is None:
        return []
    return [_column(parameter, column) for column in ([columns] if isinstance(columns, str | int) else columns)]
