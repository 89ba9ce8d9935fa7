"""The nearest group: ten nearest neighbours among float32 points, with the index's construction included."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.neighbors
from numpy.typing import NDArray
from report import Column, Report, Row
from scipy.spatial.distance import cdist
from settings import Settings
from timing import Timing, measure

import mercer

_K = 10
_CHECKED_TARGETS = 200
_TORCH_CHUNK_VALUES = 2**29

Search = Callable[[Any, Any], Any]
"""From targets and sources to the neighbours' indices."""


@dataclasses.dataclass(frozen=True)
class _Case:
    dims: int
    on_gpu: int
    on_cpu: int = 50_000
    problems: tuple[int, ...] = ()


CASES = {
    "nearest-d3": _Case(3, 500_000),
    "nearest-d32": _Case(32, 200_000),
    "nearest-d128": _Case(128, 200_000),
    "nearest-d768": _Case(768, 100_000, 10_000),
    "nearest-batch": _Case(3, 500, 500, (1000,)),
}


def _keops(targets: Any, sources: Any) -> Any:
    from pykeops.torch import LazyTensor

    differences = LazyTensor(targets[..., :, None, :]) - LazyTensor(sources[..., None, :, :])
    return (differences**2).sum(-1).argKmin(_K, dim=targets.ndim - 1)


def _torch(targets: Any, sources: Any) -> Any:
    import torch

    pieces = targets.split(_TORCH_CHUNK_VALUES // sources[..., 0].numel(), dim=-2)
    return torch.cat([torch.cdist(piece, sources).topk(_K, largest=False).indices for piece in pieces], dim=-2)


def _scikit_learn(algorithm: str, targets: Any, sources: Any) -> Any:
    if targets.ndim == 3:
        return np.stack([_scikit_learn(algorithm, *problem) for problem in zip(targets, sources, strict=True)])
    search = sklearn.neighbors.NearestNeighbors(n_neighbors=_K, algorithm=algorithm, n_jobs=-1)
    return search.fit(sources).kneighbors(targets, return_distance=False)


_GPU_PEERS: dict[str, Search] = {"keops": _keops, "torch": _torch}
_CPU_PEERS: dict[str, Search] = {name: partial(_scikit_learn, name) for name in ("brute", "kd_tree")}
PEERS = (*_GPU_PEERS, *_CPU_PEERS)


def _recall(indices: NDArray[np.int64], targets: NDArray[Any], sources: NDArray[Any]) -> float:
    """Over the first targets of the last problem."""
    if targets.ndim == 3:
        return _recall(indices[-1], targets[-1], sources[-1])
    distances = cdist(targets[:_CHECKED_TARGETS], sources)
    found = np.take_along_axis(distances, indices[:_CHECKED_TARGETS], axis=1)
    return float(np.mean(found <= np.partition(distances, _K - 1)[:, _K - 1 : _K]))


def _time_on_cpu(search: Search, points: NDArray[np.float32], repeats: int) -> Timing[Any]:
    return measure(partial(search, *points), repeats)


def _time_on_gpu(search: Search, points: NDArray[np.float32], repeats: int) -> Timing[Any]:
    import torch

    targets, sources = torch.as_tensor(points, device="cuda")

    def call() -> Any:
        indices = search(targets, sources)
        torch.cuda.synchronize()
        return indices

    timing = measure(call, repeats, warm_up=lambda: search(targets[..., :100, :], sources[..., :100, :]))
    return dataclasses.replace(timing, result=timing.result.cpu().numpy())


def _row(search: Search, points: NDArray[np.float32], settings: Settings, *, is_exact: bool) -> Row:
    timing = (_time_on_gpu if settings.device == "cuda" else _time_on_cpu)(search, points, settings.repeats)
    recall = _recall(timing.result, *points)
    return timing.fields() | {
        "pairs_per_second": points[0, ..., 0].size * points.shape[-2] / timing.warm,
        "recall": recall,
        "status": "ok" if recall == 1 else "wrong" if is_exact else "inexact",
    }


def run(settings: Settings, report: Report) -> None:
    report.start_group("nearest", [Column("pairs_per_second", "pairs/s", ".2e"), Column("recall", "recall", ".4f")])
    on_gpu = settings.device == "cuda"
    peers = _GPU_PEERS if on_gpu else _CPU_PEERS

    def ours(targets: Any, sources: Any) -> Any:
        return mercer.nearest(targets, sources, _K, device=settings.device)[1]

    for name in settings.chosen_cases(CASES):
        case = CASES[name]
        shape = (2, *case.problems, case.on_gpu if on_gpu else case.on_cpu, case.dims)
        points = np.random.default_rng(0).standard_normal(shape, np.float32)
        baseline = report.add(name, "mercer", partial(_row, ours, points, settings, is_exact=True))
        can_win = ["keops" if case.dims <= 32 else "torch"] if on_gpu else ["kd_tree" if case.dims <= 15 else "brute"]
        for peer in settings.chosen_peers(peers, can_win):
            report.add(name, peer, partial(_row, peers[peer], points, settings, is_exact=False), baseline)
