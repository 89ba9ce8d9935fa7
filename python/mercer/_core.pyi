import enum
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from mercer._schema import Schema

def version() -> str: ...

class BorrowedMatrix:
    def __init__(self, array: object) -> None: ...

class Resources:
    def __init__(
        self,
        device: str,
        threads: int,
        max_memory: int,
        on_progress: Callable[[str, float], None] | None,
        ranks: object,
        checkpoint: str | None,
        checkpoint_seconds: float,
    ) -> None: ...

def each_rank(ranks: object, own: bytes, /) -> list[bytes]: ...
def finish_together(ranks: object, /) -> None: ...
def share_failure(ranks: object, message: str, is_bad_input: bool, /) -> None: ...

class DeviceInfo:
    name: str
    description: str
    memory: int

def devices() -> list[DeviceInfo]: ...
def why_no_gpu() -> str: ...
def usable_cpu_count() -> int: ...
def available_host_memory() -> int: ...

class Kernel:
    @staticmethod
    def named(name: str, arguments: list[list[float]], /) -> Kernel: ...
    @staticmethod
    def radial(function: Callable[[NDArray[np.float64]], BorrowedMatrix], scale: list[float], /) -> Kernel: ...
    @staticmethod
    def rbf(gamma: float, /) -> Kernel: ...
    def pow(self, exponent: int, /) -> Kernel: ...
    def __add__(self, other: Kernel, /) -> Kernel: ...
    def __mul__(self, other: Kernel, /) -> Kernel: ...
    def __rmul__(self, factor: float, /) -> Kernel: ...

def tabulated_values(numbers: list[float], r: list[float], /) -> list[float]: ...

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

class SparseGridModel(Model):
    basis: str
    levels: NDArray[np.int32]
    indices: NDArray[np.int32]
    coefficients: NDArray[np.floating[Any]]
    intercept: float | None
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    iterations: int
    residual: float
    converged: bool
    hats_missed_every_row: bool
    validation_errors: NDArray[np.float64]
    device: str
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> Any: ...

class SparseGridRegressorModel(SparseGridModel): ...

class SparseGridClassifierModel(SparseGridModel):
    classes: NDArray[np.int64]
    def with_classes(self, classes: NDArray[np.int64], /) -> SparseGridClassifierModel: ...
    def decision_function(self, resources: Resources, x: BorrowedMatrix, /) -> Any: ...

class SparseGridOptions:
    level: int
    alpha: float
    refinements: int
    refine_points: int
    coarsen_threshold: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    seed: int
    tol: float
    max_iter: int
    center_y: bool
    def set_basis(self, name: str, /) -> None: ...
    def set_penalty(self, name: str, /) -> None: ...
    def fit_regressor(
        self, resources: Resources, x: BorrowedMatrix, y: NDArray[Any], sample_weight: NDArray[np.float64], /
    ) -> SparseGridRegressorModel: ...
    def fit_classifier(
        self, resources: Resources, x: BorrowedMatrix, y: NDArray[Any], sample_weight: NDArray[np.float64], /
    ) -> SparseGridClassifierModel: ...

class Activation(enum.Enum):
    identity = ...
    logistic = ...
    tanh = ...
    relu = ...

class NetSolver(enum.Enum):
    adam = ...
    sgd = ...
    lbfgs = ...

class Schedule(enum.Enum):
    constant = ...
    invscaling = ...
    adaptive = ...
    step = ...
    cosine = ...

class Augment(enum.Enum):
    none = ...
    affine = ...
    elastic = ...

_Transform: TypeAlias = Callable[[NDArray[Any]], NDArray[Any]] | None

class NetOptions:
    hidden_layer_sizes: list[int]
    activation: Activation
    solver: NetSolver
    alpha: float
    batch_size: int
    learning_rate: Schedule
    learning_rate_init: float
    power_t: float
    decay: float
    decay_every: int
    max_iter: int
    max_fun: int
    shuffle: bool
    seed: int
    tol: float
    n_iter_no_change: int
    momentum: float
    nesterovs_momentum: bool
    beta_1: float
    beta_2: float
    epsilon: float
    early_stopping: bool
    validation_fraction: float
    init_deviation: float
    augment: Augment
    max_shift: float
    max_rotation: float
    max_scaling: float
    elastic_deviation: float
    elastic_factor: float
    incremental: bool
    def set_image_shape(self, sizes: list[int], /) -> None: ...
    def set_start(self, model: NetClassifierModel | NetRegressorModel, /) -> None: ...

class NetClassifierOptions(NetOptions):
    squared_error: bool
    classes: list[int]
    def weigh_class(self, label: int, weight: float, /) -> None: ...
    def add_conv_layer(self, sizes: list[int], /) -> None: ...
    def fit(
        self,
        resources: Resources,
        x: BorrowedMatrix,
        y: NDArray[np.int64],
        sample_weight: NDArray[np.float64],
        transform: _Transform,
        /,
    ) -> NetClassifierModel: ...
    def fit_indicators(
        self,
        resources: Resources,
        x: BorrowedMatrix,
        y: BorrowedMatrix,
        sample_weight: NDArray[np.float64],
        transform: _Transform,
        /,
    ) -> NetClassifierModel: ...

class NetRegressorOptions(NetOptions):
    poisson: bool
    def fit(
        self,
        resources: Resources,
        x: BorrowedMatrix,
        y: BorrowedMatrix,
        sample_weight: NDArray[np.float64],
        transform: _Transform,
        /,
    ) -> NetRegressorModel: ...

class NetModel(Model):
    layers: int
    image_shape: list[int]
    conv_layers: list[list[int]]
    hidden: list[int]
    outputs: int
    activation: Activation
    link: str
    loss_curve: list[float]
    validation_scores: list[float]
    loss: float
    iterations: int
    rows_seen: int
    converged: bool
    collapsed: bool
    device: str
    def weights(self, layer: int, /) -> NDArray[np.floating[Any]]: ...
    def biases(self, layer: int, /) -> NDArray[np.floating[Any]]: ...
    def with_weights(self, row: BorrowedMatrix, /) -> NetModel: ...
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> Any: ...

class NetRegressorModel(NetModel): ...

class NetClassifierModel(NetModel):
    classes: NDArray[np.int64]
    is_multilabel: bool
    def with_classes(self, classes: NDArray[np.int64], /) -> NetClassifierModel: ...
    def probabilities(self, resources: Resources, x: BorrowedMatrix, /) -> Any: ...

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

class BorrowedSamples:
    @overload
    def __init__(self, values: BorrowedMatrix, precomputed: bool, /) -> None: ...
    @overload
    def __init__(
        self, row_starts: NDArray[np.int64], columns: NDArray[np.int32], values: BorrowedMatrix, cols: int, /
    ) -> None: ...

class SvmOptions:
    """Not a class of the module: what the three below share."""

    kernel: Kernel | None
    tol: float
    max_iter: int
    nu: float | None
    shrinking: bool
    def set_chunking(self, size: int, keep: float, /) -> None: ...
    # It takes the targets, if there are any, and the weights. It gives the model and the name of its collapse.
    def fit(self, resources: Resources, x: BorrowedSamples, /, *data: NDArray[Any]) -> tuple[Any, str]: ...

class Validation:
    answers: NDArray[np.float64]
    scores: NDArray[np.float64]
    violation: float
    converged: bool
    def answers_one_class(self, point: int, /) -> bool: ...

class SupervisedSvmOptions(SvmOptions):
    C: float
    def cross_validate(
        self,
        resources: Resources,
        x: BorrowedSamples,
        y: NDArray[Any],
        sample_weight: NDArray[np.float64],
        folds: list[tuple[NDArray[np.int64], NDArray[np.int64]]],
        kernels: list[Kernel],
        Cs: list[float],
        /,
    ) -> tuple[Validation, dict[str, NDArray[np.float64]]]: ...

class SvcOptions(SupervisedSvmOptions):
    class_weight: dict[int, float]
    probability: bool
    seed: int

class SvrOptions(SupervisedSvmOptions):
    epsilon: float

class OneClassOptions(SvmOptions): ...

def scale_gamma(resources: Resources, x: BorrowedSamples, /) -> float: ...
def check_numeric_labels(resources: Resources, labels: NDArray[np.int64], /) -> str: ...
def default_gammas(resources: Resources, x: BorrowedSamples, /) -> list[float]: ...

class ReadOptions:
    target: str
    has_target: bool
    allow_sparse: bool
    columns: list[str]
    ignore: list[str]
    categorical: list[str]
    header: bool | None
    labels: Path
    def set_separator(self, name: str, /) -> bool: ...
    def set_decimal_comma(self, comma: bool, /) -> None: ...
    def set_day_first(self, first: bool, /) -> None: ...
    def set_missing(self, name: str, /) -> None: ...
    def set_dtype(self, name: str, /) -> None: ...
    def set_like(self, schema: Schema, /) -> None: ...

class Table:
    x: NDArray[np.floating[Any]]
    features: int
    y: NDArray[np.float64]
    qid: NDArray[np.int64]
    schema: Schema
    labels: list[str]
    feature_names: list[str]
    warnings: list[str]
    def take_sparse(self) -> tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]] | None: ...

def read_table(resources: Resources, path: Path, options: ReadOptions, /) -> Table: ...
def plain_schema(columns: int, dtype: str, names: list[str], /) -> Schema: ...
def read_quantities(cells: list[str], dates: str, /) -> NDArray[np.float64]: ...
def find_categories(cells: list[str], known: list[str], /) -> NDArray[np.float64]: ...
def encode(schema: Schema, cells: BorrowedMatrix, /) -> NDArray[np.floating[Any]]: ...
def save_model(path: Path, model: Model, schema: Schema, parameters: str, extras: str, /) -> None: ...
def load_model(path: Path, /) -> tuple[Any, Schema, str, str]: ...

ParameterFields: TypeAlias = tuple[int, float, float, float, list[tuple[int, int]], int, float]

class SolveSummary:
    solver: str
    iterations: int
    residual: float
    converged: bool
    device: str

def kernel_solve(
    resources: Resources,
    kernel: Kernel,
    points: BorrowedMatrix,
    rhs: BorrowedMatrix,
    ridge: float,
    tol: float,
    solver: str,
    /,
) -> tuple[object, SolveSummary]: ...

class _Expansion:
    kernel: Kernel
    points: NDArray[Any]
    weights: NDArray[np.float64]
    collapsed: bool
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> object: ...

class KernelRidgeModel(_Expansion):
    summary: SolveSummary

def fit_kernel_ridge(
    resources: Resources,
    x: BorrowedMatrix,
    y: BorrowedMatrix,
    sample_weight: NDArray[np.float64],
    kernel: Kernel,
    alpha: NDArray[np.float64],
    tol: float,
    solver: str,
    /,
) -> KernelRidgeModel: ...

class RbfModel(_Expansion):
    iterations: int
    gain: float
    converged: bool
    device: str

def fit_rbf(
    resources: Resources,
    x: BorrowedMatrix,
    y: BorrowedMatrix,
    centers: int,
    kernel: Kernel,
    alpha: float,
    tol: float,
    max_iterations: int,
    seed: int,
    /,
) -> RbfModel: ...

class GaussianProcessModel(_Expansion):
    summary: SolveSummary
    targets: NDArray[np.float64]
    noise: float
    learning_converged: bool
    def deviation(self, resources: Resources, x: BorrowedMatrix, include_noise: bool, /) -> object: ...
    def covariance(self, resources: Resources, x: BorrowedMatrix, include_noise: bool, /) -> object: ...
    def sample(
        self, resources: Resources, x: BorrowedMatrix, count: int, seed: int, include_noise: bool, /
    ) -> object: ...
    def likelihood(self, resources: Resources, /) -> tuple[float, float]: ...
    def likelihood_under(
        self, resources: Resources, kernel: Kernel, noise: float, parameters: list[ParameterFields], /
    ) -> tuple[float, list[float]]: ...

def fit_gaussian_process(
    resources: Resources,
    x: BorrowedMatrix,
    y: BorrowedMatrix,
    kernel: Kernel,
    parameters: list[ParameterFields],
    alpha: NDArray[np.float64],
    normalize_y: bool,
    learn_noise: bool,
    noise: float,
    restarts: int,
    seed: int,
    solver: str,
    tol: float,
    /,
) -> tuple[GaussianProcessModel, list[float]]: ...
def correlated_normals(resources: Resources, covariance: BorrowedMatrix, count: int, seed: int, /) -> Any: ...

class RankerModel:
    weights: NDArray[np.float64]
    grade_edges: NDArray[np.float64]
    pairs: int
    iterations: int
    gradient: float
    converged: bool
    device: str
    def grades_of(self, y: NDArray[np.float64], /) -> NDArray[np.float64]: ...
    def predict(self, resources: Resources, x: BorrowedMatrix, /) -> object: ...

def fit_ranker(
    resources: Resources,
    x: BorrowedMatrix,
    y: NDArray[np.float64],
    qid: NDArray[np.int64],
    alpha: float,
    grades: int,
    tol: float,
    max_iterations: int,
    /,
) -> RankerModel: ...
def wmw(y: NDArray[np.float64], scores: NDArray[np.float64], qid: NDArray[np.int64], /) -> float: ...
def ndcg(y: NDArray[np.float64], scores: NDArray[np.float64], qid: NDArray[np.int64], k: int, /) -> float: ...
