"""Derivatives of any order in linear memory: PyTorch differentiates a sum one block of pairs at a time.

A backward pass is the gradient of one number, Σ upstream × result, which is a sum over blocks. So is the number whose
gradient is the backward pass of that, and so on.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from mercer._torch import formulas
from mercer._torch.algebra import with_values
from mercer.kernels import Kernel

Gradients = tuple[Tensor | None, ...]
Wanted = tuple[bool, ...]


@dataclasses.dataclass(frozen=True)
class Reduction:
    """A sum or a log-sum, as a function of the tensors (upstream, targets, sources, weights, *parameters)."""

    kernel: Kernel
    """With numbers where `paths` names its parameters."""
    paths: tuple[str, ...]
    resources: dict[str, Any]
    logarithmic: bool = False
    log_weights: bool = False


class Gradient(torch.autograd.Function):  # type: ignore[misc]
    """The gradient of Σ upstream × result by the wanted tensors, or of that gradient's product with other tensors.

    `earlier` lists what each earlier gradient wanted, and each adds its multipliers to the tensors. `shortcut` may give
    the same gradients faster, or else None.
    """

    @staticmethod
    def forward(
        ctx: Any,
        reduction: Reduction,
        earlier: tuple[Wanted, ...],
        wanted: Wanted,
        shortcut: Callable[..., Gradients | None] | None,
        *tensors: Tensor,
    ) -> Gradients:
        ctx.save_for_backward(*tensors)
        ctx.reduction, ctx.earlier = reduction, (*earlier, wanted)
        gradients = shortcut(reduction, wanted, *tensors) if shortcut else None
        if gradients is None:
            gradients = _by_blocks(reduction, earlier, wanted, tensors)
        return tuple(
            gradient.to(tensor) if is_wanted and gradient is not None else None
            for gradient, tensor, is_wanted in zip(gradients, tensors, wanted, strict=True)
        )

    @staticmethod
    def backward(ctx: Any, *by_gradients: Tensor) -> Gradients:
        tensors = ctx.saved_tensors
        multipliers = list(itertools.compress(by_gradients, ctx.earlier[-1]))
        wanted = (*ctx.needs_input_grad[4:], *[False] * len(multipliers))
        gradients = Gradient.apply(ctx.reduction, ctx.earlier, wanted, None, *tensors, *multipliers)
        return None, None, None, None, *gradients[: len(tensors)]


def _by_blocks(reduction: Reduction, earlier: Sequence[Wanted], wanted: Wanted, tensors: Sequence[Tensor]) -> Gradients:
    count = 4 + len(reduction.paths)
    by_geometry = any(wanted[1:3] + wanted[4:count])
    formulas.check_derivatives(reduction.kernel, len(earlier) + 1, by_geometry)
    leaves = [tensor.detach().to(tensors[0].device, torch.float64) for tensor in tensors]
    totals = [torch.zeros_like(leaf) for leaf in itertools.compress(leaves, wanted)]
    for flags in (*earlier, wanted):
        for leaf in itertools.compress(leaves, flags):
            leaf.requires_grad_()
    with torch.enable_grad():
        for number in _numbers(reduction, *leaves[:count]):
            for flags in earlier:
                gradients = _gradients(number, leaves, flags, create_graph=True)
                multipliers = leaves[len(flags) : len(flags) + len(gradients)]
                number = sum((a * b).sum() for a, b in zip(gradients, multipliers, strict=True))
            for total, gradient in zip(totals, _gradients(number, leaves, wanted), strict=True):
                total += gradient
    return tuple(totals.pop(0) if is_wanted else None for is_wanted in wanted)


def _gradients(number: Tensor, leaves: list[Tensor], wanted: Wanted, create_graph: bool = False) -> list[Tensor]:
    chosen = list(itertools.compress(leaves, wanted))
    found = [None] * len(chosen)
    if number.requires_grad:
        found = torch.autograd.grad(number, chosen, create_graph=create_graph, allow_unused=True)
    return [
        torch.zeros_like(leaf) if gradient is None else gradient for leaf, gradient in zip(chosen, found, strict=True)
    ]


def _numbers(
    reduction: Reduction, upstream: Tensor, targets: Tensor, sources: Tensor, weights: Tensor, *parameters: Tensor
) -> Iterator[Tensor]:
    """Σ upstream × result over each block: some problems, and some of their targets against all their sources."""
    if upstream.numel() == 0 or weights.numel() == 0:
        return
    if targets.ndim == 2:
        upstream, targets, sources, weights = upstream[None], targets[None], sources[None], weights[None]
    if weights.ndim == 2:
        upstream, weights = upstream[..., None], weights[..., None]
    kernel = with_values(reduction.kernel, reduction.paths, parameters)
    by_products = formulas.products_serve(kernel, targets, sources)
    rows = _rows_per_block(reduction, sources, weights.shape[2] + (0 if by_products else sources.shape[2]))
    problems = max(rows // targets.shape[1], 1)
    for problem, row in itertools.product(range(0, len(targets), problems), range(0, targets.shape[1], rows)):
        block = slice(problem, problem + problems), slice(row, row + rows)
        x, y, w = targets[block], sources[block[0]], weights[block[0]]
        if reduction.logarithmic:
            logs = (formulas.log_gaussian if by_products else formulas.log_values)(kernel, x, y)
            result = _log_sums(logs.unsqueeze(-1), w.unsqueeze(1), reduction.log_weights)
        else:
            result = (formulas.log_gaussian(kernel, x, y).exp() if by_products else formulas.values(kernel, x, y)) @ w
        yield (upstream[block] * result).sum()


def _rows_per_block(reduction: Reduction, sources: Tensor, values_per_pair: int) -> int:
    """A block should stay in the processor's cache, or fill the GPU. A second derivative holds some 32 such arrays."""
    values = 2**24 if sources.is_cuda else 2**19
    if max_memory := reduction.resources["max_memory"]:
        values = min(values, max_memory / (32 * 8))
    return max(int(values // (sources.shape[1] * values_per_pair)), 1)


def _log_sums(logs: Tensor, weights: Tensor, are_logarithms: bool) -> Tensor:
    if are_logarithms:
        return (logs + weights.clamp(min=formulas.LOG_OF_ZERO)).logsumexp(dim=2)
    # A weight of 0 has a derivative, which its logarithm would lose.
    shift = (logs + weights.log()).detach().amax(dim=2, keepdim=True).clamp(min=formulas.LOG_OF_ZERO)
    sums = (weights * (logs - shift).clamp(max=700).exp()).sum(dim=2)
    return sums.masked_fill(sums == 0, 1).log() + shift.squeeze(2)
