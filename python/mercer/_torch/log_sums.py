"""A differentiable log-sum. Its gradient is that of a plain sum, divided by the sum, unless that would underflow."""

import functools
import itertools
import math
from typing import Any

import torch
from torch import Tensor

from mercer import _sums
from mercer._torch.algebra import tensors_of, with_numbers, with_values
from mercer._torch.blocks import Gradient, Gradients, Reduction, Wanted
from mercer._torch.sums import call, kernel_sum
from mercer.kernels import Kernel

# How far a log-sum may lie from its largest log-weight, for a plain sum in each type to keep all its digits.
_RANGES = {torch.float32: 40, torch.float64: 500}


def kernel_logsumexp(
    targets: Tensor, sources: Tensor, weights: Tensor, are_logarithms: bool, kernel: Kernel, resources: dict[str, Any]
) -> Tensor:
    parameters = tensors_of(kernel)
    reduction = Reduction(with_numbers(kernel), tuple(parameters), resources, True, are_logarithms)
    return _LogSum.apply(reduction, targets, sources, weights, *parameters.values())


class _LogSum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, reduction: Reduction, *tensors: Tensor) -> Tensor:
        weights = {"log_weights" if reduction.log_weights else "weights": tensors[2].detach()}
        logs = call(_sums.kernel_logsumexp, *tensors[:2], **weights, kernel=reduction.kernel, **reduction.resources)
        ctx.save_for_backward(logs, *tensors)
        ctx.reduction = reduction
        return logs

    @staticmethod
    def backward(ctx: Any, by_logs: Tensor) -> Gradients:
        logs, *tensors = ctx.saved_tensors
        wanted = (False, *ctx.needs_input_grad[1:])
        shortcut = functools.partial(_by_plain_sums, logs.detach())
        upstream = by_logs.masked_fill(logs == -math.inf, 0)
        return None, *Gradient.apply(ctx.reduction, (), wanted, shortcut, upstream, *tensors)[1:]


def _by_plain_sums(
    logs: Tensor, reduction: Reduction, wanted: Wanted, upstream: Tensor, *tensors: Tensor
) -> Gradients | None:
    """In the narrowest type that has the range, with the weights measured from their largest. None if neither has."""
    targets, _, weights, *_ = tensors
    if logs.numel() == 0 or weights.numel() == 0:
        return None
    largest = weights.detach().amax(dim=targets.ndim - 2, keepdim=True).double()
    shift = (largest if reduction.log_weights else largest.log()).nan_to_num(neginf=0)
    distance = (logs - shift.to(logs.device)).abs().masked_fill(logs == -math.inf, 0).max().item()
    dtype = next((dtype for dtype in (logs.dtype, torch.float64) if distance <= _RANGES[dtype]), None)
    if dtype is None:
        return None

    leaves = [tensor.detach().requires_grad_(is_wanted) for tensor, is_wanted in zip(tensors, wanted[1:], strict=True)]
    with torch.enable_grad():
        targets, sources, weights, *parameters = leaves
        relative = (weights - shift).exp() if reduction.log_weights else weights / shift.exp()
        kernel = with_values(reduction.kernel, reduction.paths, parameters)
        sums = kernel_sum(targets.to(dtype), sources.to(dtype), relative.to(dtype), kernel, 0, reduction.resources)
    by_sums = (upstream / sums.detach()).masked_fill(sums == 0, 0)
    found = list(torch.autograd.grad(sums, list(itertools.compress(leaves, wanted[1:])), by_sums, allow_unused=True))
    return tuple(found.pop(0) if is_wanted else None for is_wanted in wanted)
