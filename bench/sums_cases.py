"""The cases of the sums group.

Unless a case says otherwise, targets and sources are distinct float32 draws from N(0, I/d), the kernel is a Gaussian of
scale 1/√2, and the weights are one normal column.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from mercer import kernels


class Case(NamedTuple):
    dimension: int
    gpu_shape: tuple[int, int]
    """Targets and sources."""
    kernel: kernels.Kernel = kernels.Gaussian(math.sqrt(0.5))
    dtype: str = "float32"
    columns: int = 1
    points: Literal["unit", "standard", "histograms", "mnist", "standard-mnist", "california"] = "unit"
    """N(0, I/d), N(0, I), Dirichlet(1), or rows of a data set. California Housing is standardised and resampled."""
    outliers: tuple[int, float] = (0, 1)
    """How many rows on each side are multiplied, and by what."""
    symmetric: bool = False
    tol: float = 0
    narrow: bool = False
    """Whether a peer has to subtract points, as expanding |x - y|² would miss the accuracy."""
    peers: tuple[str, ...] = ("keops",)
    """Those that can win. PyTorch stores chunks of the matrix, which pays only from about 64 features."""
    cpu_shape: tuple[int, int] = (20_000, 20_000)

    def shape(self, device: str) -> tuple[int, int]:
        return self.gpu_shape if device == "cuda" else self.cpu_shape


def square(power_of_two: int) -> tuple[int, int]:
    return 2**power_of_two, 2**power_of_two


_ALL_PEERS = ("keops", "pytorch", "numpy")

_GAUSSIAN = {
    "f32-d3": Case(3, square(20), peers=("keops", "numpy")),
    "f32-d8": Case(8, square(18), peers=("keops", "numpy")),
    "f32-d8-w16": Case(8, square(18), columns=16, peers=("keops", "numpy")),
    "f32-d16": Case(16, square(18), peers=("keops", "numpy")),
    "f32-d32": Case(32, square(18), peers=("keops", "numpy")),
    "f32-d64": Case(64, square(18), peers=_ALL_PEERS),
    "f32-d128": Case(128, square(17), peers=_ALL_PEERS),
    "f32-d784": Case(784, square(16), peers=_ALL_PEERS),
    "f64-d3": Case(3, square(18), dtype="float64", peers=("keops", "numpy")),
    "f64-d16": Case(16, square(18), dtype="float64", peers=("keops", "numpy")),
    "f64-d64": Case(64, square(17), dtype="float64", peers=_ALL_PEERS),
}

_OTHER_KERNELS = {
    "matern12": kernels.Matern(nu=0.5),
    "matern32": kernels.Matern(nu=1.5),
    "matern52": kernels.Matern(nu=2.5),
    "rational": kernels.RationalQuadratic(alpha=1.5),
    "laplacian": kernels.Laplacian(4),
    "chi2": kernels.Chi2(),
    "periodic": kernels.Periodic(scale=4),
    "epanechnikov": kernels.Epanechnikov(1.5),
    "tophat": kernels.Tophat(1.5),
    "absdiff": kernels.Absdiff(),
    "sentropic": kernels.Sentropic(),
    "linear": kernels.Linear(),
    "polynomial": kernels.Polynomial(degree=3, coef0=1),
    "sigmoid": kernels.Sigmoid(),
}


def _other_kernel(name: str, dimension: int) -> Case:
    points: Literal["unit", "histograms"] = "histograms" if name in ("sentropic", "chi2") else "unit"
    peers = ("keops", "pytorch") if name == "linear" else ("keops",)
    return Case(dimension, square(18), _OTHER_KERNELS[name], points=points, peers=peers)


def _gamma(gamma: float) -> kernels.Kernel:
    return kernels.Gaussian(math.sqrt(0.5 / gamma))


_REAL = (200_000, 200_000)
_MNIST = Case(784, (60_000, 60_000), peers=("pytorch", "numpy"), cpu_shape=(10_000, 10_000))
_HEAVY_TAILS = {name: _OTHER_KERNELS[name] for name in ("matern12", "matern32", "matern52", "rational")}
_MATERN52 = kernels.Radial(lambda r: (1 + math.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-math.sqrt(5) * r))

# What people bring. Each real-tidy case is the yardstick of the others at its dimension.
_REAL_CASES = {
    **{f"real-tidy-d{d}": Case(d, _REAL, peers=()) for d in (8, 16, 64)},
    **{
        f"real-{rows}-rows-x{factor}-d{d}": Case(d, _REAL, outliers=(rows, factor), peers=())
        for d in (16, 64)
        for rows in (1, 2000)
        for factor in (6, 1000)
    },
    "real-california": Case(8, _REAL, _gamma(1 / 8), points="california", peers=()),
    "real-third-scale-d64": Case(64, _REAL, _gamma(9), peers=_ALL_PEERS),
    "real-mnist": _MNIST._replace(kernel=_gamma(0.02), points="mnist"),
    "real-mnist-standard": _MNIST._replace(kernel=_gamma(1 / 784), points="standard-mnist"),
    "real-mnist-narrow": _MNIST._replace(kernel=_gamma(0.1), points="mnist"),
    "real-mnist-matern12": _MNIST._replace(kernel=kernels.Matern(10, nu=0.5), points="mnist", peers=("pytorch",)),
    **{f"real-{name}-d{d}": Case(d, _REAL, kernel) for name, kernel in _HEAVY_TAILS.items() for d in (16, 64)},
    "real-matern52-d3": Case(3, _REAL, _OTHER_KERNELS["matern52"], peers=()),
    **{f"real-radial-d{d}": Case(d, _REAL, _MATERN52, peers=()) for d in (3, 64)},
    **{
        f"real-w256-{name}-{dtype}": Case(16, (100_000, 100_000), kernel, dtype, columns=256, peers=("pytorch",))
        for name, kernel in [("gaussian", _gamma(1)), ("matern32", _OTHER_KERNELS["matern32"])]
        for dtype in ("float32", "float64")
    },
}

TOL_CASES = {
    f"tol-s{scale}": Case(3, (10**6, 10**6), kernels.Gaussian(scale), points="standard", tol=1e-4, narrow=scale < 0.1)
    for scale in (0.01, 0.1, 1)
}

CASES = {
    **_GAUSSIAN,
    **_REAL_CASES,
    "narrow-d3": Case(3, square(19), kernels.Gaussian(0.02), narrow=True),
    **{f"kernel-{name}-d{d}": _other_kernel(name, d) for name in _OTHER_KERNELS for d in (3, 32)},
    "sentropic-d150": Case(150, square(16), kernels.Sentropic(), points="histograms", peers=_ALL_PEERS),
    # No peer uses symmetry, so their times are those of the cases with distinct points.
    **{
        f"same-{name}": _GAUSSIAN[name]._replace(symmetric=True, peers=())
        for name in ("f32-d64", "f32-d784", "f64-d64")
    },
    "few-targets": Case(3, (100, 10**8), peers=(), cpu_shape=(100, 4 * 10**6)),
    "few-sources": Case(3, (10**8, 100), peers=(), cpu_shape=(4 * 10**6, 100)),
    **TOL_CASES,
}
