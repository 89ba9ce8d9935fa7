"""How a job shares its machine: its time beside other programs, its memory, and its fit on a crowded GPU."""

import contextlib
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize
from svm_data import CASES as SVM_CASES
from timing import measure, timed

import mercer

Problem = tuple[Any, Any]
PEERS: list[str] = []
GIGABYTE = 1e9


def _noisy(rows: int, features: int) -> Problem:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    return X, X[:, 0] + random.normal(size=rows) > 0


def _documents(rows: int = 40_000, words: int = 50_000, length: int = 80) -> Problem:
    """Rows of unit length whose words follow Zipf's law."""
    random = np.random.default_rng(0)
    columns = (words ** random.random(rows * length)).astype(int) - 1
    X = normalize(scipy.sparse.csr_array((np.log(2 + columns), (np.arange(rows).repeat(length), columns))))
    return X, X @ random.normal(size=X.shape[1]) + 0.3 * random.normal(size=rows) > 0


def _flights(data: Path) -> Problem:
    X, y, _, _ = SVM_CASES["flights"].load(data, "float64")
    return X[::19][:15_000], y[::19][:15_000]


@contextlib.contextmanager
def _busy_cores() -> Iterator[None]:
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()


def _beside_busy_cores(settings: Settings, model: Any, problem: Problem) -> Row:
    def fit(n_jobs: int | None) -> Any:
        return measure(
            partial(model.set_params(n_jobs=n_jobs, device="cpu").fit, *problem), settings.repeats, budget=10
        )

    with _busy_cores(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        alone, default = fit(1), fit(None)
    ratio = default.warm / alone.warm
    return {**default.fields(), "over_one_thread": ratio, "status": "ok" if ratio <= 1.5 else "wrong"}


def _cache(model: Any, make: Callable[[], Problem]) -> Row:
    problem = make()
    before = process_bytes("VmRSS")
    seconds = timed(partial(model.set_params(device="cpu", n_jobs=1).fit, *problem))[1]
    grown = (process_bytes("VmHWM") - before) / GIGABYTE
    return {"seconds": seconds, "gigabytes": grown, "status": "ok" if grown <= 1 else "wrong"}


def _family_bytes(process: int) -> int:
    """The resident memory of a process and its descendants."""
    try:
        own = int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = [path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")]
    except OSError:  # It has ended.
        return 0
    return own + sum(_family_bytes(int(child)) for child in " ".join(lists).split())


def _grid_search() -> Row:
    problem, done, sizes = _noisy(30_000, 64), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.1):
            sizes.append(_family_bytes(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    seconds = timed(partial(GridSearchCV(mercer.SVC(device="cpu"), {"C": [1]}, n_jobs=4).fit, *problem))[1]
    done.set()
    peak = max(sizes) / GIGABYTE
    return {"seconds": seconds, "gigabytes": peak, "status": "ok" if peak < 5 else "wrong"}


def _crowd(neighbour: str) -> object:
    """Takes GPU memory until the result is dropped."""
    if neighbour == "jax":
        import jax

        return jax.numpy.zeros(1).block_until_ready()
    import torch

    free = torch.cuda.mem_get_info()[0]
    return torch.empty(free - int(6 * GIGABYTE), dtype=torch.uint8, device="cuda")


def _svm_answers(data: Path) -> Callable[[], Any]:
    X, y, X_test, _ = SVM_CASES["mnist"].load(data)
    return lambda: mercer.SVC(C=10, decision_function_shape="ovo", device="cuda").fit(X, y).decision_function(X_test)


def _deviations(_: Path) -> Callable[[], Any]:
    X, y = _noisy(31_000, 8)
    model = mercer.GaussianProcessRegressor(mercer.kernels.Gaussian(3), alpha=0.1, optimizer=None, device="cuda")
    return lambda: model.fit(X[1000:], y[1000:]).predict(X[:1000], return_std=True)[1]


def _on_a_crowded_gpu(settings: Settings, prepare: Callable[[Path], Callable[[], Any]], neighbour: str) -> Row:
    call = prepare(settings.data)
    empty = measure(call, settings.repeats)
    held = _crowd(neighbour)
    crowded = measure(call, settings.repeats)
    del held
    difference = float(np.abs(crowded.result - empty.result).max() / np.abs(empty.result).max())
    row = {"empty_seconds": empty.warm, "difference": difference, "status": "ok" if difference < 2e-3 else "wrong"}
    return crowded.fields() | row


def _fresh(call: Callable[..., Row], *arguments: Any) -> Row:
    return in_fresh_process(partial(call, *arguments))


_ON_CPU: dict[str, Callable[[Settings], Row]] = {
    "busy-net": lambda settings: _beside_busy_cores(
        settings, mercer.MLPClassifier(max_iter=30, random_state=0), _noisy(6000, 36)
    ),
    "busy-svm": lambda settings: _beside_busy_cores(settings, mercer.SVC(), _flights(settings.data)),
    "cache-dense": lambda _: _fresh(_cache, mercer.SVC(C=10), partial(_noisy, 16_000, 64)),
    "cache-text": lambda _: _fresh(_cache, mercer.SVC(kernel="linear"), _documents),
    "grid-search": lambda _: _grid_search(),
}
_ON_GPU = {
    f"crowded-{name}-{neighbour}": (prepare, neighbour)
    for name, prepare in [("svm", _svm_answers), ("gp", _deviations)]
    for neighbour in ("6gb", "jax")
}
CASES = [*_ON_CPU, *_ON_GPU]
_COLUMNS = [
    Column("over_one_thread", "× 1 thread", ".2f"),
    Column("gigabytes", "GB", ".2f"),
    Column("empty_seconds", "empty s", ".4f"),
    Column("difference", "difference", ".1e"),
]


def run(settings: Settings, report: Report) -> None:
    report.start_group("neighbours", _COLUMNS)
    if settings.device == "cpu":
        for name in settings.chosen_cases(_ON_CPU):
            report.add(name, "mercer", partial(_ON_CPU[name], settings))
    else:
        for name in settings.chosen_cases(_ON_GPU):
            report.add(name, "mercer", partial(_fresh, _on_a_crowded_gpu, settings, *_ON_GPU[name]))
