from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer._schema import Schema

def version() -> str: ...

class BorrowedMatrix:
    def __init__(self, array: object) -> None: ...

class Resources:
    def __init__(
        self, device: str, threads: int, max_memory: int, on_progress: Callable[[str, float], None] | None
    ) -> None: ...

class DeviceInfo:
    name: str
    description: str
    memory: int

def devices() -> list[DeviceInfo]: ...
def why_no_gpu() -> str: ...

class Kernel:
    @staticmethod
    def gaussian(scale: list[float], /) -> Kernel: ...
    @staticmethod
    def rbf(gamma: float, /) -> Kernel: ...
    @staticmethod
    def matern(scale: list[float], nu: float, /) -> Kernel: ...
    @staticmethod
    def periodic(scale: list[float], period: list[float], /) -> Kernel: ...
    @staticmethod
    def epanechnikov(scale: list[float], /) -> Kernel: ...
    @staticmethod
    def tophat(scale: list[float], /) -> Kernel: ...
    @staticmethod
    def absdiff(scale: float, /) -> Kernel: ...
    @staticmethod
    def sentropic(scale: float, root: bool, /) -> Kernel: ...
    @staticmethod
    def linear() -> Kernel: ...
    @staticmethod
    def polynomial(degree: int, gamma: float, coef0: float, /) -> Kernel: ...
    @staticmethod
    def sigmoid(gamma: float, coef0: float, /) -> Kernel: ...
    def __add__(self, other: Kernel, /) -> Kernel: ...
    def __mul__(self, other: Kernel, /) -> Kernel: ...
    def __rmul__(self, factor: float, /) -> Kernel: ...

# Each `object` below is a NumPy array or, from a GPU, has __dlpack__.
def kernel_sum(
    resources: Resources,
    kernel: Kernel,
    targets: BorrowedMatrix,
    sources: BorrowedMatrix,
    weights: BorrowedMatrix | None,
    tol: float,
) -> object: ...
def kernel_sum_gradient(
    resources: Resources,
    kernel: Kernel,
    targets: BorrowedMatrix,
    sources: BorrowedMatrix,
    weights: BorrowedMatrix | None,
) -> object: ...
def kernel_logsumexp(
    resources: Resources,
    kernel: Kernel,
    targets: BorrowedMatrix,
    sources: BorrowedMatrix,
    weights: BorrowedMatrix | None,
) -> object: ...
def kernel_matrix(
    resources: Resources, kernel: Kernel, a: BorrowedMatrix, b: BorrowedMatrix | None = None
) -> object: ...

class KernelOperator:
    def __init__(
        self, resources: Resources, kernel: Kernel, targets: BorrowedMatrix, sources: BorrowedMatrix | None = None
    ) -> None: ...
    def apply(self, resources: Resources, weights: BorrowedMatrix, /) -> object: ...
    def apply_transposed(self, resources: Resources, weights: BorrowedMatrix, /) -> object: ...

class Model:
    kind: str
    features: int
    dtype: str

class KernelDensityModel(Model):
    kernel: str
    bandwidth: NDArray[np.float64]
    device: str
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> object: ...
    def sample(self, count: int, seed: int, /) -> NDArray[np.floating[Any]]: ...

def fit_density(
    resources: Resources,
    x: BorrowedMatrix,
    sample_weight: NDArray[np.float64],
    kernel: str,
    bandwidth: str | list[float],
    atol: float,
    rtol: float,
    /,
) -> KernelDensityModel: ...
def sheather_jones(resources: Resources, x: BorrowedMatrix, exact: bool, /) -> NDArray[np.float64]: ...

class MeanShiftModel(Model):
    kernel: str
    bandwidth: float
    centres: NDArray[np.floating[Any]]
    labels: NDArray[np.int64]
    iterations: int
    unconverged: int
    device: str
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> NDArray[np.int64]: ...

def fit_mean_shift(
    resources: Resources,
    x: BorrowedMatrix,
    *,
    bandwidth: float | None,
    kernel: str,
    seeds: BorrowedMatrix | None,
    bin_seeding: bool,
    min_bin_freq: int,
    cluster_all: bool,
    max_iter: int,
) -> MeanShiftModel: ...
def segment_image(
    resources: Resources,
    pixels: BorrowedMatrix,
    width: int,
    spatial: float,
    color: float,
    min_region: int,
    white: float,
    /,
) -> tuple[NDArray[np.int32], object]: ...

class SvcOptions:
    def __init__(
        self, kernel: Kernel | None, C: float, tol: float, max_iter: int, class_weight: dict[int, float]
    ) -> None: ...

class SvcModel(Model):
    kernel: str
    classes: NDArray[np.int64]
    support_vectors: NDArray[np.floating[Any]]
    support_rows: NDArray[np.int64]
    support_counts: NDArray[np.int64]
    coefficients: NDArray[np.float64]
    intercepts: NDArray[np.float64]
    objectives: NDArray[np.float64]
    iterations: NDArray[np.int64]
    violation: float
    converged: bool
    device: str
    def with_classes(self, classes: NDArray[np.int64], /) -> SvcModel: ...
    def decision_function(self, resources: Resources, x: BorrowedMatrix, /) -> NDArray[np.float64]: ...
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> NDArray[np.int64]: ...

def scale_gamma(resources: Resources, x: BorrowedMatrix, /) -> float: ...
def fit_svc(
    resources: Resources,
    x: BorrowedMatrix,
    labels: NDArray[np.int64],
    options: SvcOptions,
    sample_weight: NDArray[np.float64],
    /,
) -> SvcModel: ...

class ReadOptions:
    target: str
    has_target: bool
    columns: list[str]
    ignore: list[str]
    categorical: list[str]
    header: bool | None
    labels: Path
    def set_missing(self, name: str, /) -> None: ...
    def set_dtype(self, name: str, /) -> None: ...
    def set_like(self, schema: Schema, /) -> None: ...

class Table:
    x: NDArray[np.floating[Any]]
    y: NDArray[np.float64]
    qid: NDArray[np.int64]
    schema: Schema
    labels: list[str]
    feature_names: list[str]
    warnings: list[str]

def read_table(path: Path, options: ReadOptions, /) -> Table: ...
def plain_schema(columns: int, dtype: str, names: list[str], /) -> Schema: ...
def encode(schema: Schema, cells: BorrowedMatrix, /) -> NDArray[np.floating[Any]]: ...
def save_model(path: Path, model: Model, schema: Schema, parameters: str, extras: str, /) -> None: ...
def load_model(path: Path, /) -> tuple[Any, Schema, str, str]: ...
def widen(model: SvcModel, features: int, /) -> SvcModel: ...
