"""The svm-bulk group: cross-validation over a grid, and prediction of many rows. Both start and end on the host."""

from functools import partial

import numpy as np
from report import Column, Report, Row
from settings import Settings
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from svm_data import CASES as DATA
from timing import measure

import mercer

__all__ = ["CASES", "PEERS", "run"]

# The data, and the powers of two of C and of gamma.
_GRIDS = {
    "tune-letter": ("letter", range(-2, 8), range(-8, 2)),
    "tune-mnist": ("mnist", range(5), range(-8, -3)),
}
CASES = [*_GRIDS, "predict-columns", "predict-classes"]
PEERS: list[str] = []

SCORE_TOLERANCE = 1e-3
_FOLDS = 5
_ROWS, _FEATURES, _VECTORS, _COLUMNS = 815_000, 32, 2000, 11
_GAMMA = 1 / _FEATURES
_CHECKED_ROWS = slice(0, _ROWS, 4001)


def run(settings: Settings, report: Report) -> None:
    report.start_group("svm-bulk", [Column("best_score", "best score", ".4f"), Column("error", "error", ".1e")])
    for name in settings.chosen_cases(CASES):
        if name in _GRIDS and settings.device == "cpu" and settings.cases is None:
            continue
        predict = _predict_columns if name == "predict-columns" else _predict_classes
        report.add(name, "mercer", partial(_tune, name, settings) if name in _GRIDS else partial(predict, settings))


def _tune(name: str, settings: Settings) -> Row:
    """The error is the furthest that any point's score lies from that of separate fits."""
    data, C_powers, gamma_powers = _GRIDS[name]
    X, y, _, _ = DATA[data].load(settings.data)
    search = mercer.SVCCV(
        Cs=[2.0**power for power in C_powers],
        gammas=[2.0**power for power in gamma_powers],
        cv=_FOLDS,
        device=settings.device,
    )
    timing = measure(lambda: search.fit(X, y), settings.repeats, lambda: search.fit(X[:2000], y[:2000] % 2))
    results = timing.result.cv_results_
    error = max(
        abs(score - cross_val_score(mercer.SVC(**point, device=settings.device), X, y, cv=_FOLDS).mean())
        for point, score in zip(results["params"], results["mean_test_score"], strict=True)
    )
    return timing.fields() | {"best_score": timing.result.best_score_} | _verdict(error, SCORE_TOLERANCE)


def _predict_columns(settings: Settings) -> Row:
    """Eleven decision functions over shared support vectors, in float64."""
    random = np.random.default_rng(0)
    X, vectors = random.standard_normal((_ROWS, _FEATURES)), random.standard_normal((_VECTORS, _FEATURES))
    weights = random.standard_normal((_VECTORS, _COLUMNS))
    kernel = mercer.kernels.Gaussian((2 * _GAMMA) ** -0.5)
    timing = measure(
        partial(mercer.kernel_sum, X, vectors, weights, kernel=kernel, device=settings.device), settings.repeats
    )
    expected = rbf_kernel(X[_CHECKED_ROWS], vectors, gamma=_GAMMA) @ weights
    return timing.fields() | _verdict(np.abs(timing.result[_CHECKED_ROWS] - expected).max(), 1e-10)


def _predict_classes(settings: Settings) -> Row:
    """The same work as a classifier: random labels of twelve classes make every row a support vector.

    The error is the share of labels that differ from LIBSVM's.
    """
    random = np.random.default_rng(0)
    X, vectors = random.standard_normal((_ROWS, _FEATURES)), random.standard_normal((_VECTORS, _FEATURES))
    labels = np.arange(_VECTORS) % (_COLUMNS + 1)
    model = mercer.SVC(gamma=_GAMMA, tol=1e-6, device=settings.device).fit(vectors, labels)
    timing = measure(partial(model.predict, X), settings.repeats)
    expected = SVC(gamma=_GAMMA, tol=1e-6).fit(vectors, labels).predict(X[_CHECKED_ROWS])
    return timing.fields() | _verdict(np.mean(timing.result[_CHECKED_ROWS] != expected), 0)


def _verdict(error: float, allowed: float) -> Row:
    verdict = {"status": "ok"} if error <= allowed else {"status": "wrong", "reason": f"expected at most {allowed:g}"}
    return {"error": float(error)} | verdict
