"""The svm group: fits of an RBF C-SVC, from host arrays."""

from functools import partial
from typing import Any

import numpy as np
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from svm_data import CASES, Case, Split
from timing import measure

import mercer

__all__ = ["CASES", "PEERS", "run"]

ACCURACY_TOLERANCE = 5e-4
# Repeated rows can share a coefficient in many ways, so equally good solvers differ in this count.
SUPPORT_TOLERANCE = 0.1
_WARM_UP_ROWS = 300


def _thundersvm(case: Case) -> Any:
    from thundersvm import SVC

    return SVC(C=case.C, gamma=case.gamma, max_mem_size=60_000)


def _onedal(case: Case) -> Any:
    from sklearnex.svm import SVC

    return SVC(C=case.C, gamma=case.gamma, cache_size=4000)


def _libsvm(case: Case) -> Any:
    from sklearn.svm import SVC

    return SVC(C=case.C, gamma=case.gamma, cache_size=4000)


PEERS = {"thundersvm": _thundersvm, "onedal": _onedal, "libsvm": _libsvm}
_DEFAULT_PEERS = {"cuda": ["thundersvm"], "cpu": ["onedal"]}


def run(settings: Settings, report: Report) -> None:
    columns = [Column("accuracy", "accuracy", ".4f"), Column("support_vectors", "vectors", ",")]
    report.start_group("svm", [*columns, Column("peak_gigabytes", "peak GB", ".2f")])
    for name in settings.chosen_cases(CASES):
        ours = report.add(name, "mercer", partial(_time_mercer, name, "float32", settings))
        if name == "mnist":
            report.add(name, "mercer float64", partial(_time_mercer, name, "float64", settings), ours)
        for peer in settings.chosen_peers(PEERS, _DEFAULT_PEERS[settings.device]):
            report.add(name, peer, partial(_time_peer, peer, CASES[name], settings, ours), ours)


def _time_mercer(name: str, dtype: str, settings: Settings) -> Row:
    """In a fresh process, so that the cold call starts the device and the peak memory is this fit's alone."""
    return in_fresh_process(partial(_time_mercer_here, name, dtype, settings))


def _time_mercer_here(name: str, dtype: str, settings: Settings) -> Row:
    case = CASES[name]
    split = case.load(settings.data, dtype)
    make = partial(mercer.SVC, C=case.C, gamma=case.gamma, device=settings.device)
    timing = measure(lambda: make().fit(split.X, split.y), settings.repeats)
    row = timing.fields() | _peak_memory() | _answers(timing.result, split)
    return row | _verdict(row, case.accuracy, None)


def _time_peer(peer: str, case: Case, settings: Settings, ours: Row) -> Row:
    make = partial(PEERS[peer], case)
    make()  # An absent peer is found before the data is read.
    split = case.load(settings.data)
    few = np.arange(_WARM_UP_ROWS)
    timing = measure(lambda: make().fit(split.X, split.y), settings.repeats, lambda: make().fit(split.X[few], few % 2))
    row = timing.fields() | _answers(timing.result, split)
    return row | _verdict(row, ours.get("accuracy", case.accuracy), ours.get("support_vectors"))


def _answers(model: Any, split: Split) -> Row:
    accuracy = float(np.mean(model.predict(split.X_test) == split.y_test))
    return {"accuracy": accuracy, "support_vectors": len(model.support_)}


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
