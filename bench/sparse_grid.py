"""The grid group: the products of a sparse grid in each form, and whole fits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from sparse_grid_problem import Operators, Rows, fit_steps, friedman, redshifts, ridge, stored_matrix
from timing import measure

import mercer

PEERS = ("scipy",)
_ROWS = 371_908
_FORMS = {
    "mercer": "by_subspace",
    "mercer tiled": "every_point",
    "mercer untiled": "every_point_untiled",
    "mercer any d": "every_point_general",
}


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


def _product_row(x: Rows, level: int | None, settings: Settings, **options: Any) -> Row:
    """Ten products B Bᵀ v, checked against the operator by subspace in float64 with all rows on the GPU."""
    _require_gpu(settings)
    operators = Operators(x, level, "cuda", **options)
    v = np.random.default_rng(0).normal(size=operators.points)
    found, row = _per_step(partial(operators.multiply, v, 10), 10, settings)
    return row | _judged(_distance(found, Operators(x.astype(float), level, "cuda").multiply(v)), 1e-5)


def _forms(level: int | None, name: str, settings: Settings, report: Report) -> None:
    x, baseline = ridge(_ROWS, 0, "float32")[0], None
    for library, form in _FORMS.items():
        row = report.add(name, library, partial(_product_row, x, level, settings, form=form), baseline)
        baseline = baseline or row
    report.add(name, "mercer float64", partial(_product_row, x.astype(float), level, settings), baseline)


def _rows(name: str, settings: Settings, report: Report) -> None:
    x = ridge(10 * _ROWS, 0, "float32")[0]
    baseline = report.add(name, "mercer", partial(_product_row, x[:_ROWS], 8, settings))
    report.add(name, "mercer 10× rows", partial(_product_row, x, 8, settings), baseline)
    for streams in (1, 2):
        streamed = partial(_product_row, x, 8, settings, max_memory=x.nbytes / 4, streams=streams)
        report.add(name, f"mercer {streams} stream", streamed, baseline)


def _friedman_fit(name: str, settings: Settings, report: Report) -> None:
    """The whole fit, from host rows. Its error is the training RMSE, and the noise's deviation is 1."""

    def time(dtype: str) -> Row:
        _require_gpu(settings)
        x, y = friedman()[0].astype(dtype), friedman()[1]
        model, row = _per_step(partial(fit_steps, x, y, 100, level=7, device="cuda"), 100, settings)
        return row | _judged(np.sqrt(np.mean((model.predict(x) - y) ** 2)), 1)

    baseline = report.add(name, "mercer", partial(time, "float32"))
    report.add(name, "mercer float64", partial(time, "float64"), baseline)


def _friedman_residuals(name: str, settings: Settings, report: Report) -> None:
    """Ten plain steps in float64, against the squared residuals that SG++ logged."""

    def time(basis: str) -> Row:
        logged = np.genfromtxt(settings.data / "sparse_grid/friedman1_residuals.csv", delimiter=",", names=True)[basis]
        x, y = friedman()
        operators = Operators(x, 7, settings.device, basis=basis)

        def steps() -> Rows:
            direction = residual = operators.accumulate(y)
            squares = [residual @ residual]
            for _ in logged:
                product = operators.multiply(direction) + len(x) * 1e-5 * direction
                residual = residual - squares[-1] / (direction @ product) * product
                squares.append(residual @ residual)
                direction = residual + squares[-1] / squares[-2] * direction
            return np.array(squares[1:])

        found, row = _per_step(steps, len(logged), settings)
        return row | _judged(abs(found / logged - 1).max(), 1e-4)

    for basis in ("modified", "hat"):
        report.add(name, f"mercer {basis}", partial(time, basis))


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
        x = redshifts(settings.data)[0]
        matrix = stored_matrix(x, 6)
        v = np.random.default_rng(0).normal(size=matrix.shape[1])
        found, row = _per_step(lambda: [matrix.T @ (matrix @ v) for _ in range(steps)], steps, settings)
        row["megabytes"] = (matrix.data.nbytes + matrix.indices.nbytes) / 1e6
        return row | _judged(_distance(Operators(x, 6, "cpu").multiply(v), found[0]), 1e-12)

    baseline = report.add(name, "mercer", ours)
    if settings.chosen_peers(PEERS, PEERS):
        report.add(name, "scipy", scipy_products, baseline)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "grid-products-thin": partial(_forms, None),
    "grid-products-level3": partial(_forms, 3),
    "grid-products-level8": partial(_forms, 8),
    "grid-rows": _rows,
    "grid-friedman-fit": _friedman_fit,
    "grid-friedman-residuals": _friedman_residuals,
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
