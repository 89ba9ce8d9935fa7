"""The svm group: RBF fits from host arrays, and their predictions."""

import importlib
import warnings
from functools import partial
from typing import Any

import numpy as np
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from svm_data import CASES, Case, Split
from timing import measure

__all__ = ["CASES", "PEERS", "run"]

ACCURACY_TOLERANCE = 5e-4
# Repeated rows can share a coefficient in many ways, so equally good solvers differ in this count.
SUPPORT_TOLERANCE = 0.1
_WARM_UP_ROWS = 300

# Each peer's module, and its best settings.
PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "cuml": ("cuml.svm", {"cache_size": 1024}),
    "cuml-8gb": ("cuml.svm", {"cache_size": 8192}),
    "thundersvm": ("thundersvm", {"max_mem_size": 60_000}),
    "onedal": ("sklearnex.svm", {"cache_size": 4000}),
    "libsvm": ("sklearn.svm", {"cache_size": 4000}),
}
_DEFAULT_PEERS = {"cuda": ["cuml", "cuml-8gb", "thundersvm"], "cpu": ["onedal"]}


def run(settings: Settings, report: Report) -> None:
    columns = [Column("accuracy", "score", ".4f"), Column("support_vectors", "vectors", ",")]
    columns += [Column("predict_seconds", "predict s", ".4f"), Column("peak_gigabytes", "peak GB", ".2f")]
    report.start_group("svm", columns)
    for name in settings.chosen_cases(CASES):
        case = CASES[name]
        if case.needs_gpu and settings.device == "cpu" and settings.cases is None:
            continue
        ours = report.add(name, "mercer", partial(_time_mercer, name, "float32", settings))
        if name == "mnist":
            report.add(name, "mercer float64", partial(_time_mercer, name, "float64", settings), ours)
        for peer in settings.chosen_peers(PEERS, _DEFAULT_PEERS[settings.device] if case.has_peers else []):
            report.add(name, peer, partial(_time_peer, peer, case, settings, ours), ours)


def _estimator(module: str, case: Case, options: dict[str, Any]) -> Any:
    library = importlib.import_module(module)
    if case.epsilon is None:
        return library.SVC(C=case.C, gamma=case.gamma, **options)
    return library.SVR(C=case.C, gamma=case.gamma, epsilon=case.epsilon, **options)


def _time_mercer(name: str, dtype: str, settings: Settings) -> Row:
    """In a fresh process, so that the cold call starts the device and the peak memory is this fit's alone."""
    return in_fresh_process(partial(_time_mercer_here, name, dtype, settings))


def _time_mercer_here(name: str, dtype: str, settings: Settings) -> Row:
    case = CASES[name]
    split = case.load(settings.data, dtype)
    make = partial(_estimator, "mercer", case, {"device": settings.device, "max_memory": case.max_memory})
    make()
    warnings.simplefilter("error", ConvergenceWarning)
    timing = measure(lambda: make().fit(split.X, split.y), settings.repeats)
    row = timing.fields() | _peak_memory() | _answers(timing.result, case, split)
    return row | _verdict(row, case.accuracy, None)


def _time_peer(peer: str, case: Case, settings: Settings, ours: Row) -> Row:
    module, options = PEERS[peer]
    make = partial(_estimator, module, case, options)
    make()  # An absent peer is found before the data is read.
    if module == "cuml.svm":
        importlib.import_module("rmm").reinitialize(pool_allocator=True, initial_pool_size=2**30)
    split = case.load(settings.data)
    few = np.arange(_WARM_UP_ROWS)
    timing = measure(lambda: make().fit(split.X, split.y), settings.repeats, lambda: make().fit(split.X[few], few % 2))
    row = timing.fields() | _answers(timing.result, case, split)
    return row | _verdict(row, ours.get("accuracy", case.accuracy), ours.get("support_vectors"))


def _answers(model: Any, case: Case, split: Split) -> Row:
    """The accuracy of a regression is its R²."""
    timing = measure(lambda: model.predict(split.X_test), 3, budget=1)
    score = np.mean(timing.result == split.y_test) if case.epsilon is None else r2_score(split.y_test, timing.result)
    return {"accuracy": float(score), "support_vectors": len(model.support_), "predict_seconds": timing.warm}


def _verdict(row: Row, accuracy: float | None, support_vectors: int | None) -> Row:
    if accuracy is not None and round(abs(row["accuracy"] - accuracy), 9) > ACCURACY_TOLERANCE:
        return {"status": "wrong", "reason": f"expected an accuracy of {accuracy:.4f}"}
    if support_vectors is not None and abs(row["support_vectors"] / support_vectors - 1) > SUPPORT_TOLERANCE:
        return {"status": "wrong", "reason": f"expected about {support_vectors:,} support vectors"}
    return {"status": "ok"}


def _peak_memory() -> Row:
    """The most host memory this process has held, data included."""
    try:
        return {"peak_gigabytes": process_bytes("VmHWM") / 1e9}
    except FileNotFoundError:
        return {}
