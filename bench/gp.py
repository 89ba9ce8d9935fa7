"""The gp group: Gaussian processes, radial basis networks and ranking, from host arrays to predictions."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import gp_data
import gp_peers
import numpy as np
import svm_data
from gp_data import Problem
from report import Column, Report, Row
from settings import Settings
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from timing import measure, timed

import mercer
from mercer.kernels import Gaussian, Matern

__all__ = ["CASES", "PEERS", "run"]

PEERS = ["torch-cholesky", "gpytorch", "scikit-learn"]
_DEFAULT_PEERS = {"cuda": PEERS[:2], "cpu": PEERS[2:]}
_NEED_A_GPU = [
    "gp-kin40k",
    "gp-learn-kin8nm",
    "gp-learn-kin40k",
    "gp-million",
    "gp-spatial-million",
    "gp-learn-spatial",
    "gp-draws-100k",
    "gp-std-100k",
    "gp-std-300k",
    "gp-std-million",
    "gp-classifier-flights",
]
# A peer's learnt model counts as just as good with a test error this much larger.
_SAME_RMSE = 1.01
_ADAM_STEPS = range(10, 201, 10)
_GPYTORCH_RANKS = (15, 100, 300, 1000)


def _peers(settings: Settings) -> list[str]:
    return settings.chosen_peers(PEERS, _DEFAULT_PEERS[settings.device])


def _verdict(is_right: bool, expected: str) -> Row:
    return {"status": "ok"} if is_right else {"status": "wrong", "reason": f"expected {expected}"}


def _time_fit(model: Any, problem: Problem, settings: Settings, worst_rmse: float) -> Row:
    model.set_params(device=settings.device)
    timing = measure(lambda: model.fit(problem.X, problem.y).predict(problem.X_test), settings.repeats)
    row = timing.fields() | {"rmse": problem.rmse(timing.result)}
    if hasattr(model, "solver_"):
        row |= {"solver": model.solver_, "residual": model.residual_}
    is_right = row["rmse"] <= worst_rmse and row.get("residual", 0) <= model.tol
    return row | _verdict(is_right, f"an RMSE of at most {worst_rmse}, and a residual within tol")


def _fixed(
    name: str, scale: float, noise: float, worst_rmse: float, case: str, settings: Settings, report: Report
) -> None:
    """A peer's error is the relative distance of its mean from Mercer's."""
    problem = gp_data.table(settings.data, name)
    model = mercer.GaussianProcessRegressor(Gaussian(scale), alpha=noise, optimizer=None)
    ours = report.add(case, "mercer", partial(_time_fit, model, problem, settings, worst_rmse))
    calls: dict[str, dict[str, Callable[..., Any]]] = {
        "torch-cholesky": {"": gp_peers.torch_cholesky},
        "gpytorch": {f" {rank}": partial(gp_peers.gpytorch_fixed, rank=rank) for rank in _GPYTORCH_RANKS},
        "scikit-learn": {"": gp_peers.scikit_learn_fixed},
    }

    def time_peer(peer: str, variant: str) -> Row:
        call = partial(calls[peer][variant], scale=scale, noise=noise)
        timing = measure(partial(call, problem), settings.repeats, partial(call, problem.first(1000)))
        error = float(np.linalg.norm(timing.result - model.predict(problem.X_test)) / np.linalg.norm(timing.result))
        allowed = 1e-3 if peer == "gpytorch" else 1e-4
        row = timing.fields() | {"rmse": problem.rmse(timing.result), "error": error}
        return row | _verdict(error <= allowed, f"the means to agree to {allowed}")

    for peer in _peers(settings):
        for variant in calls[peer]:
            report.add(case, peer + variant, partial(time_peer, peer, variant), ours)


def _learnt(
    name: str, rows: int | None, worst_rmse: float, peer: str | None, case: str, settings: Settings, report: Report
) -> None:
    problem = gp_data.table(settings.data, name).first(rows)
    model = mercer.GaussianProcessRegressor(1.0 * Gaussian(np.ones(problem.X.shape[1])), learn_noise=True)
    ours = report.add(case, "mercer", partial(_time_fit, model, problem, settings, worst_rmse))

    def time_scikit_learn() -> Row:
        timing = measure(partial(gp_peers.scikit_learn_learnt, problem), 1)
        return timing.fields() | {"rmse": problem.rmse(timing.result), "status": "ok"}

    progress = gp_peers.gpytorch_learning(problem, _ADAM_STEPS.step)

    def train_gpytorch_further(warm_up: bool) -> Row:
        if warm_up:
            next(gp_peers.gpytorch_learning(problem.first(3000), 1))
        seconds, mean = next(progress)
        return {"seconds": seconds, "rmse": problem.rmse(mean), "status": "ok"}

    if peer == "scikit-learn" and peer in _peers(settings):
        report.add(case, peer, time_scikit_learn, ours)
    if peer == "gpytorch" and peer in _peers(settings):
        for steps in _ADAM_STEPS:
            row = report.add(case, f"gpytorch {steps}", partial(train_gpytorch_further, steps == _ADAM_STEPS[0]), ours)
            if row.get("rmse", 0) <= _SAME_RMSE * ours.get("rmse", np.inf):
                break


def _million(case: str, settings: Settings, report: Report) -> None:
    model = mercer.GaussianProcessRegressor(Gaussian(3), alpha=0.04, optimizer=None, tol=1e-3, max_memory=40e9)
    report.add(case, "mercer", partial(_time_fit, model, gp_data.friedman(1_000_000), settings, 1.05))


def _flights(settings: Settings, rows: int, test_rows: int) -> svm_data.Split:
    """Random rows, since the file is in order of date."""
    X, y, X_test, y_test = svm_data.CASES["flights"].load(settings.data, "float64")
    random = np.random.default_rng(0)
    train, test = random.permutation(len(y))[:rows], random.permutation(len(y_test))[:test_rows]
    return svm_data.Split(X[train], y[train], X_test[test], y_test[test])


def _time_classifier(model: Any, data: svm_data.Split, settings: Settings) -> Row:
    """Of the fit alone. It must beat always naming the larger class."""
    timing = measure(partial(model.set_params(device=settings.device).fit, data.X, data.y), settings.repeats)
    accuracy = model.score(data.X_test, data.y_test)
    row = timing.fields() | {"accuracy": accuracy, "solver": model.solver_, "residual": model.residual_}
    is_right = model.residual_ <= model.tol and accuracy > np.bincount(data.y_test).max() / len(data.y_test)
    return row | _verdict(is_right, "a residual within tol, and more accuracy than the larger class has")


def _fixed_classifier(rows: int, case: str, settings: Settings, report: Report) -> None:
    model = mercer.GaussianProcessClassifier(Gaussian(1), optimizer=None)
    report.add(case, "mercer", partial(_time_classifier, model, _flights(settings, rows, 10_000), settings))


def _learnt_classifier(case: str, settings: Settings, report: Report) -> None:
    """The peer's error is the largest difference of a probability."""
    from sklearn.gaussian_process import GaussianProcessClassifier, kernels

    data, kernel = _flights(settings, 3000, 2000), kernels.ConstantKernel() * kernels.RBF()
    model = mercer.GaussianProcessClassifier(kernel)
    ours = report.add(case, "mercer", partial(_time_classifier, model, data, settings))

    def time_scikit_learn() -> Row:
        timing = measure(partial(GaussianProcessClassifier(kernel).fit, data.X, data.y), 1)
        error = float(np.abs(timing.result.predict_proba(data.X_test) - model.predict_proba(data.X_test)).max())
        row = timing.fields() | {"accuracy": timing.result.score(data.X_test, data.y_test), "error": error}
        return row | _verdict(error <= 1e-2, "the probabilities of the two searches to agree to 0.01")

    if "scikit-learn" in _peers(settings):
        report.add(case, "scikit-learn", time_scikit_learn, ours)


def _update(case: str, settings: Settings, report: Report) -> None:
    """One row onto 5,000, and then one deviation. A refit's error is the largest difference of a mean or deviation."""
    problem = gp_data.friedman(5002, test_rows=1)
    X, y = problem.X.astype(float), problem.y
    model = mercer.GaussianProcessRegressor(Gaussian(3), alpha=0.04, optimizer=None, device=settings.device)
    refit = copy.copy(model)
    model.fit(X[:4999], y[:4999]).update(X[4999:5000], y[4999:5000])

    def update() -> Any:
        return copy.copy(model).update(X[5000:5001], y[5000:5001]).predict(X[5001:], return_std=True)

    def time_refit(solver: str) -> Row:
        refit.set_params(solver=solver)
        timing = measure(lambda: refit.fit(X[:5001], y[:5001]).predict(X[5001:], return_std=True), settings.repeats)
        error = float(np.abs(np.subtract(timing.result, update())).max())
        row = timing.fields() | {"solver": refit.solver_, "error": error}
        return row | _verdict(error <= 1e-3, "the update to agree to 0.001")

    ours = report.add(case, "mercer", lambda: measure(update, settings.repeats).fields() | {"status": "ok"})
    for solver in ("auto", "cholesky"):
        report.add(case, f"refit {solver}", partial(time_refit, solver), ours)


def _time_deviations(model: Any, problem: Problem, std_tol: float | None) -> Row:
    """One call, with all that it prepares. The error is the largest at 32 rows, against the model's own solves."""
    (_, found), seconds = timed(lambda: model.predict(problem.X_test, return_std=True, std_tol=std_tol))
    expected = model.predict(problem.X_test[-32:], return_std=True)[1]
    error, allowed = float(np.abs(found[-32:] / expected - 1).max()), std_tol or 5 * model.tol
    return {"seconds": seconds, "error": error} | _verdict(error <= allowed, f"deviations within {allowed}")


def _spatial(rows: int, case: str, settings: Settings, report: Report) -> None:
    """The fit, then the deviations of a tenth as many new points. Both are given over the time of one kernel sum."""
    problem, kernel = gp_data.spatial(rows, rows // 10), Matern(0.03)
    model = mercer.GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None)

    def time_sum() -> Row:
        call = partial(mercer.kernel_sum, problem.X, problem.X, problem.y, kernel=kernel, device=settings.device)
        return measure(call, settings.repeats).fields() | {"status": "ok"}

    one_sum = report.add(f"{case} sum", "mercer", time_sum)
    few_tests = problem._replace(X_test=problem.X_test[:1000], y_test=problem.y_test[:1000])
    report.add(case, "mercer", partial(_time_fit, model, few_tests, settings, 0.12), one_sum)
    report.add(f"{case} std", "mercer", partial(_time_deviations, model, problem, 0.01), one_sum)


def _learnt_spatial(case: str, settings: Settings, report: Report) -> None:
    """From a scale of 0.1. The error is the largest of the learnt scale, amplitude and noise, relative to the truth."""
    model = mercer.GaussianProcessRegressor(1.0 * Matern(0.1), learn_noise=True)

    def time_fit() -> Row:
        row = _time_fit(model, gp_data.matern_field(1_000_000, 1000), settings, 0.11)
        return row | {
            "error": float(np.abs(np.r_[np.exp(model.kernel_.theta), model.noise_] / [1, 0.03, 0.01] - 1).max())
        }

    report.add(case, "mercer", time_fit)


def _deviations(rows: int, std_tol: float | None, case: str, settings: Settings, report: Report) -> None:
    """Of 10,000 new rows of Friedman1. With a tolerance, they include the noise."""
    problem = gp_data.friedman(rows)
    kernel, alpha = (RBF(3), 0.04) if std_tol is None else (RBF(3) + WhiteKernel(0.04), 0)
    model = mercer.GaussianProcessRegressor(kernel, alpha=alpha, optimizer=None, device=settings.device)
    report.add(case, "mercer", lambda: _time_deviations(model.fit(problem.X, problem.y), problem, std_tol))


def _draws(rows: int, case: str, settings: Settings, report: Report) -> None:
    """16 at as many new points as there are rows. The error is that of their variance, at 5,000 of them."""
    problem = gp_data.spatial(rows, rows)
    model = mercer.GaussianProcessRegressor(Matern(0.03), alpha=0.01, optimizer=None, device=settings.device)

    def time_draws() -> Row:
        model.fit(problem.X, problem.y)
        draws, seconds = timed(lambda: model.sample_y(problem.X_test, 16))
        mean, deviation = model.predict(problem.X_test[:5000], return_std=True, std_tol=0.01)
        error = abs(float(np.mean(((draws[:5000].T - mean) / deviation) ** 2)) - 1)
        return {"seconds": seconds, "error": error} | _verdict(error <= 0.04, "the posterior's variance, to 4%")

    report.add(case, "mercer", time_draws)


def _network(case: str, settings: Settings, report: Report) -> None:
    model = mercer.RBFRegressor(200, kernel=Gaussian(1.5), random_state=0)
    report.add(case, "mercer", partial(_time_fit, model, gp_data.table(settings.data, "kin8nm"), settings, 0.082))


def _ranking(case: str, settings: Settings, report: Report) -> None:
    problem = gp_data.table(settings.data, "california_housing")
    model = mercer.PairwiseRanker(grades=3, device=settings.device)

    def time_fit() -> Row:
        timing = measure(lambda: model.fit(problem.X, problem.y), settings.repeats)
        wmw = model.score(problem.X_test, problem.y_test)
        return timing.fields() | {"wmw": wmw} | _verdict(wmw >= 0.89, "a WMW of at least 0.89")

    report.add(case, "mercer", time_fit)


def _ranking_growth(sizes: tuple[int, ...], case: str, settings: Settings, report: Report) -> None:
    """Each size's time is given over that of the first."""
    model = mercer.PairwiseRanker(grades=3, device=settings.device)

    def time_fit(rows: int) -> Row:
        problem = gp_data.friedman(rows)
        timing = measure(lambda: model.fit(problem.X, problem.y), settings.repeats, budget=10)
        wmw = model.score(problem.X_test, problem.y_test)
        return timing.fields() | {"wmw": wmw} | _verdict(wmw >= 0.9, "a WMW of at least 0.9")

    first = None
    for rows in sizes:
        row = report.add(f"{case} {rows:.0e}", "mercer", partial(time_fit, rows), first)
        first = first or row


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "gp-kin8nm": partial(_fixed, "kin8nm", 2, 0.05, 0.072),
    "gp-kin40k": partial(_fixed, "kin40k", 1.5, 0.01, 0.088),
    "gp-learn-3000": partial(_learnt, "kin8nm", 3000, 0.076, "scikit-learn"),
    "gp-learn-kin8nm": partial(_learnt, "kin8nm", None, 0.070, None),
    "gp-learn-kin40k": partial(_learnt, "kin40k", None, 0.088, "gpytorch"),
    "gp-million": _million,
    "gp-classifier-learn": _learnt_classifier,
    "gp-classifier-20000": partial(_fixed_classifier, 20_000),
    "gp-classifier-flights": partial(_fixed_classifier, 100_000),
    "gp-update": _update,
    "gp-spatial-40k": partial(_spatial, 40_000),
    "gp-spatial-million": partial(_spatial, 1_000_000),
    "gp-learn-spatial": _learnt_spatial,
    "gp-draws-100k": partial(_draws, 100_000),
    "gp-std-100k": partial(_deviations, 100_000, None),
    "gp-std-300k": partial(_deviations, 300_000, 0.01),
    "gp-std-million": partial(_deviations, 1_000_000, 0.01),
    "rbf-kin8nm": _network,
    "rank-california": _ranking,
    "rank-friedman": partial(_ranking_growth, (100_000, 1_000_000)),
}


def run(settings: Settings, report: Report) -> None:
    columns = [Column("rmse", "RMSE", ".4f"), Column("accuracy", "accuracy", ".4f"), Column("wmw", "WMW", ".4f")]
    columns.append(Column("solver", "solver", "s"))
    report.start_group("gp", [*columns, Column("residual", "residual", ".1e"), Column("error", "error", ".1e")])
    for case in settings.chosen_cases(CASES):
        if case in _NEED_A_GPU and settings.device == "cpu" and settings.cases is None:
            continue
        try:
            CASES[case](case, settings, report)
        except OSError as error:
            report.add(case, "mercer", partial(dict, status="absent", reason=str(error)))
