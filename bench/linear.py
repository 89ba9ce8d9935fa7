"""The linear group: LinearSVC's fit against scikit-learn's, to the same objective."""

import dataclasses
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import linear_data as data
import sklearn.svm
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from sklearn.exceptions import ConvergenceWarning
from timing import measure

import mercer

PEERS = ("liblinear",)
_ALLOWED = 1e-4
_TOLERANCES = (1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6)


@dataclasses.dataclass(frozen=True)
class _Case:
    load: Callable[[Path], data.Problem]
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    duals: tuple[bool, ...] = (False, True)
    """LIBLINEAR's solvers that can win. A case without any is for the GPU."""


def _fit_row(model: Any, problem: data.Problem, best: float, settings: Settings) -> Row:
    timing = measure(partial(model.fit, *problem), settings.repeats)
    excess = data.objective(model, *problem) / best - 1
    return timing.fields() | {
        "steps": model.n_iter_,
        "excess": excess,
        "status": "ok" if excess <= _ALLOWED else "wrong",
    }


def _loosest(peer: Any, problem: data.Problem, best: float, settings: Settings) -> Row:
    """At the loosest tolerance that reaches the objective, which a user could not know beforehand."""
    for tol in _TOLERANCES:
        peer.set_params(tol=tol).fit(*problem)
        if data.objective(peer, *problem) <= best * (1 + _ALLOWED):
            return _fit_row(peer, problem, best, settings) | {"tol": tol}
        if peer.n_iter_ >= peer.max_iter:
            break
    raise NotImplementedError(f"it misses the objective after {peer.n_iter_} iterations at tol={tol}")


def _compare(case: _Case, name: str, settings: Settings, report: Report) -> None:
    try:
        if not case.duals and settings.device != "cuda":
            raise NotImplementedError("this case is for the GPU")
        problem = case.load(settings.data)
    except (FileNotFoundError, NotImplementedError) as error:
        report.add(name, "mercer", partial(dict, status="absent", reason=str(error)))
        return
    ours = partial(mercer.LinearSVC, device=settings.device, **case.parameters)
    best = data.objective(ours(tol=_ALLOWED / 100).fit(*problem), *problem)
    baseline = report.add(name, "mercer", partial(_fit_row, ours(), problem, best, settings))
    if not case.duals or not settings.chosen_peers(PEERS, PEERS):
        return

    def by_default() -> Row:
        """A miss here is the peer's own affair, so it is only shown."""
        row = _fit_row(theirs(), problem, best, settings)
        return row | {"tol": 1e-4, "status": "ok" if row["status"] == "ok" else "inexact"}

    theirs = partial(sklearn.svm.LinearSVC, random_state=0, **case.parameters)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        report.add(name, "sklearn", by_default, baseline)
        for dual in case.duals:
            peer = theirs(dual=dual, max_iter=2000)
            report.add(
                name, "best dual" if dual else "best primal", partial(_loosest, peer, problem, best, settings), baseline
            )


def _memory_of_a_fit(rows: int) -> float:
    problem = data.text(rows)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = process_bytes("VmRSS")
    mercer.LinearSVC(device="cpu").fit(*problem)
    return (process_bytes("VmHWM") - before) / 1e6


def _scaling(name: str, settings: Settings, report: Report) -> None:
    """A fit of no steps makes the same few passes at any size. Memory is what a whole fit adds on the CPU."""

    def time(rows: int) -> Row:
        problem = data.text(rows)
        model = mercer.LinearSVC(device=settings.device)
        timing = measure(partial(model.fit, *problem), settings.repeats)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            passes = measure(
                partial(mercer.LinearSVC(max_iter=0, device=settings.device).fit, *problem), settings.repeats
            )
        row = {
            "steps": model.n_iter_,
            "passes_ms": 1e3 * passes.warm,
            "megabytes": in_fresh_process(partial(_memory_of_a_fit, rows)),
        }
        return timing.fields() | row | {"status": "ok" if model.duality_gap_ <= _ALLOWED else "wrong"}

    baseline = report.add(name, "mercer", partial(time, 100_000))
    report.add(name, "mercer 10× rows", partial(time, 1_000_000), baseline)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "linear-text": partial(_compare, _Case(lambda _: data.text())),
    "linear-a9a": partial(_compare, _Case(data.a9a)),
    "linear-dense": partial(_compare, _Case(lambda _: data.dense(60_000, 300), duals=(False,))),
    "linear-large": partial(_compare, _Case(lambda _: data.dense(400_000, 2000, "float32"), duals=())),
    "linear-hinge": partial(_compare, _Case(lambda _: data.text(), {"loss": "hinge"}, (True,))),
    "linear-l1": partial(_compare, _Case(lambda _: data.text(), {"penalty": "l1"}, (False,))),
    "linear-rows": _scaling,
}


def run(settings: Settings, report: Report) -> None:
    columns = [
        ("steps", "steps", "d"),
        ("tol", "tol", "g"),
        ("excess", "excess", ".1e"),
        ("passes_ms", "passes ms", ".1f"),
        ("megabytes", "MB", ".1f"),
    ]
    report.start_group("linear", [Column(*column) for column in columns])
    for name in settings.chosen_cases(CASES):
        CASES[name](name, settings, report)
