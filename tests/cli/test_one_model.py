"""The same settings give the same model in C++, the shell and Python, from each kind's one table of options."""

import inspect
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from every_model import KINDS, SCORED_KINDS, rows
from numpy.testing import assert_array_equal

import mercer
from mercer._support.parameters import plain, table_of
from mercer.kernels import Gaussian, Matern

safetensors = pytest.importorskip("safetensors")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KERNEL = {"kernel": Matern(2, nu=2.5)}
GRID = {"level": 2, "alpha": 0.01, "refinements": 1, "early_stopping": True, "random_state": 7}
NET = {"hidden_layer_sizes": (6, 3), "activation": "tanh", "batch_size": 16, "max_iter": 4, "random_state": 7}
# tests/estimators/programs/fit_typed.cpp has these as typed options.
SETTINGS = {
    "svc": KERNEL | {"C": 10, "class_weight": {1: 3}, "probability": True, "random_state": 7},
    "nu-svc": KERNEL | {"nu": 0.3},
    "svr": KERNEL | {"C": 3, "epsilon": 0.2},
    "nu-svr": KERNEL | {"C": 3, "nu": 0.3},
    "one-class": KERNEL | {"nu": 0.2},
    "linear-svc": {"C": 3, "penalty": "l1", "class_weight": {1: 3}},
    "linear-svr": {"C": 3, "epsilon": 0.2, "intercept_scaling": 5},
    "gp": {
        "kernel": 2 * KERNEL["kernel"],
        "alpha": 0.01,
        "learn_noise": True,
        "n_restarts_optimizer": 1,
        "random_state": 7,
    },
    "gp-classifier": {"kernel": 2 * KERNEL["kernel"], "n_restarts_optimizer": 1, "random_state": 7},
    "kernel-ridge": KERNEL | {"alpha": 0.1},
    "kernel-pca": KERNEL | {"n_components": 3, "fit_inverse_transform": True},
    "rbf": {"n_centers": 5, "kernel": Gaussian(2), "max_iter": 3, "random_state": 7},
    "rank": {"alpha": 2, "grades": 3},
    "kde": {"bandwidth": "silverman", "kernel": "matern"},
    "mean-shift": {"bandwidth": 2.5, "bin_seeding": True},
    "grid-regressor": GRID,
    "grid-classifier": GRID,
    "mlp-classifier": NET | {"class_weight": {1: 3}},
    "mlp-regressor": NET,
    "convnet": NET | {"class_weight": {1: 3}, "conv_layers": ((3, 2, 1),)},
}
# These undo the program's first-try defaults.
PLAIN_SHELL = {
    "gp": "--normalize none --normalize-y no --ard no",
    "gp-classifier": "--normalize none --ard no",
    "kernel-ridge": "--normalize-y no",
    **dict.fromkeys(["svr", "nu-svr", "linear-svr", "rbf", "mlp-regressor"], "--normalize-y no"),
}
SWITCHES = ("probability", "bin_seeding", "early_stopping")


def word(value):
    if isinstance(value, dict):
        return ",".join(f"{label}:{weight}" for label, weight in value.items())
    if isinstance(value, list):
        return ",".join(":".join(map(str, np.ravel(item))) for item in value)
    return "yes" if value is True else str(value)


def flags(parameters):
    for name, value in parameters.items():
        yield "--" + name.replace("_", "-")
        if name not in SWITCHES:
            yield word(plain(value))


def content(path):
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
        names = [name for name in file.keys() if not name.startswith("encoding.")]  # noqa: SIM118
        return (
            {name: file.get_tensor(name) for name in names},
            json.loads(metadata["model"]),
            json.loads(metadata["parameters"]),
        )


@pytest.mark.parametrize("kind", KINDS)
def test_the_three_front_ends_store_the_same_model(kind, program):
    X, y = rows(KINDS[kind], 90)
    np.save(program.folder / "rows.npy", np.column_stack([X, y]))
    estimator = getattr(mercer, KINDS[kind])(**SETTINGS[kind], device="cpu", n_jobs=1)
    mercer.save(estimator.fit(X, y), program.folder / "python")
    options = [*flags(SETTINGS[kind]), *PLAIN_SHELL.get(kind, "").split(), "--device", "cpu", "--n-jobs", 1]
    program.run("train", kind, "rows.npy", "--target", 5, *options, "-o", "shell")
    subprocess.run([Path(program.path).with_name("fit_typed"), kind, "rows.npy", "c++"], cwd=program.folder, check=True)

    tensors, scalars, parameters = content(program.folder / "python")
    assert parameters.keys() == table_of(kind).keys()
    for name in ("shell", "c++"):
        other_tensors, other_scalars, other_parameters = content(program.folder / name)
        assert other_parameters == parameters, name
        assert other_scalars == scalars, name
        assert other_tensors.keys() == tensors.keys()
        for part, tensor in tensors.items():
            assert_array_equal(other_tensors[part], tensor, err_msg=f"{name}: {part}", strict=True)
        loaded = mercer.load(program.folder / name).get_params(deep=False)
        assert {key: loaded[key] for key in SETTINGS[kind]} == SETTINGS[kind], name


# A kernel object says those of a process, and scikit-learn's classes lack the others.
NOT_IN_PYTHON = {
    "gp": {"ard", "fixed", "bounds", "noise"},
    "gp-classifier": {"ard", "fixed", "bounds"},
    "kde": {"contamination"},
    "svr": {"probability", "random_state"},
    "nu-svr": {"probability", "random_state"},
}
ONLY_IN_PYTHON = {
    "kernel-pca": {"copy_X", "iterated_power"},
    "nu-svc": {"class_weight"},
    "linear-svc": {"dual", "multi_class", "random_state"},
    "linear-svr": {"dual", "random_state"},
}
# They decide where a fit runs, or how its answers are shaped, or only keep scikit-learn's signature.
PYTHON_ONLY = {
    *("device", "n_jobs", "max_memory", "verbose", "cache_size", "decision_function_shape", "warm_start", "n_targets"),
    *("copy_X_train", "kernel_params", "algorithm", "metric", "metric_params", "breadth_first", "leaf_size"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_python_signature_follows_the_table(kind):
    estimator = getattr(mercer, KINDS[kind])
    names, table = inspect.signature(estimator).parameters.keys(), table_of(kind)
    assert table.keys() - names == NOT_IN_PYTHON.get(kind, set())
    assert names - table.keys() - PYTHON_ONLY == ONLY_IN_PYTHON.get(kind, set())
    defaults = mercer._core.complete_parameters(kind, plain(estimator()._parameters()))
    assert defaults == {name: parameter.default for name, parameter in table.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_every_parameter_has_a_flag_with_its_help(kind, program):
    for command in ("train", "tune") if kind in SCORED_KINDS else ("train",):
        text = program.run(command, kind, "--help").stdout
        assert [name for name in table_of(kind) if "--" + name.replace("_", "-") not in text] == []


def test_parameters_that_only_python_has_come_back(tmp_path):
    X, y = rows("SVC", 60)
    model = mercer.NuSVC(cache_size=50, decision_function_shape="ovo", class_weight={0: 2}, probability=False).fit(X, y)
    mercer.save(model, tmp_path / "model")
    assert mercer.load(tmp_path / "model").get_params() == model.get_params()


def test_the_program_breaks_ties_as_the_model_was_asked_to(program):
    random = np.random.default_rng(0)
    X, y, new = random.normal(size=(60, 2)), np.arange(60) % 4, random.normal(size=(2000, 2))
    model = mercer.SVC(gamma=2, C=5, break_ties=True).fit(X, y)
    mercer.save(model, program.folder / "model")
    np.save(program.folder / "new.npy", new)
    expected = model.decision_function(new).argmax(axis=1)
    assert_array_equal(np.array(program.run("predict", "model", "new.npy").stdout.split()[1:], int), expected)
    assert (model.set_params(break_ties=False).predict(new) != expected).any()
