"""Kernels in PyTorch's own operations, for the derivatives that no loop over pairs gives.

Targets of shape (B, M, d) and sources of shape (B, N, d), in float64, give values of shape (B, M, N).
"""

import math
from typing import Any

import torch
from torch import Tensor

from mercer import kernels
from mercer._torch.algebra import SMALLEST_BIN, expand
from mercer.kernels import Kernel

LOG_OF_ZERO = -1e300
"""With -inf in its place, derivatives would be NaN."""


def check_derivatives(kernel: Kernel, order: int, by_geometry: bool) -> None:
    """Raises unless the formulas give derivatives of this order: if not `by_geometry`, by the weights alone."""
    for part in (part for _, parts in expand(kernel) for part in parts):
        if isinstance(part, kernels.Radial) or (isinstance(part, kernels.Matern) and part.nu not in (0.5, 1.5, 2.5)):
            wanted = "second derivatives" if order > 1 else "gradient of a log-sum whose terms underflow in float64"
            raise RuntimeError(
                f"mercer.torch has no {wanted} for {part}, which is computed from a table: "
                "use another kernel, such as Matern with nu=1.5 or nu=2.5"
            )
        if by_geometry and order > _smoothness(part):
            raise RuntimeError(
                f"mercer.torch has no {'second' if order == 2 else 'higher'} derivatives for {part}, which is not "
                "smooth enough: detach its gradient, or use a smooth kernel such as Gaussian"
            )


def values(kernel: Kernel, x: Tensor, y: Tensor) -> Tensor:
    def of_part(part: Kernel) -> Tensor:
        match part:
            case kernels.Linear():
                return x @ y.mT
            case kernels.Polynomial(degree, gamma, coef0):
                return (_tensor(gamma, x) * (x @ y.mT) + coef0) ** degree
            case kernels.Sigmoid(gamma, coef0):
                return (_tensor(gamma, x) * (x @ y.mT) + coef0).tanh()
        return _log_of_part(part, x, y).exp()

    return sum(math.prod(map(of_part, parts), start=_filled(factor, x, y)) for factor, parts in expand(kernel))


def log_values(kernel: Kernel, x: Tensor, y: Tensor) -> Tensor:
    terms = [
        sum((_log_of_part(part, x, y) for part in parts), start=_filled(_tensor(factor, x).log(), x, y))
        for factor, parts in expand(kernel)
    ]
    return terms[0] if len(terms) == 1 else torch.stack(terms).logsumexp(dim=0)


def products_serve(kernel: Kernel, x: Tensor, y: Tensor) -> bool:
    """Whether `log_gaussian` errs by under about 1e-10, as it does within a thousand scales of the centre."""
    if not isinstance(kernel, kernels.Gaussian):
        return False
    return all(side.square().sum(dim=-1).max() <= 1e6 for side in _centred(kernel.scale, x, y))


def log_gaussian(kernel: Any, x: Tensor, y: Tensor) -> Tensor:
    """By one matrix product, x·y - |x|²/2 - |y|²/2, with no array of differences."""
    x, y = _centred(kernel.scale, x, y)
    x_norms, y_norms = (-side.square().sum(dim=-1, keepdim=True) / 2 for side in (x, y))
    x = torch.cat([x, x_norms, torch.ones_like(x_norms)], dim=-1)
    y = torch.cat([y, torch.ones_like(y_norms), y_norms], dim=-1)
    return x @ y.mT


def _smoothness(part: Kernel) -> float:
    """How often its formula may be differentiated."""
    match part:
        case kernels.Matern(_, nu):
            return 1 if nu == 0.5 else 2
        case kernels.Laplacian() | kernels.Epanechnikov() | kernels.Tophat() | kernels.Absdiff():
            return 1
        case kernels.Sentropic(_, root) if root:
            return 1
    return math.inf


def _log_of_part(part: Any, x: Tensor, y: Tensor) -> Tensor:
    x, y = x.unsqueeze(2), y.unsqueeze(1)
    scale = _tensor(getattr(part, "scale", 1), x)
    match part:
        case kernels.Laplacian():
            return -((x - y).abs() / scale).sum(dim=-1)
        case kernels.Periodic(_, period):
            return -2 * ((math.pi * (x - y) / _tensor(period, x)).sin() / scale).square().sum(dim=-1)
        case kernels.Chi2(gamma):
            return -_tensor(gamma, x) * ((x - y).square() / (x + y).masked_fill(x + y == 0, 1)).sum(dim=-1)
        case kernels.Absdiff():
            return -_root((x - y).abs().sum(dim=-1)) / (2 * scale**2)
        case kernels.Sentropic(_, root):
            x, y = x.clamp(min=SMALLEST_BIN), y.clamp(min=SMALLEST_BIN)
            divergence = ((x - y) * (x.log() - y.log())).sum(dim=-1)
            return -(_root(divergence) if root else divergence) / scale**2
    return _log_of_radial(part, ((x - y) / scale).square().sum(dim=-1))


def _log_of_radial(part: Kernel, squares: Tensor) -> Tensor:
    match part:
        case kernels.Matern(_, nu):
            z = _root(2 * nu * squares)
            if nu == 0.5:
                return -z
            # At r = 0 the root has no derivative, but the first term of the kernel's series in r² has the right ones.
            polynomial = z if nu == 1.5 else z + z * z / 3
            return torch.where(z > 1e-8, polynomial.log1p() - z, -nu / (nu - 1) * squares / 2)
        case kernels.RationalQuadratic(_, alpha):
            return -_tensor(alpha, squares) * (squares / (2 * _tensor(alpha, squares))).log1p()
        case kernels.Epanechnikov():
            return (-squares.masked_fill(squares >= 1, 0)).log1p().masked_fill(squares >= 1, LOG_OF_ZERO)
        case kernels.Tophat():
            return torch.zeros_like(squares).masked_fill(squares > 1, LOG_OF_ZERO)
        case kernels.Gaussian():
            return -squares / 2
    raise TypeError(f"{part} is not a function of the distance")


def _root(squares: Tensor) -> Tensor:
    """Its derivative counts as 0 at the cusp."""
    return squares.masked_fill(squares <= 0, 1).sqrt().masked_fill(squares <= 0, 0)


def _centred(scale: Any, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    centre = y.detach().mean(dim=1, keepdim=True)
    return (x - centre) / _tensor(scale, x), (y - centre) / _tensor(scale, x)


def _filled(value: Any, x: Tensor, y: Tensor) -> Tensor:
    return _tensor(value, x).expand(*x.shape[:2], y.shape[1])


def _tensor(value: Any, beside: Tensor) -> Tensor:
    return torch.as_tensor(value, dtype=torch.float64, device=beside.device)
