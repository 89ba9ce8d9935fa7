"""The svm-predict group: a thousand classes, and the linear kernel on text."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.svm
from linear_data import text
from report import Column, Report, Row
from settings import Settings
from svm_data import embeddings
from timing import measure

import mercer

# The classes, the training rows of each, and the rows to predict.
_CLASSES = {"200-classes": (200, 20, 2000), "1000-classes": (1000, 100, 10_000)}
CASES = (*_CLASSES, "linear-kernel")
PEERS = ("scikit-learn",)


def _time_classes(name: str, settings: Settings, report: Report) -> None:
    classes, each, rows = _CLASSES[name]
    X, y = embeddings(classes * each + rows, 512, classes)
    labels = []

    def time(model: Any, method: str) -> Row:
        timing = measure(partial(getattr(model, method), X[:rows]), settings.repeats)
        labels.append(timing.result if method == "predict" else timing.result.argmax(axis=1))
        accuracy = float(np.mean(labels[-1] == y[:rows]))
        # Probabilities and scores break ties in their own ways.
        is_wrong = method == "predict" and np.mean(labels[-1] != labels[0]) > 0.005
        return timing.fields() | {
            "accuracy": accuracy,
            "vectors": len(model.support_),
            "status": "wrong" if is_wrong else "ok",
        }

    model = mercer.SVC(gamma=1, probability=True, random_state=0, device=settings.device).fit(X[rows:], y[rows:])
    ours = report.add(name, "mercer", partial(time, model, "predict"))
    for method in ("decision_function", "predict_proba"):
        report.add(name, f"mercer {method}", partial(time, model, method))
    for peer in settings.chosen_peers(PEERS, PEERS if classes <= 200 else []):
        report.add(name, peer, lambda: time(sklearn.svm.SVC(gamma=1).fit(X[rows:], y[rows:]), "predict"), ours)


def _time_linear_kernel(name: str, settings: Settings, report: Report) -> None:
    X, y = text(100_000 if settings.device == "cuda" else 20_000)
    models = []

    def fit() -> Row:
        timing = measure(lambda: mercer.SVC(kernel="linear", device=settings.device).fit(X, y), settings.repeats)
        models.append(model := timing.result.set_params(device="auto"))
        w, scores = model.coef_.toarray()[0], model.decision_function(X)
        primal = w @ w / 2 + np.maximum(0, 1 - np.where(y > 0, scores, -scores)).sum()
        gap = 1 - (abs(model.dual_coef_).sum() - w @ w / 2) / primal
        return timing.fields() | {"vectors": len(model.support_), "gap": gap, "status": "ok" if gap < 1e-3 else "wrong"}

    def predict_one(model: Any) -> Row:
        row = X[:1]
        timing = measure(lambda: [model.predict(row) for _ in range(1000)], settings.repeats)
        return timing.fields() | {"status": "ok"}

    report.add(name, "mercer", fit)
    ours = report.add("1000 single rows", "mercer", lambda: predict_one(models[0]))
    report.add(
        "1000 single rows", "scikit-learn", lambda: predict_one(sklearn.svm.LinearSVC().fit(X[:5000], y[:5000])), ours
    )


def run(settings: Settings, report: Report) -> None:
    report.start_group(
        "svm-predict",
        [Column("accuracy", "score", ".4f"), Column("vectors", "vectors", ","), Column("gap", "duality gap", ".1e")],
    )
    for name in settings.chosen_cases(CASES):
        if name == "1000-classes" and settings.device == "cpu" and settings.cases is None:
            continue
        (_time_classes if name in _CLASSES else _time_linear_kernel)(name, settings, report)
