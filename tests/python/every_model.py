"""Every estimator and kind of the package, for the tests that hold for all of them.

A new one is found by itself. It needs a line in SETTINGS only if its defaults do not suit the rows below.
"""

import io
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

import mercer
from mercer._estimator import ESTIMATORS_BY_KIND


@dataclass(frozen=True)
class Settings:
    quick: dict = field(default_factory=dict)
    """Parameters for a fit of a few hundred rows."""
    endless: dict = field(default_factory=dict)
    """Parameters on top of those, with which a fit does not end soon on ENDLESS_ROWS rows of noise."""
    features: int = 4
    options: str = ""
    """For the program, in place of `quick`, where that is more than a matter of dashes."""


ENDLESS_ROWS = 1_000_000
ENDLESS_GRID = {"level": 6, "alpha": 1e-12, "tol": 1e-14, "max_iter": 10**9}
ENDLESS_LINEAR = {"tol": 1e-300, "max_memory": 90_000_000}  # The rows stream, which slows a GPU too.
NET = Settings(
    {"hidden_layer_sizes": (8,), "learning_rate": "cosine", "learning_rate_init": 0.02, "max_iter": 30},
    {"max_iter": 10**9},
)
SETTINGS = {
    "ConvNetClassifier": Settings(
        NET.quick | {"conv_layers": ((4, 2, 1),)},
        NET.endless,
        options="--conv-layers 4:2:1 --hidden-layer-sizes 8 --learning-rate cosine",
    ),
    "GaussianProcessRegressor": Settings({"alpha": 0.1, "optimizer": None}, options="--alpha 0.1"),
    "KernelDensity": Settings(endless={"bandwidth": "cv"}),
    "KernelPCA": Settings({"n_components": 2, "kernel": "rbf"}),
    "KernelRidge": Settings({"kernel": "rbf"}),
    "LinearSVC": Settings(endless=ENDLESS_LINEAR | {"loss": "hinge"}),
    "LinearSVR": Settings(endless=ENDLESS_LINEAR),
    "MeanShift": Settings({"bandwidth": 2.0}),
    "MLPClassifier": NET,
    "MLPRegressor": NET,
    "RBFRegressor": Settings({"n_centers": 8, "max_iter": 5}, {"n_centers": 50, "tol": 1e-14, "max_iter": 10**9}),
    "SparseGridClassifier": Settings({"level": 2}, ENDLESS_GRID),
    "SparseGridRegressor": Settings({"level": 2}, ENDLESS_GRID),
    "SVCCV": Settings({"Cs": [1, 10], "gammas": [0.1], "cv": 2}),
    "SVRCV": Settings({"Cs": [1, 10], "gammas": [0.1], "cv": 2}),
}


def _is_estimator(value):
    return isinstance(value, type) and issubclass(value, BaseEstimator)


ESTIMATORS = [name for name in mercer.__all__ if _is_estimator(getattr(mercer, name))]
# The estimator of each KIND of `mercer train`.
KINDS = {kind: estimator.__name__ for kind, estimator in sorted(ESTIMATORS_BY_KIND.items()) if kind != "nearest"}
# `mercer tune` and `mercer score` take these.
SCORED_KINDS = [kind for kind, name in KINDS.items() if not hasattr(getattr(mercer, name), "transform")]


def _settings(name):
    return SETTINGS.get(name, Settings())


def make(name, endless=False, **parameters):
    settings = _settings(name)
    estimator = getattr(mercer, name)(**settings.quick | (settings.endless if endless else {}) | parameters)
    return estimator.set_params(random_state=0) if "random_state" in estimator.get_params() else estimator


def rows(name, count=200, seed=0):
    """Three clouds, with the target that the estimator takes: the cloud's number, or a smooth function."""
    random = np.random.default_rng(seed)
    cloud = np.arange(count) % 3
    X = random.normal(size=(count, _settings(name).features))
    X[:, :3] += 4 * np.eye(3)[cloud]
    return X, cloud if is_classifier(make(name)) else np.sin(X[:, 0]) + X[:, 1] / 2


def noise(name):
    X, y = rows(name, ENDLESS_ROWS)
    return X, np.random.default_rng(1).permutation(y)


def answers(model, X):
    """The finest numbers that a fitted model gives for the rows."""
    if hasattr(model, "kneighbors"):
        return model.kneighbors(X)[0]
    methods = ["decision_function", "predict_proba", "score_samples", "predict", "transform"]
    return next(getattr(model, method) for method in methods if hasattr(model, method))(X)


def as_the_program_predicts(model, X):
    """What `mercer predict` writes for a loaded model: its first column, or all its components."""
    return next(getattr(model, name) for name in ("predict", "score_samples", "transform") if hasattr(model, name))(X)


def predictions_in(csv):
    """Those numbers or labels, from the program's output."""
    table = pd.read_csv(io.StringIO(csv))
    return table.get("prediction", table).to_numpy()


def train_command(kind, data, endless=False):
    """The arguments of `mercer train` for a file whose last column is the target."""
    settings = _settings(KINDS[kind])
    arguments = ["train", kind, data, "--target", settings.features + 1, *settings.options.split()]
    for name, value in (({} if settings.options else settings.quick) | (settings.endless if endless else {})).items():
        arguments += ["--" + name.replace("_", "-"), ",".join(map(str, np.ravel(value)))]
    return list(map(str, arguments))
