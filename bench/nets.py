"""The net group: a fit by plain SGD on a 784-H-10 tanh net, and its prediction, for rows on the device.

Also a default fit on sparse rows.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import net_peers
import numpy as np
import sklearn.neural_network
from linear_data import text
from memory import in_fresh_process, process_bytes
from net_peers import RATE, Arrays, Problem
from report import Column, Report, Row
from settings import Settings
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from timing import measure

import mercer

PEERS = ("jax", "torch-graph", "torch", "scikit-learn")
# Hidden units, batch size, the steps of an epoch and the epochs on a GPU, and the steps of one epoch on a CPU.
_TRAINING = {
    "pattern-200": (200, 1, 60_000, 4, 2000),
    "pattern-600": (600, 1, 60_000, 4, 2000),
    "pattern-1000": (1000, 1, 60_000, 4, 2000),
    "batch-128": (1000, 128, 500, 20, 200),
    "batch-200": (1000, 200, 300, 20, 150),
}
CASES = (*_TRAINING, "net-predict", "net-sparse")
_PLAIN_SGD = {"solver": "sgd", "momentum": 0, "alpha": 0, "shuffle": False, "n_iter_no_change": 99, "random_state": 0}


def _rows(count: int) -> tuple[Any, Any]:
    """Ten overlapping classes."""
    random = np.random.default_rng(0)
    y = np.arange(count) % 10
    X = random.standard_normal((count, 784), np.float32)
    X += random.standard_normal((10, 784), np.float32)[y] / 6
    X *= 0.3
    return X, y


def _estimator(kind: Any, hidden: int, batch: int, rate: float = RATE, epochs: int = 1, **more: Any) -> Any:
    return kind((hidden,), "tanh", batch_size=batch, learning_rate_init=rate, max_iter=epochs, **_PLAIN_SGD, **more)


def _arrays(model: Any) -> Arrays:
    return [model.coefs_[0], model.intercepts_[0], model.coefs_[1], model.intercepts_[1]]


def _time_training(name: str, settings: Settings, report: Report) -> None:
    hidden, batch, steps, epochs, cpu_steps = _TRAINING[name]
    if settings.device == "cpu":
        steps, epochs = cpu_steps, 1
    X, y = _rows(steps * batch)
    # Every library starts from these weights, which the seed gives scikit-learn too.
    start = _arrays(_estimator(mercer.MLPClassifier, hidden, 10, rate=1e-30).fit(X[:10], y[:10]))
    ends: list[Arrays] = []

    def time(prepare: Callable[[], Callable[[], Arrays]]) -> Row:
        timing = measure(prepare(), settings.repeats, budget=10)
        ends.append(timing.result)
        error = float(np.linalg.norm(ends[-1][0] - ends[0][0]) / np.linalg.norm(ends[0][0] - start[0]))
        status = "ok" if error <= 1e-3 else "wrong"
        return timing.fields() | {"rate": epochs * steps / timing.warm, "error": error, "status": status}

    def fit_by(kind: Any, **more: Any) -> Callable[[], Arrays]:
        def fit(rows: Any) -> Arrays:
            return _arrays(_estimator(kind, hidden, batch, epochs=epochs, **more).fit(rows, y))

        return net_peers.on_gpu(fit, X) if more.get("device") == "cuda" else partial(fit, X)

    problem = Problem(X.reshape(steps, batch, -1), y.reshape(steps, batch), start, epochs)
    peers: dict[str, Callable[[], Callable[[], Arrays]]] = {
        "jax": partial(net_peers.jax_scan, problem),
        "torch-graph": partial(net_peers.torch_graph, problem),
        "scikit-learn": partial(fit_by, sklearn.neural_network.MLPClassifier),
    }
    ours = report.add(name, "mercer", partial(time, partial(fit_by, mercer.MLPClassifier, device=settings.device)))
    default = ["scikit-learn"] if settings.device == "cpu" else ["jax"] if batch == 1 else ["jax", "torch-graph"]
    for peer in settings.chosen_peers(peers, default):
        report.add(name, peer, partial(time, peers[peer]), ours)


def _time_prediction(name: str, settings: Settings, report: Report) -> None:
    on_gpu = settings.device == "cuda"
    X, y = _rows(50_000)
    X = np.tile(X, (20 if on_gpu else 1, 1))
    model = _estimator(mercer.MLPClassifier, 1000, 200, device=settings.device).fit(X[:2000], y[:2000])
    expected = net_peers.probabilities(_arrays(model), X[-64:])

    def time(prepare: Callable[[], Callable[[Any], Any]]) -> Row:
        timing = measure(net_peers.on_gpu(prepare(), X) if on_gpu else partial(prepare(), X), settings.repeats)
        error = float(np.abs(np.array(timing.result[-64:].tolist()) - expected).max())
        status = "ok" if error <= 1e-5 else "wrong"
        return timing.fields() | {"rate": len(X) / timing.warm, "error": error, "status": status}

    def by_scikit_learn() -> Any:
        return _estimator(sklearn.neural_network.MLPClassifier, 1000, 200).fit(X[:2000], y[:2000]).predict_proba

    peers = (
        {"torch": partial(net_peers.torch_probabilities, _arrays(model))}
        if on_gpu
        else {"scikit-learn": by_scikit_learn}
    )
    ours = report.add(name, "mercer", partial(time, lambda: model.predict_proba))
    for peer in settings.chosen_peers(peers, peers):
        report.add(name, peer, partial(time, peers[peer]), ours)


def _fit_text(make: Callable[..., Any], repeats: int) -> Row:
    """Five epochs at the defaults, on 5,000 rows of TF-IDF over 24,000 words."""
    counts, y = text(5000, vocabulary=24_000)
    X = TfidfTransformer().fit_transform(counts)
    warnings.simplefilter("ignore", ConvergenceWarning)
    before = process_bytes("VmRSS")
    timing = measure(lambda: make(max_iter=5, random_state=0).fit(X, y).loss_, repeats)
    return timing.fields() | {"loss": timing.result, "megabytes": (process_bytes("VmHWM") - before) / 1e6}


def _time_sparse(name: str, settings: Settings, report: Report) -> None:
    losses = []

    def time(make: Callable[..., Any]) -> Row:
        row = in_fresh_process(partial(_fit_text, make, settings.repeats))
        losses.append(row["loss"])
        error = abs(losses[-1] / losses[0] - 1)
        return row | {"error": error, "status": "ok" if error <= 0.05 else "wrong"}

    ours = report.add(name, "mercer", partial(time, partial(mercer.MLPClassifier, device=settings.device)))
    for peer in settings.chosen_peers(["scikit-learn"], ["scikit-learn"]):
        report.add(name, peer, partial(time, sklearn.neural_network.MLPClassifier), ours)


def run(settings: Settings, report: Report) -> None:
    if not (names := settings.chosen_cases(CASES)):
        return
    columns = [Column("rate", "per second", ".0f"), Column("error", "error", ".1e"), Column("megabytes", "MB", ".0f")]
    report.start_group("net", columns)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for name in names:
            others = {"net-predict": _time_prediction, "net-sparse": _time_sparse}
            others.get(name, _time_training)(name, settings, report)
