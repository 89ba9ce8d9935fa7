"""Kernel sums that PyTorch can differentiate. Only this module needs PyTorch."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

try:
    import torch
    from torch import Tensor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("mercer.torch needs PyTorch: pip install torch", name="torch") from error

from mercer import _sums
from mercer._support import checks
from mercer.kernels import (
    Absdiff,
    Constant,
    Gaussian,
    Kernel,
    Periodic,
    Power,
    Product,
    Scaled,
    Sentropic,
    Sum,
    Tophat,
    _checked,
)

__all__ = ["kernel_sum"]

_LEARNABLE = ("scale", "period", "factor", "value", "alpha", "gamma")
_SMALLEST_BIN = 1e-6  # Of the sentropic kernel.


def kernel_sum(
    targets: Tensor,
    sources: Tensor,
    weights: Tensor | None = None,
    *,
    kernel: Kernel = Gaussian(),
    tol: float = 0,
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Tensor:
    """`mercer.kernel_sum` for tensors, once differentiable in the targets, the sources, the weights and the kernel.

    A kernel's `scale`, `period`, `factor`, `value`, `alpha` and `gamma` may be tensors. The tophat and absdiff kernels
    are differentiable in the weights and the factor only. No matrix of pairs is stored, in either direction. `tol`
    applies to the sum itself: the backward pass visits every pair.
    """
    _checked("kernel", _with_numbers(kernel))
    same_points = sources is targets
    targets = _floating("targets", targets)
    sources = targets if same_points else _floating("sources", sources)
    weights = targets.new_ones(sources.shape[:1]) if weights is None else _floating("weights", weights)
    resources = {"device": device, "n_jobs": n_jobs, "max_memory": max_memory}

    def sum_of(term: _Term) -> Tensor:
        _check_differentiable(term, targets, sources)
        mapped = term.features(targets)
        mapped_sources = mapped if same_points else term.features(sources)
        return _Sum.apply(mapped, mapped_sources, weights, term.scale, term, tol, resources)

    if not _tensors_of(kernel):
        return sum_of(_Term(kernel))
    # Where PyTorch is about to touch the points, their shapes get the usual errors first.
    _sums.kernel_sum(*(_no_rows(points) for points in (targets, sources)), kernel=_with_numbers(kernel), device="cpu")
    sums = [factor * sum_of(_as_term(parts, targets)) for factor, parts in _expand(kernel)]
    is_float32 = targets.dtype == sources.dtype == weights.dtype == torch.float32
    return torch.stack(sums).sum(dim=0).to(torch.float32 if is_float32 else torch.float64)


@dataclasses.dataclass(frozen=True)
class _Term:
    """k(features(x), features(y)), where `kernel` holds numbers only, and `scale` is the tensor behind its scale.

    With `paths`, it instead holds the values of all those parameters, one after another.
    """

    kernel: Kernel
    scale: Tensor | None = None
    features: Callable[[Tensor], Tensor] = lambda points: points
    paths: tuple[str, ...] = ()


class _Sum(torch.autograd.Function):  # type: ignore[misc]
    """Every kernel is symmetric, so a derivative on the sources' side is a sum with the sides swapped."""

    @staticmethod
    def forward(
        ctx: Any,
        targets: Tensor,
        sources: Tensor,
        weights: Tensor,
        scale: Tensor | None,
        term: _Term,
        tol: float,
        resources: dict[str, Any],
    ) -> Tensor:
        ctx.save_for_backward(targets, sources, weights, scale)
        ctx.options = {"kernel": term.kernel._copy(), **resources}
        ctx.paths = term.paths
        return _call(_sums.kernel_sum, targets, sources, weights, tol=tol, **ctx.options)

    @staticmethod
    def backward(ctx: Any, by_sums: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _Gradients.apply(by_sums, *ctx.saved_tensors, ctx.needs_input_grad[:4], ctx.options, ctx.paths)
        return *gradients, None, None, None


class _Gradients(torch.autograd.Function):  # type: ignore[misc]
    """A node of its own, so that differentiating it again raises.

    PyTorch's once_differentiable raises only if `by_sums` requires gradients, and otherwise gives a silent 0.
    """

    @staticmethod
    def forward(
        ctx: Any,
        by_sums: Tensor,
        targets: Tensor,
        sources: Tensor,
        weights: Tensor,
        scale: Tensor | None,
        wanted: tuple[bool, ...],
        options: dict[str, Any],
        paths: tuple[str, ...],
    ) -> tuple[Tensor | None, ...]:
        wants_targets, wants_sources, wants_weights, wants_parameters = wanted
        wants_scale = wants_parameters and not paths

        def by_points(points: Tensor, factors: Tensor, others: Tensor, their_factors: Tensor) -> Tensor:
            """The derivative by `points` of Σ_r Σ_j Σ_i factors_jr their_factors_ir k(points_j, others_i)."""
            gradient = _call(_sums.kernel_sum_gradient, points, others, their_factors, **options)
            gradient = gradient * factors.to(gradient).unsqueeze(-1)
            return gradient.sum(dim=1) if gradient.ndim == 3 else gradient

        by_targets = by_points(targets, by_sums, sources, weights) if wants_targets or wants_scale else None
        by_sources = by_points(sources, weights, targets, by_sums) if wants_sources or wants_scale else None
        by_weights = _call(_sums.kernel_sum, sources, targets, by_sums, **options) if wants_weights else None
        by_scale = None
        if wants_scale:
            by_scale = _by_scale(options["kernel"], scale, (targets, by_targets), (sources, by_sources))
        elif wants_parameters:
            by_scale = _by_differences(paths, options, by_sums, targets, sources, weights)
        pairs = [(by_targets, targets), (by_sources, sources), (by_weights, weights), (by_scale, scale)]
        return tuple(None if gradient is None else gradient.to(given) for gradient, given in pairs)

    @staticmethod
    def backward(ctx: Any, *by_gradients: Tensor) -> NoReturn:
        raise RuntimeError(
            "mercer.torch.kernel_sum has no second derivatives: detach its gradient, or write this sum in PyTorch"
        )


def _by_scale(kernel: Kernel, scale: Tensor, *sides: tuple[Tensor, Tensor]) -> Tensor:
    """The kernel sees only points / scale^p, so ∂/∂scale_k = -p Σ point_k ∂/∂point_k / scale_k, over both sides."""
    gradients = torch.cat([gradient for _, gradient in sides]).double()
    points = torch.cat([points.to(gradients) for points, _ in sides])
    if not isinstance(kernel, Sentropic):
        points -= points.mean(dim=0)  # The gradients add up to 0, so this only spares the sum its cancellation.
    moments = (points * gradients).sum(dim=0).to(scale.device)
    return -_power_of_scale(kernel) * moments.sum_to_size(scale.shape) / scale


def _by_differences(paths: tuple[str, ...], options: dict[str, Any], by_sums: Tensor, *arrays: Tensor) -> Tensor:
    """For parameters that no gradient by the points gives. In float64, the error is about 1e-9."""
    step = 1e-4
    kernel: Kernel = options["kernel"]
    exact = [array.double() for array in arrays]

    def loss(path: str, values: Tensor) -> Tensor:
        moved = kernel._copy().set_params(**{path: values.tolist()})
        sums = _call(_sums.kernel_sum, *exact, **(options | {"kernel": moved}))
        return (sums * by_sums.to(sums)).sum().cpu()

    slopes = []
    for path in paths:
        values = torch.tensor(kernel.get_params()[path], dtype=torch.float64)
        for index, size in enumerate(values.abs().flatten().tolist()):
            change = torch.zeros_like(values)
            change.view(-1)[index] = width = step * (size if 0 < size < math.inf else 1)
            slopes.append((loss(path, values + change) - loss(path, values - change)) / (2 * width))
    return torch.stack(slopes)


def _power_of_scale(kernel: Kernel) -> int:
    """The sentropic D grows in proportion to the points, and is divided by scale², or under the root by scale⁴."""
    return (4 if kernel.root else 2) if isinstance(kernel, Sentropic) else 1


def _expand(kernel: Kernel) -> list[tuple[Any, list[Kernel]]]:
    """As a sum of factor × product."""
    match kernel:
        case Sum(k1, k2):
            return _expand(k1) + _expand(k2)
        case Product(k1, k2):
            return [(a * b, left + right) for a, left in _expand(k1) for b, right in _expand(k2)]
        case Power(inner, exponent):
            return _expand(_product([inner] * exponent))
        case Constant(value):
            return [(value, [])]
        case Scaled(factor, inner):
            return [(factor * other, parts) for other, parts in _expand(inner)]
    return [(1.0, [kernel])]


def _product(parts: list[Kernel]) -> Kernel:
    return functools.reduce(operator.mul, parts) if parts else Constant()


def _as_term(parts: list[Kernel], points: Tensor) -> _Term:
    """A product of kernels as a term with one tensor. PyTorch differentiates the features."""
    kernel: Any = _product(parts)
    if not _tensors_of(kernel):
        return _Term(kernel)
    if isinstance(kernel, Periodic | Product) and all(isinstance(part, Gaussian | Periodic) for part in parts):
        return _as_gaussian(parts, points)
    if list(tensors := _tensors_of(kernel)) != ["scale"]:
        values = torch.cat([tensor.to(points.device, torch.float64).flatten() for tensor in tensors.values()])
        return _Term(_with_numbers(kernel), values, paths=tuple(tensors))
    if isinstance(kernel, Sentropic):
        # Bins at the floor have no derivative, but count in that by the scale. Doubling lifts them off it.
        scale = torch.as_tensor(kernel.scale).double() * 2 ** (1 / _power_of_scale(kernel))
        lifted = Sentropic(scale.item(), kernel.root)
        return _Term(
            lifted, scale, lambda bins: 2 * bins.masked_fill((bins >= 0) & (bins < _SMALLEST_BIN), _SMALLEST_BIN)
        )
    return _Term(_with_numbers(kernel), kernel.scale)


def _as_gaussian(parts: list[Any], points: Tensor) -> _Term:
    """A periodic kernel is a Gaussian on (cos, sin)(2π x / period), and a product one on its parts' features."""

    def per_feature(value: Any) -> Tensor:
        return torch.as_tensor(value, dtype=torch.float64, device=points.device).expand(points.shape[1])

    def features(x: Tensor) -> Tensor:
        columns = []
        for part in parts:
            if isinstance(part, Periodic):
                angles = 2 * math.pi * x.double() / per_feature(part.period).to(x.device)
                columns += [angles.cos(), angles.sin()]
            else:
                columns.append(x)
        return torch.cat(columns, dim=1)

    scale = torch.cat([per_feature(part.scale).repeat(2 if isinstance(part, Periodic) else 1) for part in parts])
    return _Term(Gaussian(scale.tolist()), scale, features)


def _check_differentiable(term: _Term, *points: Tensor) -> None:
    tensors = points if term.scale is None else (*points, term.scale)
    if not torch.is_grad_enabled() or not any(tensor.requires_grad for tensor in tensors):
        return
    for part in (part for _, parts in _expand(term.kernel) for part in parts):
        if isinstance(part, Tophat | Absdiff):
            raise ValueError(f"{type(part).__name__} has no derivative by the points or the scale: detach them")


def _tensors_of(kernel: Kernel) -> dict[str, Tensor]:
    return {path: value for path, value in kernel.get_params().items() if isinstance(value, Tensor)}


def _with_numbers(kernel: Kernel) -> Kernel:
    """A copy with the present values of its learnable tensors. Any other tensor stays, and is refused on use."""
    if not isinstance(kernel, Kernel):
        return kernel
    tensors = _tensors_of(kernel)
    return kernel._copy().set_params(
        **{path: value.tolist() for path, value in tensors.items() if path.endswith(_LEARNABLE)}
    )


def _floating(name: str, tensor: object) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise checks.ParameterError(f"{name} is of type {type(tensor).__name__}: pass torch.as_tensor({name})")
    return tensor if tensor.dtype == torch.float32 or tensor.is_complex() else tensor.double()


def _no_rows(points: Tensor) -> Tensor:
    return torch.empty((0, points.shape[1]) if points.ndim == 2 else points.shape)


def _call(function: Callable[..., Any], *tensors: Tensor, **options: Any) -> Tensor:
    return torch.as_tensor(function(*(tensor.detach() for tensor in tensors), **options))
