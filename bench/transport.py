"""The transport group: Sinkhorn's algorithm by log-sums, and batches of small sums, on float32 arrays on the device."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from report import Column, Report, Row
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from settings import Settings
from timing import measure

import mercer
from mercer.kernels import Gaussian

__all__ = ["CASES", "PEERS", "run"]

PEERS = ["keops", "numpy"]
_DEFAULT_PEERS = {"cuda": ["keops"], "cpu": ["numpy"]}
_BLUR = 0.05
_ITERATIONS = 10
_BATCH_SCALE = 0.2

# (targets, sources, weights or their logarithms) to the sums or theirs, under a Gaussian.
Form = Callable[[Any, Any, Any], Any]


def _mercer(logarithmic: bool, scale: float, device: str) -> Form:
    options: dict[str, Any] = {"kernel": Gaussian(scale), "device": device}
    if logarithmic:
        return lambda x, y, h: mercer.kernel_logsumexp(x, y, log_weights=h, **options)
    return partial(mercer.kernel_sum, **options)


def _keops(logarithmic: bool, scale: float, device: str) -> Form:
    """On points that are scaled beforehand. From eight features, a product takes half the arithmetic of differences."""
    from pykeops.torch import Genred

    routines: dict[int, Any] = {}

    def form(x: Any, y: Any, weights: Any) -> Any:
        features = x.shape[-1]
        by_products = logarithmic and features >= 8
        if features not in routines:
            formula = "(x|y)+w" if by_products else "w-SqDist(x,y)" if logarithmic else "Exp(-SqDist(x,y))*w"
            aliases = [f"x=Vi({features})", f"y=Vj({features})", "w=Vj(1)"]
            routines[features] = Genred(formula, aliases, reduction_op="LogSumExp" if logarithmic else "Sum", axis=1)
        if not by_products:
            stretch = math.sqrt(0.5) / scale
            return routines[features](x * stretch, y * stretch, weights[..., None])[..., 0]
        x, y = x / scale, y / scale
        logs = routines[features](x, y, (weights - (y * y).sum(-1) / 2)[..., None])[..., 0]
        return logs - (x * x).sum(-1) / 2

    return form


def _numpy(logarithmic: bool, scale: float, device: str) -> Form:
    if device != "cpu":
        raise NotImplementedError("NumPy runs on the CPU")

    def block(x: Any, y: Any, weights: Any) -> Any:
        exponents = x @ y.T
        exponents -= (y * y).sum(-1) / 2 - (weights if logarithmic else 0)
        largest = exponents.max(axis=1)
        exponents -= largest[:, None]
        values = np.exp(np.maximum(exponents, -80, out=exponents), out=exponents)
        largest -= (x * x).sum(-1) / 2
        return np.log(values.sum(axis=1)) + largest if logarithmic else values @ weights * np.exp(largest)

    def form(x: Any, y: Any, weights: Any) -> Any:
        x, y = x / scale, y / scale
        if x.ndim == 3:
            return np.stack([block(*problem) for problem in zip(x, y, weights, strict=True)])
        return np.concatenate([block(x[first : first + 100], y, weights) for first in range(0, len(x), 100)])

    return form


_LIBRARIES = {"mercer": _mercer, "keops": _keops, "numpy": _numpy}


def _on_device(device: str, *arrays: Any) -> list[Any]:
    if device == "cpu":
        return list(arrays)
    import torch

    return [torch.as_tensor(array, device=device) for array in arrays]


def _on_host(array: Any) -> Any:
    """Waits for the device."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def _verdict(found: Any, expected: Any) -> Row:
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    return {"error": error} | ({"status": "ok"} if error <= 1e-4 else {"status": "wrong", "reason": "expected 1e-4"})


def _sinkhorn(features: int, library: str, settings: Settings) -> Row:
    """Between a cube and a cloud, each of diameter about 1. The last step is checked in float64, at 64 points."""
    count = 50_000 if settings.device == "cuda" else 5000
    random = np.random.default_rng(0)
    cube = (random.uniform(-0.5, 0.5, (count, features)) / math.sqrt(features)).astype(np.float32)
    cloud = (random.normal(0.2, 0.15, (count, features)) / math.sqrt(features)).astype(np.float32)
    x, y = _on_device(settings.device, cube, cloud)
    log_sum = _LIBRARIES[library](True, _BLUR, settings.device)

    def iterate() -> tuple[Any, Any]:
        """The potentials, over blur²."""
        g = 0 * y[:, 0]
        for _ in range(_ITERATIONS):
            f = -log_sum(x, y, g - math.log(count))
            g = -log_sum(y, x, f - math.log(count))
        return _on_host(f), _on_host(g)

    timing = measure(iterate, settings.repeats, lambda: log_sum(x[:500], y[:500], y[:500, 0] * 0))
    f, g = timing.result
    expected = -logsumexp(f - cdist(cloud[:64], cube, "sqeuclidean") / (2 * _BLUR**2), axis=1, b=1 / count)
    return timing.fields() | {"cost": _BLUR**2 * float(f.mean() + g.mean())} | _verdict(g[:64], expected)


def _batch(logarithmic: bool, library: str, settings: Settings) -> Row:
    random = np.random.default_rng(0)
    arrays = [random.uniform(-0.5, 0.5, (1000, 500, *last)).astype(np.float32) for last in [(3,), (3,), ()]]
    given = _on_device(settings.device, *arrays)
    form = _LIBRARIES[library](logarithmic, _BATCH_SCALE, settings.device)

    def call() -> Any:
        return _on_host(form(*given)[-1])

    timing = measure(call, settings.repeats, call)
    x, y, weights = (array[-1] for array in arrays)
    exponents = -cdist(x, y, "sqeuclidean") / (2 * _BATCH_SCALE**2)
    expected = logsumexp(exponents + weights, axis=1) if logarithmic else np.exp(exponents) @ weights
    return timing.fields() | _verdict(timing.result, expected)


CASES: dict[str, Callable[[str, Settings], Row]] = {
    "sinkhorn-d3": partial(_sinkhorn, 3),
    "sinkhorn-d64": partial(_sinkhorn, 64),
    "batch-sums": partial(_batch, False),
    "batch-log-sums": partial(_batch, True),
}


def run(settings: Settings, report: Report) -> None:
    report.start_group("transport", [Column("cost", "cost", ".6f"), Column("error", "error", ".1e")])
    for case in settings.chosen_cases(CASES):
        ours = report.add(case, "mercer", partial(CASES[case], "mercer", settings))
        for peer in settings.chosen_peers(PEERS, _DEFAULT_PEERS[settings.device]):
            report.add(case, peer, partial(CASES[case], peer, settings), ours)
