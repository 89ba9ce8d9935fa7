"""A kernel matrix as a SciPy linear operator."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from mercer import _core
from mercer._resources import resources
from mercer._support.arrays import Array, adopt, borrow
from mercer._support.gpu_arrays import gpu_library
from mercer.kernels import Gaussian, Kernel, _checked


class KernelOperator(LinearOperator):  # type: ignore[misc]
    """The matrix K[j, i] = k(targets[j], sources[i]), never stored, and prepared once for many products.

    It suits the solvers of scipy.sparse.linalg. ``K @ weights`` and ``K.T @ weights`` also take a GPU array, and then
    give one. The operator keeps a copy of the points.

    Parameters
    ----------
    targets : array of shape (M, d)
    sources : array of shape (N, d), default=None
        None stands for `targets`.
    kernel, device, n_jobs, max_memory
        As in `kernel_sum`.
    """

    def __init__(
        self,
        targets: Array,
        sources: Array | None = None,
        *,
        kernel: Kernel = Gaussian(),
        device: str = "auto",
        n_jobs: int | None = None,
        max_memory: float | None = None,
    ) -> None:
        points = [borrow("targets", targets)]
        if sources is not None and sources is not targets:
            points.append(borrow("sources", sources))
        self._resources = resources(device, n_jobs, max_memory)
        self._operator = _core.KernelOperator(
            self._resources, _checked("kernel", kernel), *(given.matrix for given in points)
        )
        self._is_transposed = False
        self._gpu = next((given.gpu for given in points if given.gpu), None)
        dtype = np.float32 if all(given.is_float32 for given in points) else np.float64
        super().__init__(dtype, (points[0].shape[0], points[-1].shape[0]))

    def __matmul__(self, other: Any) -> Any:
        """SciPy would turn a GPU array into a NumPy one."""
        return super().__matmul__(other) if gpu_library("weights", other) is None else self._matmat(other)

    def _matmat(self, weights: Array) -> Array:
        given = borrow("weights", weights, allow_vector=True)
        apply = self._operator.apply_transposed if self._is_transposed else self._operator.apply
        product = adopt(apply(self._resources, given.matrix), given)
        if self._gpu and not given.gpu:  # The product is where the points are, but SciPy's solvers need it on the host.
            product = self._gpu.to_host(self._gpu.from_dlpack(product))
        return product.reshape(self.shape[0], *given.shape[1:])

    def _transpose(self) -> KernelOperator:
        transposed = copy.copy(self)
        transposed.shape = self.shape[::-1]
        transposed._is_transposed = not self._is_transposed
        return transposed

    def _adjoint(self) -> KernelOperator:
        return self._transpose()
