"""Kernels to try, and Hypothesis strategies for random kernel sums."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st

from mercer.kernels import (
    Absdiff,
    Chi2,
    Epanechnikov,
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    Radial,
    RationalQuadratic,
    Sentropic,
    Sigmoid,
    Tophat,
)

# For points of three features in (0, 1).
SMOOTH_KERNELS = [
    Gaussian(0.8),
    Gaussian([0.3, 1, 2]),
    Matern(0.7, nu=0.5),
    Matern([0.3, 1, 2], nu=1.5),
    Matern(0.7, nu=2.5),
    Periodic(1.5, period=0.6),
    Periodic([1, 2, 3], period=[0.5, 0.7, 3]),
    Matern([0.3, 1, 2], nu=0.8),
    RationalQuadratic([0.3, 1, 2], alpha=0.7),
    RationalQuadratic(0.5, alpha=30),
    Laplacian(0.8),
    Laplacian([0.5, 1, 2]),
    Chi2(0.7),
    2 * Matern([0.5, 1, 2]) * Periodic(2, period=0.7) * Laplacian(3) + RationalQuadratic() ** 2 + 0.5,
    Epanechnikov(0.9),
    Sentropic(0.9),
    Sentropic(0.9, root=True),
    2 * Gaussian(0.5) + Matern(2) * 0.3,
    Gaussian([0.5, 1, 2]) * (Periodic(2, period=0.7) + 3 * Gaussian(0.9)),
]
DECAYING_KERNELS = [*SMOOTH_KERNELS, Tophat([0.5, 0.6, 2]), Absdiff(0.6)]
DOT_KERNELS = [
    Linear(),
    Polynomial(2, gamma=0.5, coef0=1),
    Sigmoid(gamma=0.1, coef0=-0.3),
    Linear() + Gaussian(0.5),
    (Linear() + 1) ** 2 * Matern(0.9),
]

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "gaps": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "unaligned": lambda array: np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "frame": pd.DataFrame,
}

# Each makes a kernel from a function that gives a scale per feature or for all, and from a single scale.
_FAMILIES = {
    "gaussian": lambda scale, one: Gaussian(scale()),
    "matern-1/2": lambda scale, one: Matern(scale(), nu=0.5),
    "matern-3/2": lambda scale, one: Matern(scale(), nu=1.5),
    "matern-5/2": lambda scale, one: Matern(scale(), nu=2.5),
    "matern-0.7": lambda scale, one: Matern(scale(), nu=0.7),
    "rational-quadratic": lambda scale, one: RationalQuadratic(scale(), alpha=2.5),
    "radial": lambda scale, one: Radial(lambda r: np.exp(-(r**1.5)), scale()),
    "laplacian": lambda scale, one: Laplacian(4 * scale()),
    "curves": lambda scale, one: Matern(scale()) * RationalQuadratic(scale()),
    "periodic": lambda scale, one: Periodic(4 * scale(), period=3 * scale()),
    "product": lambda scale, one: Gaussian(scale()) * Periodic(4 * scale(), period=3 * scale()),
    "sentropic": lambda scale, one: Sentropic(one),
    "root-sentropic": lambda scale, one: Sentropic(one, root=True),
    "epanechnikov": lambda scale, one: Epanechnikov(2 * scale()),
    "tophat": lambda scale, one: Tophat(2 * scale()),
    "absdiff": lambda scale, one: Absdiff(one),
    "linear": lambda scale, one: Linear(),
    "polynomial": lambda scale, one: Polynomial(3, gamma=one, coef0=1),
    "sigmoid": lambda scale, one: Sigmoid(gamma=one / 10, coef0=-0.3),
}
ALL_FAMILIES = list(_FAMILIES)
DOT_FAMILIES = ["linear", "polynomial", "sigmoid"]


def families_except(*names):
    return [name for name in _FAMILIES if name not in names]


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


class Problem(NamedTuple):
    kernel: Kernel
    targets: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    layouts: tuple[str, str, str]

    def laid_out(self):
        """The three arrays, each in its layout. Targets that are the sources stay so."""
        targets, sources, weights = (LAYOUTS[name](array) for name, array in zip(self.layouts, self[1:4], strict=True))
        return targets, targets if self.sources is self.targets else sources, weights


@st.composite
def problems(draw, families, *, offsets=(0, 3, 1000), scales=(0.05, 0.3, 1, 30), symmetric=(False, False, True)):
    """One kernel of `families`, or a weighted sum of two, on points about 1 apart."""
    sizes = draw(st.tuples(st.integers(1, 150), st.integers(1, 150), st.integers(1, 40), st.integers(1, 5)))
    target_count, source_count, dimension, columns = sizes
    random = np.random.default_rng(sizes)
    names = draw(st.lists(st.sampled_from(families), min_size=1, max_size=2))
    length, is_per_feature = draw(st.sampled_from(scales)), draw(st.booleans())

    def scale():
        return length * random.uniform(0.7, 1.5, dimension if is_per_feature else None)

    kernel, *others = (_FAMILIES[name](scale, length) for name in names)
    for other in others:
        kernel = 0.5 * kernel + other * 3

    dtype, offset = draw(st.sampled_from([np.float32, np.float64])), draw(st.sampled_from(offsets))

    def points(count):
        values = offset + random.normal(size=(count, dimension)) / dimension**0.5
        return (np.maximum(values, 0) if "sentropic" in "".join(names) else values).astype(dtype)

    sources = points(source_count)
    targets = sources if draw(st.sampled_from(symmetric)) else points(target_count)
    weights = random.normal(size=(source_count, columns)).astype(dtype)
    return Problem(kernel, targets, sources, weights, draw(st.tuples(*[st.sampled_from(list(LAYOUTS))] * 3)))


def learnable(kernel):
    return {
        path: value
        for path, value in kernel.get_params().items()
        if path.endswith(("scale", "period", "factor", "value", "alpha", "gamma"))
    }
