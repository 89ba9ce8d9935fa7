"""A loaded model works on scaled rows and targets. Its fitted attributes are given in the units of `predict`."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from mercer import kernels
from mercer._support.arrays import Array
from mercer._support.schema import Schema


@dataclasses.dataclass(frozen=True)
class Units:
    """The model takes (x - offsets) × factors, and its answer a stands for target_offset + target_scale × a."""

    offsets: NDArray[np.float64] | None = None
    factors: NDArray[np.float64] | None = None
    target_offset: float = 0.0
    target_scale: float = 1.0

    @classmethod
    def of(cls, schema: Schema) -> Units:
        offsets, factors = (np.array(values) if values else None for values in (schema["offsets"], schema["factors"]))
        return cls(offsets, factors, schema["target_offset"], schema["target_scale"])

    def inverse(self) -> Units:
        """The units that undo these."""
        target = -self.target_offset / self.target_scale, 1 / self.target_scale
        if self.factors is None or self.offsets is None:
            return Units(None, None, *target)
        return Units(-self.offsets * self.factors, 1 / self.factors, *target)

    def points(self, rows: Array) -> Array:
        if self.factors is None or rows.shape[0] == 0:
            return rows
        if scipy.sparse.issparse(rows):  # A scaler that keeps rows sparse has no offsets.
            return scipy.sparse.csr_matrix(rows.multiply(1 / self.factors), dtype=rows.dtype)
        return (rows / self.factors + self.offsets).astype(rows.dtype)

    def lengths(self, lengths: Any) -> Any:
        """One length for all the features becomes one for each."""
        return lengths if self.factors is None else np.asarray(lengths) / self.factors

    def targets(self, values: Array) -> Array:
        is_plain = (self.target_offset, self.target_scale) == (0, 1)
        return values if is_plain else values * self.target_scale + self.target_offset

    def target_differences(self, values: Array) -> Array:
        return values if self.target_scale == 1 else values * self.target_scale

    def feature_weights(self, weights: Array) -> Array:
        """Of linear functions w·x + b, with the features along the last dimension."""
        if self.factors is None:
            return weights
        return weights.multiply(self.factors).tocsr() if scipy.sparse.issparse(weights) else weights * self.factors

    def biases(self, weights: Array, biases: Array) -> Array:
        """Of those functions, given the model's own weights."""
        if self.factors is None or self.offsets is None:
            return biases
        return biases - weights @ (self.offsets * self.factors)

    def covariance(self, kernel: kernels.Kernel) -> kernels.Kernel:
        """A Gaussian process's kernel. A term that has no length for each feature still takes the scaled rows."""
        if self.factors is None and self.target_scale == 1:
            return kernel
        if isinstance(kernel, kernels.Sum):
            return self.covariance(kernel.k1) + self.covariance(kernel.k2)
        term, variance = self._stretched(kernel), self.target_scale**2
        if isinstance(term, kernels.Scaled):
            return dataclasses.replace(term, factor=float(term.factor) * variance)
        return term if variance == 1 else kernels.Scaled(variance, term, fixed=("factor",))

    def _stretched(self, kernel: kernels.Kernel) -> kernels.Kernel:
        match kernel:
            case kernels.Scaled():
                return dataclasses.replace(kernel, kernel=self._stretched(kernel.kernel))
            case kernels.Product():
                return self._stretched(kernel.k1) * self._stretched(kernel.k2)
            case kernels.Periodic():
                return dataclasses.replace(kernel, period=self.lengths(kernel.period))
            case (
                kernels.Gaussian()
                | kernels.Matern()
                | kernels.RationalQuadratic()
                | kernels.Radial()
                | kernels.Laplacian()
            ):
                return dataclasses.replace(kernel, scale=self.lengths(kernel.scale))
        return kernel
