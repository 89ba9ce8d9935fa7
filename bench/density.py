"""The density group: densities, bandwidths, mean shift and segmentation. Each time includes the fit."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.special
import sklearn.cluster
import sklearn.neighbors
from numpy.typing import NDArray
from report import Column, Report, Row
from scipy.spatial.distance import cdist
from settings import Settings
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from timing import measure

import mercer

PEERS = ("keops", "scikit-learn", "numpy")
_CHECKED_TARGETS = 64

Rows = NDArray[Any]


def _timed(call: Callable[[], Any], error: Callable[[Any], float], allowed: float, settings: Settings) -> Row:
    timing = measure(call, settings.repeats)
    found = float(error(timing.result))
    return timing.fields() | {"error": found, "status": "ok" if found <= allowed else "wrong"}


def _wanted(peer: str, settings: Settings) -> bool:
    return peer in settings.chosen_peers(PEERS, PEERS)


def _log_density_error(sources: Rows, targets: Rows, bandwidth: float) -> Callable[[Any], float]:
    """The largest among the first few targets, against float64."""
    exponents = -cdist(targets[:_CHECKED_TARGETS], sources, "sqeuclidean") / (2 * bandwidth**2)
    expected = scipy.special.logsumexp(exponents, axis=1) - _log_normaliser(sources, bandwidth)
    return lambda found: float(np.abs(np.array(found[:_CHECKED_TARGETS].tolist()) - expected).max())


def _log_normaliser(sources: Rows, bandwidth: float) -> float:
    return float(math.log(len(sources)) + sources.shape[1] * math.log(bandwidth * math.sqrt(2 * math.pi)))


def _density_on_host(count: int, name: str, settings: Settings, report: Report) -> None:
    def time(make: Callable[..., Any], dtype: str) -> Row:
        sources, targets = np.random.default_rng(0).normal(size=(2, count, 3)).astype(dtype)
        error = _log_density_error(sources, targets, 0.25)
        return _timed(lambda: make(bandwidth=0.25).fit(sources).score_samples(targets), error, 1e-5, settings)

    ours = partial(mercer.KernelDensity, device=settings.device)
    baseline = report.add(name, "mercer float64", partial(time, ours, "float64"))
    report.add(name, "mercer float32", partial(time, ours, "float32"), baseline)
    if settings.device == "cpu" and _wanted("scikit-learn", settings):
        report.add(name, "scikit-learn", partial(time, sklearn.neighbors.KernelDensity, "float64"), baseline)


def _keops_log_density(by_products: bool, sources: Any, targets: Any, bandwidth: float) -> Any:
    from pykeops.torch import Genred

    x, y = targets / (bandwidth * math.sqrt(2)), sources / (bandwidth * math.sqrt(2))
    aliases = [f"x=Vi({x.shape[1]})", f"y=Vj({x.shape[1]})"]
    if by_products:
        reduce = Genred("(x|y)-b", [*aliases, "b=Vj(1)"], reduction_op="LogSumExp", axis=1)
        logs = reduce(2 * x, y, (y * y).sum(1, keepdim=True), backend="GPU_1D")[:, 0] - (x * x).sum(1)
    else:
        logs = Genred("-SqDist(x,y)", aliases, reduction_op="LogSumExp", axis=1)(x, y, backend="GPU_1D")[:, 0]
    return logs - _log_normaliser(sources, bandwidth)


def _density_on_gpu(dims: int, bandwidth: float, name: str, settings: Settings, report: Report) -> None:
    def time(form: Callable[[Any, Any, float], Any]) -> Row:
        if settings.device != "cuda":
            raise NotImplementedError("this case is for the GPU")
        import torch

        on_host = (np.random.default_rng(0).normal(size=(2, 2**18, dims)) / math.sqrt(dims)).astype(np.float32)
        sources, targets = torch.as_tensor(on_host, device="cuda")

        def call() -> Any:
            logs = form(sources, targets, bandwidth)
            torch.cuda.synchronize()
            return logs

        call()  # KeOps compiles here, which would pass for a call too slow to repeat.
        return _timed(call, _log_density_error(on_host[0], on_host[1], bandwidth), 1e-4, settings)

    ours = report.add(
        name, "mercer", partial(time, lambda X, y, h: mercer.KernelDensity(bandwidth=h).fit(X).score_samples(y))
    )
    if settings.device == "cuda" and _wanted("keops", settings):
        report.add(name, "keops", partial(time, partial(_keops_log_density, False)), ours)
        report.add(name, "keops products", partial(time, partial(_keops_log_density, True)), ours)


def _sheather_jones_exact(name: str, settings: Settings, report: Report) -> None:
    x = np.random.default_rng(0).normal(size=10_000)
    call = partial(mercer.sheather_jones, x, exact=True)
    expected = call(device="cpu")
    report.add(
        name,
        "mercer",
        lambda: _timed(partial(call, device=settings.device), lambda h: abs(h / expected - 1), 1e-8, settings),
    )


def _sheather_jones_fast(name: str, settings: Settings, report: Report) -> None:
    """The route runs on the CPU. All the pairs of a million values take a GPU; without one, fewer check it."""
    x = np.random.default_rng(0).normal(size=1_000_000)
    checked = x if settings.device == "cuda" else x[:30_000]

    def error(_: object) -> float:
        exact = mercer.sheather_jones(checked, exact=True, device=settings.device)
        return float(np.abs(mercer.sheather_jones(checked, device="cpu") / exact - 1))

    ours = report.add(
        name, "mercer", lambda: _timed(partial(mercer.sheather_jones, x, device="cpu"), error, 1e-4, settings)
    )
    if _wanted("numpy", settings):
        report.add(
            name, "numpy sort", lambda: measure(partial(np.sort, x), settings.repeats).fields() | {"status": "ok"}, ours
        )


def _mean_shift(name: str, settings: Settings, report: Report) -> None:
    """The error is 1 - the adjusted Rand index against Mercer's labels on the CPU."""
    X = make_blobs(20_000, 3, centers=5, random_state=0)[0]
    expected = mercer.MeanShift(bandwidth=2, device="cpu").fit_predict(X)

    def time(model: Any) -> Row:
        return _timed(
            partial(model.fit_predict, X), lambda labels: 1 - adjusted_rand_score(labels, expected), 0, settings
        )

    ours = report.add(name, "mercer", partial(time, mercer.MeanShift(bandwidth=2, device=settings.device)))
    if settings.device == "cpu" and _wanted("scikit-learn", settings):
        report.add(name, "scikit-learn", partial(time, sklearn.cluster.MeanShift(bandwidth=2, n_jobs=-1)), ours)


def _segment(height: int, width: int, name: str, settings: Settings, report: Report) -> None:
    """Larger images are the photograph mirrored over and over, so that each pixel is as much work."""

    def time() -> Row:
        from PIL import Image

        photograph = np.asarray(Image.open(settings.data / "astronaut_256.png").convert("RGB"))
        image = np.pad(photograph, [(0, height - 256), (0, width - 256), (0, 0)], "symmetric")
        expected = mercer.segment_image(photograph, device="cpu")[1][:200, :200].astype(int)

        def share_that_differs(result: tuple[Rows, Rows]) -> float:
            return float(np.mean(np.abs(result[1][:200, :200] - expected).max(axis=2) > 1))

        row = _timed(partial(mercer.segment_image, image, device=settings.device), share_that_differs, 0.01, settings)
        return row | {"nanoseconds_per_pixel": 1e9 * row["seconds"] / (height * width)}

    report.add(name, "mercer", time)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "kde-10k": partial(_density_on_host, 10_000),
    "kde-20k": partial(_density_on_host, 20_000),
    "log-density-d3": partial(_density_on_gpu, 3, math.sqrt(0.5)),
    "log-density-d16": partial(_density_on_gpu, 16, math.sqrt(0.5)),
    "log-density-narrow-d3": partial(_density_on_gpu, 3, 0.1),
    "sheather-jones-10k": _sheather_jones_exact,
    "sheather-jones-1m": _sheather_jones_fast,
    "mean-shift": _mean_shift,
    "segment-256": partial(_segment, 256, 256),
    "segment-1mp": partial(_segment, 1000, 1000),
    "segment-3mp": partial(_segment, 1500, 2000),
    "segment-12mp": partial(_segment, 3000, 4000),
}


def run(settings: Settings, report: Report) -> None:
    report.start_group("density", [Column("error", "error", ".1e"), Column("nanoseconds_per_pixel", "ns/pixel", ".0f")])
    for name in settings.chosen_cases(CASES):
        CASES[name](name, settings, report)
