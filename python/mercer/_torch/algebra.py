"""Kernels whose parameters may be tensors."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

from torch import Tensor

from mercer.kernels import Constant, Kernel, Power, Product, Scaled, Sum

SMALLEST_BIN = 1e-6  # Of the sentropic kernel.
_LEARNABLE = ("scale", "period", "factor", "value", "alpha", "gamma")


def tensors_of(kernel: Kernel) -> dict[str, Tensor]:
    return {path: value for path, value in kernel.get_params().items() if isinstance(value, Tensor)}


def with_values(kernel: Kernel, paths: Iterable[str], values: Iterable[Any]) -> Kernel:
    return kernel._copy().set_params(**dict(zip(paths, values, strict=True)))


def with_numbers(kernel: Kernel) -> Kernel:
    """A copy with the present values of its learnable tensors. Any other tensor stays, and is refused on use."""
    if not isinstance(kernel, Kernel):
        return kernel
    numbers = {path: value.tolist() for path, value in tensors_of(kernel).items() if path.endswith(_LEARNABLE)}
    return with_values(kernel, numbers, numbers.values())


def expand(kernel: Kernel) -> list[tuple[Any, list[Kernel]]]:
    """As a sum of factor × product."""
    match kernel:
        case Sum(k1, k2):
            return expand(k1) + expand(k2)
        case Product(k1, k2):
            return [(a * b, left + right) for a, left in expand(k1) for b, right in expand(k2)]
        case Power(inner, exponent):
            return expand(product([inner] * exponent))
        case Constant(value):
            return [(value, [])]
        case Scaled(factor, inner):
            return [(factor * other, parts) for other, parts in expand(inner)]
    return [(1.0, [kernel])]


def product(parts: list[Kernel]) -> Kernel:
    return functools.reduce(operator.mul, parts) if parts else Constant()
