"""Other ways to compute Σ_i w_i k(x_i, y_j), each in its fastest form that keeps the accuracy.

That is nearly always a function of u = x·y + a + b, on features prepared once for each point: half the arithmetic of
subtracting first. KeOps compiles a formula once for each dimension, so kernels share formulas where they can.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from sums_cases import Case
from sums_problem import SMALLEST_BIN, Form

from mercer import kernels

_TORCH_CHUNK_VALUES = 2**28
_NUMPY_CHUNK_ROWS = 200
_EXPONENTIALS = (kernels.Gaussian, kernels.Periodic, kernels.Sentropic)


def keops(case: Case) -> Form:
    import torch
    from pykeops.torch import Genred

    @cache
    def routine(formula: str, *aliases: str) -> Any:
        return Genred(f"({formula})*w", list(aliases), reduction_op="Sum", axis=1)

    def form(targets: Any, sources: Any, weights: Any) -> Any:
        formula, per_target, per_source = _keops_formula(torch, case, targets, sources)
        per_source["w"] = weights
        aliases = [f"{name}=Vi({array.shape[1]})" for name, array in per_target.items()]
        aliases += [f"{name}=Vj({array.shape[1]})" for name, array in per_source.items()]
        return routine(formula, *aliases)(*per_target.values(), *per_source.values(), backend="GPU_1D")

    return form


def pytorch(case: Case) -> Form:
    import torch

    torch.set_float32_matmul_precision("highest")  # No TF32.
    if isinstance(case.kernel, kernels.Linear):
        return lambda targets, sources, weights: targets @ (sources.T @ weights)
    if not isinstance(case.kernel, kernels.Matern) or case.kernel.nu not in (0.5, 1.5):
        _require_exponential(case)

    def curve(u: Any) -> Any:
        if not isinstance(case.kernel, kernels.Matern):
            return u.exp_()
        negated = u.relu_().sqrt_().neg_()
        return (
            negated.exp_() if case.kernel.nu == 0.5 else (values := negated.exp()).addcmul_(values, negated, value=-1)
        )

    def chunked(targets: Any, sources: Any, weights: Any) -> Any:
        x, y, a, b = _expansion(torch, case.kernel, targets, sources)
        rows = max(1, _TORCH_CHUNK_VALUES // len(sources))
        chunks = zip(x.split(rows), a.split(rows), strict=True)
        return torch.cat([curve(torch.addmm(b[:, 0], chunk, y.T).add_(terms)) @ weights for chunk, terms in chunks])

    return chunked


def numpy(case: Case) -> Form:
    _require_exponential(case)

    def chunked(targets: Any, sources: Any, weights: Any) -> Any:
        x, y, a, b = _expansion(np, case.kernel, targets, sources)
        sums = []
        for start in range(0, len(targets), _NUMPY_CHUNK_ROWS):
            exponents = x[start : start + _NUMPY_CHUNK_ROWS] @ y.T
            exponents += b.T
            exponents += a[start : start + _NUMPY_CHUNK_ROWS]
            sums.append(np.exp(exponents, out=exponents) @ weights)
        return np.concatenate(sums)

    return chunked


def _require_exponential(case: Case) -> None:
    if case.narrow or not isinstance(case.kernel, _EXPONENTIALS):
        raise NotImplementedError("it has no form for this kernel")


def _expansion(xp: Any, kernel: Any, targets: Any, sources: Any) -> tuple[Any, Any, Any, Any]:
    """x, y, a and b such that u is ln k for `_EXPONENTIALS`, 1 - r² for compact kernels, 2 nu r² for Matérn, and the
    base of the rational quadratic."""
    factor = -1 / kernel.scale**2
    if isinstance(kernel, kernels.Sentropic):
        x, y = targets.clip(min=SMALLEST_BIN), sources.clip(min=SMALLEST_BIN)
        log_x, log_y = xp.log(x), xp.log(y)
        a, b = factor * (x * log_x).sum(1)[:, None], factor * (y * log_y).sum(1)[:, None]
        return -factor * xp.hstack([x, log_x]), xp.hstack([log_y, y]), a, b
    if isinstance(kernel, kernels.Periodic):
        angles = (2 * math.pi / kernel.period * points for points in (targets, sources))  # type: ignore[operator]
        targets, sources = (xp.hstack([xp.cos(angle), xp.sin(angle)]) for angle in angles)
    if isinstance(kernel, kernels.Matern):
        factor *= -2 * kernel.nu
    elif isinstance(kernel, kernels.RationalQuadratic):
        factor /= -2 * float(kernel.alpha)
    elif isinstance(kernel, _EXPONENTIALS):
        factor /= 2
    constant = 1 if isinstance(kernel, kernels.Epanechnikov | kernels.Tophat | kernels.RationalQuadratic) else 0
    a, b = (factor * (points**2).sum(1)[:, None] for points in (targets, sources))
    return -2 * factor * targets, sources, a + constant, b


def _keops_formula(torch: Any, case: Case, targets: Any, sources: Any) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The kernel, and its variables on each side."""
    kernel: Any = case.kernel
    if case.narrow:
        factors = torch.full_like(targets[:, :1], -0.5 / kernel.scale**2)
        return "Exp(c*SqDist(x,y))", {"x": targets, "c": factors}, {"y": sources}
    match kernel:
        case kernels.Absdiff(scale):
            factor = 1 / (2 * scale**2) ** 2
            return "Exp(-Sqrt(Sum(Abs(x-y))))", {"x": factor * targets}, {"y": factor * sources}
        case kernels.Laplacian(scale):
            return "Exp(-Sum(Abs(x-y)))", {"x": targets / scale}, {"y": sources / scale}
        case kernels.Chi2(gamma):
            return "Exp(-Sum(Square(x-y)/(x+y)))", {"x": gamma * targets}, {"y": gamma * sources}
        case kernels.Linear():
            return "(x|y)", {"x": targets}, {"y": sources}
        case kernels.Polynomial(degree=3, gamma=gamma, coef0=1):  # Pow would call powf.
            return "Square((x|y)+IntCst(1))*((x|y)+IntCst(1))", {"x": gamma * targets}, {"y": sources}
        case kernels.Sigmoid(gamma=gamma, coef0=0):  # KeOps has no tanh.
            return "IntCst(1)-IntCst(2)*Inv(Exp((x|y))+IntCst(1))", {"x": 2 * gamma * targets}, {"y": sources}

    u = "(x|y)+a+b"
    s = f"Sqrt(ReLU({u}))"
    match kernel:
        case kernels.Matern(nu=0.5):
            formula = f"Exp(-{s})"
        case kernels.Matern(nu=1.5):
            formula = f"(IntCst(1)+{s})*Exp(-{s})"
        case kernels.Matern(nu=2.5):
            formula = f"(IntCst(1)+{s}+IntInv(3)*({u}))*Exp(-{s})"
        case kernels.RationalQuadratic(alpha=1.5):
            formula = f"Square(Rsqrt({u}))*Rsqrt({u})"
        case kernels.Epanechnikov():
            formula = f"ReLU({u})"
        case kernels.Tophat():
            formula = f"Step({u})"
        case _:
            _require_exponential(case)
            formula = f"Exp({u})"
    x, y, a, b = _expansion(torch, kernel, targets, sources)
    return formula, {"x": x, "a": a}, {"y": y, "b": b}
