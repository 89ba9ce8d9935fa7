"""The grid group: the steps of a sparse grid's solver, and whole fits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from sparse_grid_problem import Rows, fit_steps, friedman, redshifts, ridge, stored_matrix
from timing import measure

import mercer

PEERS = ("scipy",)
_ROWS = 371_908


def _judged(error: float, allowed: float) -> Row:
    return {"error": float(error), "status": "ok" if error <= allowed else "wrong"}


def _distance(found: Rows, expected: Rows) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def _require_gpu(settings: Settings) -> None:
    if settings.device != "cuda":
        raise NotImplementedError("this case is for the GPU")


def _per_step(call: Callable[[], Any], steps: int, settings: Settings) -> tuple[Any, Row]:
    timing = measure(call, settings.repeats, budget=1)
    return timing.result, timing.fields() | {"step_ms": 1e3 * timing.warm / steps}


def _step_row(rows: int, dtype: str, level: int, settings: Settings, **parameters: Any) -> Row:
    """A step's time is what 40 more add to a fit of 5, whose answers are checked against the CPU's in float64."""
    _require_gpu(settings)
    x, y = ridge(rows, 0, dtype)
    short, long = (
        measure(partial(fit_steps, x, y, steps, level=level, device="cuda", **parameters), settings.repeats)
        for steps in (5, 45)
    )
    step_ms = 1e3 * (long.warm - short.warm) / (long.result.n_iter_ - short.result.n_iter_)
    expected = fit_steps(x.astype(float), y, 5, level=level, device="cpu").predict(x[:1000])
    return long.fields() | {"step_ms": step_ms} | _judged(_distance(short.result.predict(x[:1000]), expected), 1e-3)


def _steps(level: int, name: str, settings: Settings, report: Report) -> None:
    baseline = report.add(name, "mercer", partial(_step_row, _ROWS, "float32", level, settings))
    report.add(name, "mercer float64", partial(_step_row, _ROWS, "float64", level, settings), baseline)


def _rows(name: str, settings: Settings, report: Report) -> None:
    many = partial(_step_row, 10 * _ROWS, "float32", 8, settings)
    baseline = report.add(name, "mercer 10× rows", many)
    quarter_of_the_rows = 10 * _ROWS * 5
    report.add(name, "mercer streamed", partial(many, max_memory=quarter_of_the_rows), baseline)


def _friedman_fit(name: str, settings: Settings, report: Report) -> None:
    """The whole fit, from host rows. Its error is the training RMSE, and the noise's deviation is 1."""

    def time(dtype: str) -> Row:
        _require_gpu(settings)
        x, y = friedman()[0].astype(dtype), friedman()[1]
        model, row = _per_step(partial(fit_steps, x, y, 100, level=7, device="cuda"), 100, settings)
        return row | _judged(np.sqrt(np.mean((model.predict(x) - y) ** 2)), 1)

    baseline = report.add(name, "mercer", partial(time, "float32"))
    report.add(name, "mercer float64", partial(time, "float64"), baseline)


def _adaptive(name: str, settings: Settings, report: Report) -> None:
    """The error is the test MSE."""
    (x, y), (test_x, test_y) = ridge(20_000, 0), ridge(20_000, 1)

    def time(allowed: float, **parameters: Any) -> Row:
        timing = measure(
            partial(mercer.SparseGridRegressor(device=settings.device, **parameters).fit, x, y), settings.repeats
        )
        model = timing.result
        sizes = {"points": len(model.coef_), "step_ms": 1e3 * timing.warm / model.n_iter_}
        return timing.fields() | sizes | _judged(np.mean((model.predict(test_x) - test_y) ** 2), allowed)

    regular = report.add(name, "mercer level 5", partial(time, float(np.var(test_y)), level=5))
    report.add(name, "mercer refined", partial(time, 0.05 * regular.get("error", 0), level=3, refinements=9), regular)


def _memory_of_a_fit(data: Path) -> float:
    x, y = redshifts(data)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = process_bytes("VmRSS")
    fit_steps(x, y, 5, level=6, device="cpu", n_jobs=2)
    return (process_bytes("VmHWM") - before) / 1e6


def _redshift_step(name: str, settings: Settings, report: Report) -> None:
    """On two CPU threads. Mercer's time is a whole fit of 50 steps, and SciPy's is the products of 50 steps alone."""
    steps = 50

    def ours() -> Row:
        x, y = redshifts(settings.data)
        row = _per_step(partial(fit_steps, x, y, steps, level=6, device="cpu", n_jobs=2), steps, settings)[1]
        return row | {"megabytes": in_fresh_process(partial(_memory_of_a_fit, settings.data)), "status": "ok"}

    def scipy_products() -> Row:
        x, y = redshifts(settings.data)
        matrix = stored_matrix(x, 6)
        model = fit_steps(x, y, 1, level=6, device="cpu")
        row = _per_step(lambda: [matrix.T @ (matrix @ model.coef_) for _ in range(steps)], steps, settings)[1]
        row["megabytes"] = (matrix.data.nbytes + matrix.indices.nbytes) / 1e6
        return row | _judged(_distance(model.predict(x), matrix @ model.coef_), 1e-12)

    baseline = report.add(name, "mercer", ours)
    if settings.chosen_peers(PEERS, PEERS):
        report.add(name, "scipy", scipy_products, baseline)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "grid-steps-level3": partial(_steps, 3),
    "grid-steps-level8": partial(_steps, 8),
    "grid-rows": _rows,
    "grid-friedman-fit": _friedman_fit,
    "grid-adaptive": _adaptive,
    "grid-sdss": _redshift_step,
}


def run(settings: Settings, report: Report) -> None:
    columns = [
        ("step_ms", "ms/step", ".3f"),
        ("error", "error", ".2e"),
        ("points", "points", "d"),
        ("megabytes", "MB", ".1f"),
    ]
    report.start_group("grid", [Column(*column) for column in columns])
    for name in settings.chosen_cases(CASES):
        CASES[name](name, settings, report)
