"""`mercer train grid-regressor` and `grid-classifier`."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mercer


def test_a_regressor_takes_every_option_as_python_does(program, device):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((300, 3)), columns=["a", "b", "weight"])
    frame["y"] = 50 + np.sin(6 * frame.a) * frame.b
    frame.to_csv(program.folder / "wave.csv", index=False)
    options = {"level": 2, "basis": "boundary", "alpha": 1e-6, "penalty": "level", "refinements": 2}
    options |= {"refine_points": 4, "coarsen_threshold": 0.01, "tol": 1e-11, "max_iter": 5000}
    flags = [word for name, value in options.items() for word in ("--" + name.replace("_", "-"), value)]
    summary = program.json(
        "train", "grid-regressor", "wave.csv", "-o", "m", "--sample-weight", "weight", "--device", device, *flags
    )

    expected = mercer.SparseGridRegressor(**options).fit(frame[["a", "b"]], frame.y, frame.weight)
    assert summary["grid_points"] == len(expected.coef_)
    assert summary["converged"]
    assert summary["device"].startswith(device)
    answers = pd.read_csv(io.StringIO(program.run("predict", "m", "wave.csv").stdout)).prediction
    assert_allclose(answers, expected.predict(frame[["a", "b"]]), rtol=1e-6)
    loaded = mercer.load(program.folder / "m")
    assert loaded.get_params() == expected.get_params()
    assert_allclose(loaded.predict(frame[["a", "b"]]), answers)


def test_a_classifier_answers_in_the_files_labels(program, iris, device):
    flags = ["--early-stopping", "--validation-fraction", 0.3, "--refinements", 20, "--n-iter-no-change", 1]
    summary = program.json(
        "train", "grid-classifier", "iris.csv", "-o", "m", "--alpha", 1e-3, "--device", device, *flags
    )
    assert summary["classes"] == ["setosa", "versicolor", "virginica"]
    assert np.argmin(summary["validation_errors"]) == len(summary["validation_errors"]) - 2
    assert program.json("score", "m", "iris.csv")["accuracy"] > 0.95
    assert program.json("inspect", "m")["grid_points"] == summary["grid_points"]
    answers = program.run("predict", "m", "iris.csv").stdout.split()[1:]
    assert answers == mercer.load(program.folder / "m").predict(iris.drop(columns="species")).tolist()


def test_a_solve_that_is_cut_short_warns(program, iris):
    assert "--max-iter" in program.run("train", "grid-classifier", "iris.csv", "--max-iter", 2).stderr


@pytest.mark.parametrize("option", [("--level", 25), ("--basis", "cubic"), ("--validation-fraction", 1)])
def test_a_bad_option_is_wrong_usage(program, iris, option):
    assert option[0] in program.fails("train", "grid-classifier", "iris.csv", *option, status=2)


def test_hats_on_a_text_column_warn_of_a_model_of_zero(program, iris):
    assert "is constant" in program.run("train", "grid-regressor", "iris.csv", "--target", 1, "--basis", "hat").stderr


def test_a_grid_too_large_is_refused(program, iris):
    assert "points" in program.fails("train", "grid-classifier", "iris.csv", "--level", 24)
