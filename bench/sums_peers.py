"""Other ways to compute Σ_i w_i exp(-|x_i - y_j|²). Each peer gives its forms, and the fastest one counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

Form = Callable[[Any, Any, Any], Any]
"""From targets, sources and weights to the sums."""

_TORCH_CHUNK_VALUES = 2**28
_NUMPY_CHUNK_ROWS = 200


def keops(dimension: int, columns: int) -> dict[str, Form]:
    from pykeops.torch import Genred

    variables = [f"x=Vi({dimension})", f"y=Vj({dimension})", f"w=Vj({columns})"]
    by_differences = Genred("Exp(-SqDist(x,y))*w", variables, reduction_op="Sum", axis=1)
    by_products = Genred("Exp((x|y)+a+b)*w", [*variables, "a=Vi(1)", "b=Vj(1)"], reduction_op="Sum", axis=1)

    def differences(targets: Any, sources: Any, weights: Any) -> Any:
        return by_differences(targets, sources, weights, backend="GPU_1D")

    def products(targets: Any, sources: Any, weights: Any) -> Any:
        terms = [-points.square().sum(dim=1, keepdim=True) for points in (targets, sources)]
        return by_products(2 * targets, sources, weights, *terms, backend="GPU_1D")

    return {"differences": differences, "products": products}


def pytorch(dimension: int, columns: int) -> dict[str, Form]:
    import torch

    torch.set_float32_matmul_precision("highest")  # No TF32.

    def chunked(targets: Any, sources: Any, weights: Any) -> Any:
        source_terms = -sources.square().sum(dim=1)
        sums = []
        for chunk in targets.split(max(1, _TORCH_CHUNK_VALUES // len(sources))):
            exponents = torch.addmm(source_terms, chunk, sources.T, alpha=2)
            sums.append(exponents.sub_(chunk.square().sum(dim=1, keepdim=True)).exp_() @ weights)
        return torch.cat(sums)

    return {"chunked": chunked}


def numpy(dimension: int, columns: int) -> dict[str, Form]:
    def chunked(targets: Any, sources: Any, weights: Any) -> Any:
        source_norms = np.square(sources).sum(axis=1)
        sums = []
        for start in range(0, len(targets), _NUMPY_CHUNK_ROWS):
            chunk = targets[start : start + _NUMPY_CHUNK_ROWS]
            exponents = (2 * chunk) @ sources.T
            exponents -= source_norms
            exponents -= np.square(chunk).sum(axis=1, keepdims=True)
            sums.append(np.exp(exponents, out=exponents) @ weights)
        return np.concatenate(sums)

    return {"chunked": chunked}
