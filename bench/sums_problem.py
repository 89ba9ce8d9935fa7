"""A case's arrays on the device, and the check of an answer against plain float64 arithmetic.

Both are written once for NumPy and PyTorch: on a GPU, the host would take minutes over them.
"""

import importlib
import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from report import Row
from sums_cases import Case

import mercer
from mercer import kernels

Form = Callable[[Any, Any, Any], Any]
"""From targets, sources and weights to the sums."""

# Mercer's promise: ‖error‖ ≤ ε ‖Σ |w| k‖. Peers are held to it too.
EPSILON = {"float32": 1e-5, "float64": 1e-12}
SMALLEST_BIN = 1e-6
_CHECKED_TARGETS = 64
_WARM_UP_POINTS = 256


class Problem:
    def __init__(self, case: Case, device: str, data: Path = Path()) -> None:
        self.case = case
        self._data = data
        self._on_gpu = device == "cuda"
        self._xp: Any = importlib.import_module("torch") if self._on_gpu else np
        self._random = self._xp.Generator("cuda").manual_seed(0) if self._on_gpu else np.random.default_rng(0)
        targets, sources = case.shape(device)
        self.pairs = targets * sources
        self.sources = self._points(sources)
        self.targets = self.sources if case.symmetric else self._points(targets)
        self.weights = self._normal(sources, case.columns)
        self._sample = np.linspace(0, targets - 1, _CHECKED_TARGETS).astype(int).tolist()

    def solve(self, form: Form, points: int | None = None) -> Any:
        """Runs `form` to its end, on all points or the first few."""
        sums = form(self.targets[:points], self.sources[:points], self.weights[:points])
        if self._on_gpu:
            self._xp.cuda.synchronize()
        return sums

    def warm_up(self, form: Form) -> None:
        self.solve(form, _WARM_UP_POINTS)

    def verdict(self, sums: Any) -> Row:
        """With `tol`, the bound is tol × the largest Σ |w| k. That of the sample is no larger, so this is stricter."""
        expected, magnitude = self._reference
        error = to_host(sums[self._sample]) - expected
        of_magnitude = np.linalg.norm(error) / np.linalg.norm(magnitude)
        if self.case.tol:
            of_magnitude = np.abs(error).max() / magnitude.max()
        return {
            "error_of_magnitude": float(of_magnitude),
            "error_of_result": float(np.linalg.norm(error) / np.linalg.norm(expected)),
            "status": "ok" if of_magnitude <= (self.case.tol or EPSILON[self.case.dtype]) else "wrong",
        }

    @cached_property
    def _reference(self) -> tuple[Any, Any]:
        """Σ w k and Σ |w| |k| at the sampled targets."""
        xp = self._xp
        arrays = self.targets[self._sample], self.sources, self.weights
        targets, sources, weights = (xp.asarray(array, dtype=xp.float64) for array in arrays)
        rows = (_kernel_row(xp, self.case.kernel, target, sources)[:, None] * weights for target in targets)
        sums = to_host(xp.stack([xp.stack([terms.sum(0), abs(terms).sum(0)]) for terms in rows]))
        return sums[:, 0], sums[:, 1]

    def _points(self, count: int) -> Any:
        if self.case.points in ("mnist", "standard-mnist", "california"):
            rows = _real_rows(self._data, self.case.points, count).astype(self.case.dtype)
            return self._xp.asarray(rows, device="cuda") if self._on_gpu else rows
        dimension = self.case.dimension
        points = self._normal(count, dimension)
        outliers, factor = self.case.outliers
        share = outliers / self.case.gpu_shape[0]
        points[np.random.default_rng(0).choice(count, math.ceil(share * count), replace=False).tolist()] *= factor
        if self.case.points == "histograms":
            exponentials = points**2 + self._normal(count, dimension) ** 2
            return exponentials / exponentials.sum(1)[:, None]
        return points / math.sqrt(dimension) if self.case.points == "unit" else points

    def _normal(self, *shape: int) -> Any:
        dtype = getattr(self._xp, self.case.dtype)
        if self._on_gpu:
            return self._xp.randn(shape, generator=self._random, dtype=dtype, device="cuda")
        return self._random.standard_normal(shape, dtype)


def _real_rows(data: Path, name: str, count: int) -> Any:
    if name == "california":
        rows = np.asarray(mercer.read_table(data / "tables/california_housing.csv.gz").X, float)
        return ((rows - rows.mean(0)) / rows.std(0))[np.random.default_rng(0).integers(len(rows), size=count)]
    rows = np.asarray(mercer.read_table(data / "mnist/train-images-idx3-ubyte.gz").X[:count], float)
    return rows if name == "mnist" else (rows - rows.mean(0)) / np.where(rows.std(0) > 0, rows.std(0), 1)


def to_host(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def _kernel_row(xp: Any, kernel: Any, target: Any, sources: Any) -> Any:
    match kernel:
        case kernels.Linear():
            return sources @ target
        case kernels.Polynomial(degree, gamma, coef0):
            return (gamma * (sources @ target) + coef0) ** degree
        case kernels.Sigmoid(gamma, coef0):
            return xp.tanh(gamma * (sources @ target) + coef0)
        case kernels.Chi2(gamma):
            return xp.exp(-float(gamma) * ((sources - target) ** 2 / (sources + target)).sum(1))
    scale = kernel.scale
    match kernel:
        case kernels.Laplacian():
            return xp.exp(-abs(sources - target).sum(1) / scale)
        case kernels.Periodic():
            return xp.exp(-2 * (xp.sin(math.pi * (sources - target) / kernel.period) ** 2).sum(1) / scale**2)
        case kernels.Absdiff():
            return xp.exp(-xp.sqrt(abs(sources - target).sum(1)) / (2 * scale**2))
        case kernels.Sentropic():
            x, y = sources.clip(min=SMALLEST_BIN), target.clip(min=SMALLEST_BIN)
            return xp.exp(-((x - y) * xp.log(x / y)).sum(1) / scale**2)
    squares = ((sources - target) ** 2).sum(1) / scale**2
    match kernel:
        case kernels.Matern(_, nu):
            s = xp.sqrt(2 * nu * squares)
            return {0.5: 1, 1.5: 1 + s, 2.5: 1 + s + s**2 / 3}[nu] * xp.exp(-s)
        case kernels.RationalQuadratic(_, alpha):
            return (1 + squares / (2 * float(alpha))) ** -float(alpha)
        case kernels.Radial(function):
            return xp.asarray(function(np.sqrt(to_host(squares))), device=squares.device)
        case kernels.Epanechnikov():
            return (1 - squares).clip(min=0)
        case kernels.Tophat():
            return squares <= 1
    return xp.exp(-squares / 2)
