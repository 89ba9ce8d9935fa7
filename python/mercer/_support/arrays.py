"""Turns what users pass into matrices for the C++ side, without a copy or a pass over the values."""

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import _core
from mercer._support import checks
from mercer._support.gpu_arrays import GpuLibrary, gpu_library

Array = Any
"""Anything array-like, a DataFrame, or a GPU array of PyTorch, CuPy or JAX."""


@dataclasses.dataclass(frozen=True)
class Input:
    """An array that the C++ side can read in place."""

    matrix: _core.BorrowedMatrix
    shape: tuple[int, ...]
    is_float32: bool
    gpu: GpuLibrary | None
    source: Any
    """What `matrix` reads: a NumPy array, or a DLPack capsule."""
    sparse: _core.BorrowedSamples | None = None
    """Set for sparse rows, whose `matrix` holds the numbers that are stored."""

    @property
    def samples(self) -> _core.BorrowedSamples:
        return self.sparse or _core.BorrowedSamples(self.matrix)


def as_array(name: str, array: Array) -> Array:
    """A GPU array as it is, and anything else that is dense as a NumPy array."""
    return _with_library(name, array)[0]


def _with_library(name: str, array: Array) -> tuple[Array, GpuLibrary | None]:
    if scipy.sparse.issparse(array):
        raise TypeError(f"{name} is sparse, and this function takes dense arrays: pass {name}.toarray()")
    gpu = gpu_library(name, array)
    return np.asarray(array) if gpu is None else array, gpu


def borrow(name: str, array: Array, *, allow_vector: bool = False) -> Input:
    """float32 and float64 arrays are used as they are, with any strides. Everything else becomes float64."""
    array, gpu = _with_library(name, array)
    shape = tuple(array.shape)
    if len(shape) != 2 and not (allow_vector and len(shape) == 1):
        expected = "one or two dimensions" if allow_vector else "two dimensions, with a row for each point"
        fix = f": for points on a line, pass {name}.reshape(-1, 1)" if len(shape) == 1 else ""
        raise ValueError(f"{name} has shape {shape}, but must have {expected}{fix}")

    dtype = str(array.dtype).removeprefix("torch.")
    if dtype.startswith("complex"):
        raise ValueError(f"{name} is complex, but must be real")
    is_float32 = dtype == "float32" if gpu is not None else array.dtype.type is np.float32
    if gpu is not None:
        source = gpu.to_capsule(array if dtype in ("float32", "float64") else gpu.to_float64(array))
    else:
        source = np.require(array, np.float32 if is_float32 else np.float64, ["ALIGNED"])
    return Input(_core.BorrowedMatrix(source), shape, is_float32, gpu, source)


def adopt(result: Any, *inputs: Input | None) -> Array:
    """A result of the C++ side as the same kind of array as the first input that is on a GPU, if any is."""
    gpu = next((given.gpu for given in inputs if given is not None and given.gpu is not None), None)
    if gpu is None:
        return result
    if not isinstance(result, np.ndarray):
        return gpu.from_dlpack(result)
    return gpu.from_host(result) if result.dtype.kind in "biuf" else result  # GPU arrays hold no text.


def beside(X: Array, result: NDArray[Any]) -> Array:
    """A result that was computed on the host, as the same kind of array as `X` if that is on a GPU."""
    gpu = gpu_library("X", X)
    return result if gpu is None or result.dtype.kind not in "biuf" else gpu.from_host(np.ascontiguousarray(result))


def on_host(name: str, array: Array) -> Array:
    """Copies labels or weights from a GPU, and leaves anything else alone."""
    gpu = gpu_library(name, array)
    return array if gpu is None else gpu.to_host(array)


def borrow_rows(X: Any) -> Input:
    """Dense or sparse rows. A sparse matrix is copied unless it is CSR with ascending columns, and never changed."""
    if not scipy.sparse.issparse(X):
        return borrow("X", X)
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
    return Input(values.matrix, X.shape, values.is_float32, None, values.source, samples)


def densify(sparse: Any, max_memory: int) -> NDArray[Any]:
    """Refuses, before allocating, an array larger than `max_memory` or, if that is 0, half of the available memory."""
    needed = math.prod(sparse.shape) * sparse.dtype.itemsize
    limit = max_memory or _core.available_host_memory() // 2
    if needed > limit:
        raise MemoryError(
            f"sparse input is made dense, and {sparse.shape[0]:,} × {sparse.shape[1]:,} values need {needed:,} bytes "
            f"where {limit:,} are allowed: drop unused columns, or raise max_memory"
        )
    dense: NDArray[Any] = sparse.toarray()
    return dense
