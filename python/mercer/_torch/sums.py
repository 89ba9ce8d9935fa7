"""A differentiable kernel sum. Its first derivatives are kernel sums too, one term of the kernel at a time."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mercer import _sums
from mercer._torch.algebra import SMALLEST_BIN, expand, product, tensors_of, with_numbers, with_values
from mercer._torch.blocks import Gradient, Gradients, Reduction, Wanted
from mercer.kernels import Gaussian, Kernel, Periodic, Product, Sentropic


def kernel_sum(
    targets: Tensor, sources: Tensor, weights: Tensor, kernel: Kernel, tol: float, resources: dict[str, Any]
) -> Tensor:
    def sum_of(term: _Term) -> Tensor:
        mapped = term.features(targets)
        mapped_sources = mapped if sources is targets else term.features(sources)
        parameters = tensors_of(term.kernel)
        reduction = Reduction(with_numbers(term.kernel), tuple(parameters), resources)
        return _Sum.apply(reduction, tol, mapped, mapped_sources, weights, *parameters.values())

    if not tensors_of(kernel):
        return sum_of(_Term(kernel))
    # Where PyTorch is about to touch the points, their shapes get the usual errors first.
    _sums.kernel_sum(*(_no_rows(points) for points in (targets, sources)), kernel=with_numbers(kernel), device="cpu")
    sums = [factor * sum_of(_as_term(parts, targets)) for factor, parts in expand(kernel)]
    is_float32 = targets.dtype == sources.dtype == weights.dtype == torch.float32
    return torch.stack(sums).sum(dim=0).to(torch.float32 if is_float32 else torch.float64)


def call(function: Callable[..., Any], *tensors: Tensor, **options: Any) -> Tensor:
    """One of Mercer's own functions, on the values of some tensors."""
    return torch.as_tensor(function(*(tensor.detach() for tensor in tensors), **options))


@dataclasses.dataclass(frozen=True)
class _Term:
    """k(features(x), features(y)). PyTorch differentiates the features."""

    kernel: Kernel
    features: Callable[[Tensor], Tensor] = lambda points: points


class _Sum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, reduction: Reduction, tol: float, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        ctx.reduction = reduction
        return call(_sums.kernel_sum, *tensors[:3], kernel=reduction.kernel, tol=tol, **reduction.resources)

    @staticmethod
    def backward(ctx: Any, by_sums: Tensor) -> Gradients:
        wanted = (False, *ctx.needs_input_grad[2:])
        return None, *Gradient.apply(ctx.reduction, (), wanted, _by_sums, by_sums, *ctx.saved_tensors)


def _by_sums(
    reduction: Reduction,
    wanted: Wanted,
    upstream: Tensor,
    targets: Tensor,
    sources: Tensor,
    weights: Tensor,
    *parameters: Tensor,
) -> Gradients:
    """Every kernel is symmetric, so a derivative on the sources' side is a sum with the sides swapped."""
    options = {"kernel": reduction.kernel, **reduction.resources}
    _, wants_targets, wants_sources, wants_weights, *wants_parameters = wanted
    wants_scale = reduction.paths == ("scale",) and wants_parameters[0]

    def by_points(points: Tensor, factors: Tensor, others: Tensor, their_factors: Tensor) -> Tensor:
        """The derivative by `points` of Σ_r Σ_j Σ_i factors_jr their_factors_ir k(points_j, others_i)."""
        gradient = call(_sums.kernel_sum_gradient, points, others, their_factors, **options)
        gradient = gradient * factors.to(gradient).unsqueeze(-1)
        return gradient.sum(dim=-2) if gradient.ndim > points.ndim else gradient

    by_targets = by_points(targets, upstream, sources, weights) if wants_targets or wants_scale else None
    by_sources = by_points(sources, weights, targets, upstream) if wants_sources or wants_scale else None
    by_weights = call(_sums.kernel_sum, sources, targets, upstream, **options) if wants_weights else None
    if wants_scale:
        by_parameters = [_by_scale(reduction.kernel, parameters[0], (targets, by_targets), (sources, by_sources))]
    else:
        by_parameters = [
            _by_differences(path, options, upstream, targets, sources, weights) if is_wanted else None
            for path, is_wanted in zip(reduction.paths, wants_parameters, strict=True)
        ]
    return None, by_targets, by_sources, by_weights, *by_parameters


def _by_scale(kernel: Kernel, scale: Tensor, *sides: tuple[Tensor, Tensor]) -> Tensor:
    """The kernel sees only points / scale^p, so ∂/∂scale_k = -p Σ point_k ∂/∂point_k / scale_k, over both sides."""
    gradients = torch.cat([gradient for _, gradient in sides], dim=-2).double()
    points = torch.cat([points.to(gradients) for points, _ in sides], dim=-2)
    if not isinstance(kernel, Sentropic):
        # The gradients add up to 0, so this only spares the sum its cancellation.
        points -= points.mean(dim=-2, keepdim=True)
    moments = (points * gradients).to(scale.device).sum_to_size(scale.shape)
    return -_power_of_scale(kernel) * moments / scale


def _by_differences(path: str, options: dict[str, Any], upstream: Tensor, *arrays: Tensor) -> Tensor:
    """For a parameter that no gradient by the points gives. In float64, the error is about 1e-9."""
    step = 1e-4
    kernel: Kernel = options["kernel"]
    exact = [array.double() for array in arrays]

    def loss(values: Tensor) -> Tensor:
        moved = with_values(kernel, [path], [values.tolist()])
        sums = call(_sums.kernel_sum, *exact, **(options | {"kernel": moved}))
        return (sums * upstream.to(sums)).sum().cpu()

    values = torch.tensor(kernel.get_params()[path], dtype=torch.float64)
    derivatives = torch.empty_like(values)
    for index, size in enumerate(values.abs().flatten().tolist()):
        change = torch.zeros_like(values)
        change.view(-1)[index] = width = step * (size if 0 < size < math.inf else 1)
        derivatives.view(-1)[index] = (loss(values + change) - loss(values - change)) / (2 * width)
    return derivatives


def _power_of_scale(kernel: Kernel) -> int:
    """The sentropic D grows in proportion to the points, and is divided by scale², or under the root by scale⁴."""
    return (4 if kernel.root else 2) if isinstance(kernel, Sentropic) else 1


def _as_term(parts: list[Kernel], points: Tensor) -> _Term:
    """A product of kernels, if possible as one whose only tensor is its scale."""
    kernel = product(parts)
    if not tensors_of(kernel):
        return _Term(kernel)
    if isinstance(kernel, Periodic | Product) and all(isinstance(part, Gaussian | Periodic) for part in parts):
        return _as_gaussian(parts, points)
    if isinstance(kernel, Sentropic):
        # Bins at the floor have no derivative, but count in that by the scale. Doubling lifts them off it.
        scale = torch.as_tensor(kernel.scale).double() * 2 ** (1 / _power_of_scale(kernel))
        return _Term(
            Sentropic(scale, kernel.root),
            lambda bins: 2 * bins.masked_fill((bins >= 0) & (bins < SMALLEST_BIN), SMALLEST_BIN),
        )
    return _Term(kernel)


def _as_gaussian(parts: list[Any], points: Tensor) -> _Term:
    """A periodic kernel is a Gaussian on (cos, sin)(2π x / period), and a product one on its parts' features."""

    def per_feature(value: Any) -> Tensor:
        return torch.as_tensor(value, dtype=torch.float64, device=points.device).expand(points.shape[-1])

    def features(x: Tensor) -> Tensor:
        columns = []
        for part in parts:
            if isinstance(part, Periodic):
                angles = 2 * math.pi * x.double() / per_feature(part.period).to(x.device)
                columns += [angles.cos(), angles.sin()]
            else:
                columns.append(x)
        return torch.cat(columns, dim=-1)

    scale = torch.cat([per_feature(part.scale).repeat(2 if isinstance(part, Periodic) else 1) for part in parts])
    return _Term(Gaussian(scale), features)


def _no_rows(points: Tensor) -> Tensor:
    return torch.empty((*points.shape[:-2], 0, points.shape[-1]) if points.ndim in (2, 3) else points.shape)
