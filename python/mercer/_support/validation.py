"""scikit-learn's conventions for an estimator's X, y and sample_weight."""

import numbers
import reprlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from mercer import _core
from mercer._resources import byte_budget, resources
from mercer._support import checks
from mercer._support.arrays import Array, Input, borrow, borrow_rows, densify, on_host
from mercer._support.distributed import all_rows, each, is_sharded
from mercer._support.gpu_arrays import gpu_library

_FEW_CLASSES = 100  # These need no pass over the rows to tell them from a continuous target.


def _is_plain(estimator: Any, X: Array) -> bool:
    """Whether scikit-learn's checks have nothing to convert, refuse or warn of. They would outlast a small GPU job."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.char in "fd"
    return is_matrix and not hasattr(estimator, "feature_names_in_")


def _fewest_rows() -> int:
    """One rank among several may have none."""
    return 0 if is_sharded() else 1


def features(estimator: Any, X: Array, *, reset: bool, keep_sparse: bool = False) -> Input:
    """Records (`reset`) or checks the number and names of the columns. The C++ side looks for NaN and infinity."""
    if _is_plain(estimator, X) and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None)):
        estimator.n_features_in_ = X.shape[1]
        return borrow("X", X)
    if gpu_library("X", X) is not None:
        rows = borrow("X", X)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return rows
    X = host_features(estimator, X, reset=reset)
    stays = keep_sparse or not scipy.sparse.issparse(X)
    return borrow_rows(X if stays else densify(X, byte_budget(estimator.max_memory)))


def host_features(estimator: Any, X: Array, *, reset: bool) -> Array:
    """`features` as an array, or as a CSR matrix if `X` is sparse."""
    return validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        ensure_min_samples=_fewest_rows(),
    )


def _targets(estimator: Any, y: Array, rows: int, shaped: Callable[[Array], NDArray[Any]]) -> NDArray[Any]:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    targets = shaped(on_host("y", y))
    if len(targets) != rows:
        raise ValueError(f"X has {rows} rows, but y has {len(targets)}")
    return targets


def _target_column(estimator: Any, y: Array, rows: int) -> NDArray[Any]:
    return _targets(estimator, y, rows, partial(column_or_1d, warn=True))


def _numbers(y: Array) -> NDArray[np.float64]:
    return np.asarray(
        check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=_fewest_rows(), input_name="y")
    )


def target_columns(estimator: Any, y: Array, rows: int) -> NDArray[np.float64]:
    """One target or several, in the shape given."""
    return _targets(estimator, y, rows, _numbers)


def seed(random_state: object) -> int:
    """For the C++ side."""
    return int(check_random_state(random_state).randint(checks.INT64_MAX, dtype=np.int64))


def numeric_targets(estimator: Any, y: Array, rows: int) -> NDArray[np.float64]:
    column = _numbers(_target_column(estimator, y, rows))
    return np.require(column, np.float64, ["C", "ALIGNED"])


def class_labels(estimator: Any, y: Array, rows: int) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The sorted classes of all the ranks, and each row's index among them."""
    y = _target_column(estimator, y, rows)
    classes = distinct_classes(y)
    are_numbers = len(classes) > _FEW_CLASSES and classes.dtype.kind in "iuf"
    if are_numbers and (doubt := _core.check_numeric_labels(resources("cpu", None, None), y.astype(np.int64))):
        warnings.warn(doubt, stacklevel=2)
    return classes, np.asarray(np.searchsorted(classes, y), np.int64)


def distinct_classes(y: NDArray[Any]) -> NDArray[Any]:
    """Sorted, and of all the ranks."""
    try:
        classes = np.unique(all_rows(np.unique(y)))
    except TypeError:
        raise ValueError("y mixes strings with numbers or missing labels: drop or convert those rows") from None
    # Checking the classes, and not every row, saves milliseconds: much of a small fit on a GPU.
    if classes.dtype.kind not in "biuU":
        kind = type_of_target(check_array(classes, ensure_2d=False, dtype=None, input_name="y"), input_name="y")
        if kind not in ("binary", "multiclass"):
            raise ValueError(f"Unknown label type: {kind}. A classifier takes whole numbers or strings as y")
    if len(classes) < 2:
        raise ValueError(f"y has only 1 class, {classes[0]}, and a classifier needs at least two")
    return classes


def require_known_label(y: Array, classes: NDArray[Any]) -> None:
    labels, known = np.asarray(y).ravel().tolist(), classes.tolist()
    if labels and set(known).isdisjoint(labels):
        raise ValueError(
            f"no label of y is known to the model, so there is no score: "
            f"y has {reprlib.repr([*dict.fromkeys(labels)])}, and the model has {reprlib.repr(known)}"
        )


def are_whole_numbers(classes: NDArray[Any]) -> bool:
    return classes.dtype.kind in "iuf" and all(abs(label) < checks.INT64_MAX for label in classes.tolist())


def label_text(classes: NDArray[Any]) -> dict[Any, str]:
    """Each class as a file writes it."""
    written = classes.astype(np.int64) if are_whole_numbers(classes) else classes
    return dict(zip(classes.tolist(), map(str, written), strict=True))


def given_weights(sample_weight: Array | None, rows: int) -> NDArray[np.float64]:
    """Empty for None, as the C++ side takes it. One number stands for every row."""
    if sample_weight is None:
        return np.empty(0)
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = np.require(np.asarray(on_host("sample_weight", sample_weight)), np.float64, ["C", "ALIGNED"])
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    return weights


def sample_weights(sample_weight: Array | None, rows: int) -> NDArray[np.float64]:
    """`given_weights`, of which some must not be zero."""
    weights = given_weights(sample_weight, rows)
    if not any(each(sample_weight is None or bool(weights.any()))):
        raise ValueError("every sample weight is zero: some rows need a positive weight")
    return weights
