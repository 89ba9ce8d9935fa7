"""The spectral group: kernel PCA and Nyström ridge regression, from host arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gp_data
import numpy as np
import sklearn.decomposition
from numpy.typing import NDArray
from report import Column, Report, Row
from settings import Settings
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from timing import measure

import mercer
from mercer.kernels import Gaussian

PEERS = ("arpack", "randomized", "nystroem")
_NEED_A_GPU = ("pca-mnist", "nystrom-100m")
_GAMMA = 0.02
_SCALE = 3


def _verdict(is_right: bool, expected: str) -> Row:
    return {"status": "ok"} if is_right else {"status": "wrong", "reason": f"expected {expected}"}


def _mnist(settings: Settings, rows: int, dtype: str) -> NDArray[Any]:
    training = mercer.read_table(settings.data / "mnist/train-images-idx3-ubyte.gz")
    test = mercer.read_table(settings.data / "mnist/t10k-images-idx3-ubyte.gz", like=training)
    return np.vstack([training.X, test.X])[:rows].astype(dtype)


def _eigen_residual(X: NDArray[Any], model: Any, device: str) -> float:
    """The largest |H K H v - λ v| / λ, by a float64 kernel sum."""
    points, vectors = X.astype(float), model.eigenvectors_.astype(float)
    kernel = Gaussian((2 * _GAMMA) ** -0.5)
    products = mercer.kernel_sum(points, points, vectors - vectors.mean(axis=0), kernel=kernel, device=device)
    errors = products - products.mean(axis=0) - vectors * model.eigenvalues_
    return float(np.max(np.linalg.norm(errors, axis=0) / model.eigenvalues_))


def _components(rows: int, dtype: str, case: str, settings: Settings, report: Report) -> None:
    X = _mnist(settings, rows, dtype)
    allowed = 2e-4 if dtype == "float32" else 2e-6

    def time_fit(model: Any) -> Row:
        timing = measure(partial(model.fit, X), settings.repeats, partial(model.fit, X[:2000]))
        residual = _eigen_residual(X, model, settings.device)
        row = timing.fields() | {"residual": residual}
        if not isinstance(model, mercer.KernelPCA):
            return row | {"status": "ok" if residual <= allowed else "inexact"}
        return row | {"steps": model.n_iter_} | _verdict(residual <= allowed, f"a residual of at most {allowed}")

    ours = partial(mercer.KernelPCA, 50, kernel="rbf", gamma=_GAMMA, device=settings.device)
    baseline = report.add(case, "mercer", partial(time_fit, ours()))
    if case in _NEED_A_GPU:
        return
    report.add(case, "mercer dense", partial(time_fit, ours(eigen_solver="dense")), baseline)
    for solver in settings.chosen_peers(PEERS[:2], PEERS[:2]):
        peer = sklearn.decomposition.KernelPCA(50, kernel="rbf", gamma=_GAMMA, eigen_solver=solver, random_state=0)
        report.add(case, solver, partial(time_fit, peer), baseline)


def _nystrom(rows: int, centers: int, worst_rmse: float, case: str, settings: Settings, report: Report) -> None:
    """The peer stores rows × centres features. Its error is the relative distance of its answers from Mercer's."""
    problem = gp_data.large_friedman(rows)
    model = mercer.KernelRidge(0.04, kernel=Gaussian(_SCALE), n_centers=centers, tol=1e-3, random_state=0)
    model.set_params(device=settings.device, max_memory=36e9 if case in _NEED_A_GPU else None)

    def time_fit() -> Row:
        timing = measure(partial(model.fit, problem.X, problem.y), settings.repeats)
        rmse = problem.rmse(model.predict(problem.X_test))
        row = timing.fields() | {"rmse": rmse, "residual": model.residual_, "steps": model._model.iterations}
        is_right = rmse <= worst_rmse and model.residual_ <= model.tol
        return row | _verdict(is_right, f"an RMSE of at most {worst_rmse}, and a residual within tol")

    def time_peer() -> Row:
        features = Nystroem(gamma=0.5 / _SCALE**2, n_components=centers)

        def fit() -> Any:
            features.fit(model.X_fit_.astype(float))
            return Ridge(model.alpha, fit_intercept=False, copy_X=False).fit(features.transform(X), problem.y)

        X = problem.X.astype(float)
        timing = measure(fit, settings.repeats)
        found = make_pipeline(features, timing.result).predict(problem.X_test.astype(float))
        error = float(np.linalg.norm(found - model.predict(problem.X_test)) / np.linalg.norm(found))
        row = timing.fields() | {"rmse": problem.rmse(found), "error": error}
        return row | _verdict(error <= 1e-3, "the answers to agree to 1e-3")

    baseline = report.add(case, "mercer", time_fit)
    if case not in _NEED_A_GPU and settings.chosen_peers(PEERS[2:], PEERS[2:]):
        report.add(case, "nystroem", time_peer, baseline)


CASES: dict[str, Callable[[str, Settings, Report], None]] = {
    "pca-10k": partial(_components, 10_000, "float32"),
    "pca-10k-f64": partial(_components, 10_000, "float64"),
    "pca-mnist": partial(_components, 70_000, "float32"),
    "nystrom-300k": partial(_nystrom, 300_000, 1000, 1.1),
    "nystrom-100m": partial(_nystrom, 100_000_000, 20_000, 1.02),
}


def run(settings: Settings, report: Report) -> None:
    columns = [
        ("steps", "steps", "d"),
        ("residual", "residual", ".1e"),
        ("rmse", "RMSE", ".4f"),
        ("error", "error", ".1e"),
    ]
    report.start_group("spectral", [Column(*column) for column in columns])
    for case in settings.chosen_cases(CASES):
        if case in _NEED_A_GPU and settings.device == "cpu" and settings.cases is None:
            continue
        try:
            CASES[case](case, settings, report)
        except OSError as error:
            report.add(case, "mercer", partial(dict, status="absent", reason=str(error)))
