"""train gp, kernel-ridge, rbf and rank."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge

import mercer

DAY = "day <n> & more"


@pytest.fixture
def series(tmp_path):
    """A weekly wave in large units, with noise of deviation 10."""
    random = np.random.default_rng(0)
    day = 5000 + random.uniform(0, 60, 200)
    frame = pd.DataFrame({DAY: day, "sales": 1000 + 100 * np.sin(2 * np.pi * day / 7) + 10 * random.normal(size=200)})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame


def predictions(program, *arguments):
    return pd.read_csv(io.StringIO(program.run("predict", "model", "rows.csv", *arguments).stdout))


def test_gp_speaks_in_the_files_units(series, program, device, tmp_path):
    arguments = ["--kernel", "periodic(period=7.05)", "--holdout", 0.25, "--device", device, "--plot", "band.svg"]
    summary = program.json("train", "gp", "rows.csv", *arguments, "-o", "model")
    assert float(summary["kernel"].partition("period=")[2].rstrip(")")) == pytest.approx(7, abs=0.02)
    assert summary["noise_deviation"] == pytest.approx(10, rel=0.2)
    assert summary["r2"] > 0.97
    assert 0.85 <= summary["coverage_95"] <= 1
    found = predictions(program, "--std", "--device", device)
    assert_allclose(found["prediction"], 1000 + 100 * np.sin(2 * np.pi * series[DAY] / 7), atol=10)
    assert_allclose(found["std"], 10, rtol=0.25)
    assert_allclose(mercer.load(tmp_path / "model").predict(series, return_std=True), found.to_numpy().T, rtol=1e-6)
    texts = {text.text for text in ElementTree.parse(tmp_path / "band.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {DAY, "sales", "95% band"} <= texts


def test_gp_gives_many_deviations_to_a_tolerance(program, device, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((6000, 2)), columns=["east", "north"])
    frame["depth"] = np.sin(6 * frame["east"]) + 0.1 * random.normal(size=len(frame))
    frame.to_csv(tmp_path / "all.csv", index=False)
    frame[:500].to_csv(tmp_path / "rows.csv", index=False)
    fixed = ["--kernel", "gaussian(0.5)", "--optimizer", "none", "--learn-noise", "no", "--noise", 0.02]
    summary = program.json(
        "train", "gp", "all.csv", *fixed, "--solver", "cg", "--holdout", 0.4, "--device", device, "-o", "model"
    )
    assert summary["coverage_95"] == pytest.approx(0.95, abs=0.02)
    found = predictions(program, "--std-tol", 0.01, "--device", device)["std"]
    model = mercer.load(tmp_path / "model").set_params(device=device)
    assert_allclose(found[:8], model.predict(frame[:8], return_std=True)[1], rtol=0.01)


def test_gp_finds_the_feature_that_matters(program, device):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 2)) * [1e3, 1e-3]
    np.savetxt(
        program.folder / "rows.csv", np.column_stack([X, np.sin(X[:, 0] / 500) + 0.05 * random.normal(size=200)])
    )
    summary = program.json("train", "gp", "rows.csv", "--holdout", 0.2, "--device", device)
    scales = np.array(summary["kernel"].partition("[")[2].rstrip("])").split(","), float) / [1e3, 1e-3]
    assert scales[1] > 10 * scales[0]
    assert summary["r2"] > 0.98


def write_wide_table(program, rows, features, classes=False):
    """A ridge function of all the features. The noise leaves an R² of 0.9 at best, and an accuracy of 0.93."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + 500, features))
    y = 5 * np.tanh(X.sum(axis=1) / features**0.5) + random.normal(size=len(X))
    table = np.column_stack([50 + 10 * X, y > 0 if classes else y])
    np.savetxt(program.folder / "rows.csv", table[:rows])
    np.savetxt(program.folder / "test.csv", table[rows:])


@pytest.mark.parametrize(("rows", "features", "r2"), [(100, 30, 0.65), (300, 100, 0.65), (600, 50, 0.75)])
@pytest.mark.parametrize("kernel", ["gaussian", "matern"])
def test_gp_learns_many_features_with_an_honest_band(program, rows, features, r2, kernel):
    write_wide_table(program, rows, features)
    summary = program.json("train", "gp", "rows.csv", "--test", "test.csv", "--kernel", kernel)
    assert summary["r2"] > r2
    assert summary["coverage_95"] > 0.87


@pytest.mark.parametrize("rows", [400, 2500])
def test_gp_finds_a_season_beside_a_trend(program, rows):
    random = np.random.default_rng(0)
    year = random.uniform(1990, 2010, rows)
    y = year / 2 + 2 * np.sin(2 * np.pi * year) + 0.2 * random.normal(size=rows)
    np.savetxt(program.folder / "rows.csv", np.column_stack([year, y]))
    summary = program.json("train", "gp", "rows.csv", "--holdout", 0.1)
    assert summary["noise_deviation"] == pytest.approx(0.2, rel=0.2)
    assert summary["rmse"] < 0.3


def test_gp_classifier_learns_many_features(program):
    write_wide_table(program, 400, 60, classes=True)
    assert program.json("train", "gp-classifier", "rows.csv", "--test", "test.csv")["accuracy"] > 0.83


@pytest.mark.parametrize(
    ("flags", "distinct"),
    [([], 3), (["--ard", "no"], 1), (["--max-rows", 25], 1), (["--max-rows", 25, "--ard", "yes"], 3)],
)
def test_gp_gives_a_text_column_one_scale(program, device, flags, distinct):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a": random.normal(size=700),
            "name": [f"n{k}" for k in random.integers(10 if "--max-rows" in flags else 150, size=700)],
        }
    )
    frame["b"] = random.normal(size=700)
    frame["y"] = np.sin(2 * frame["a"]) + 0.3 * frame["b"] + 0.3 * random.normal(size=700)
    frame[:200].to_csv(program.folder / "rows.csv", index=False)
    frame[200:].to_csv(program.folder / "test.csv", index=False)
    arguments = ["--test", "test.csv", "--normalize", "none", "--device", device, *flags]
    summary = program.json("train", "gp", "rows.csv", *arguments)
    scales = np.array(summary["kernel"].partition("[")[2].rstrip("])").split(",") if "[" in summary["kernel"] else [1])
    assert len(np.unique(np.log(scales.astype(float)).round(6))) == distinct
    if not flags:
        assert summary["r2"] > 0.8
        assert summary["coverage_95"] > 0.87


def test_kernel_ridge_takes_centres_by_number_or_from_a_file(series, program, device):
    train = (
        "train",
        "kernel-ridge",
        "rows.csv",
        "--gamma",
        0.2,
        "--normalize-y",
        "no",
        "--device",
        device,
        "-o",
        "model",
    )
    assert program.json(*train, "--n-centers", 25, "--seed", 3)["centers"] == 25
    expected = mercer.KernelRidge(kernel="rbf", gamma=0.2, n_centers=25, random_state=3).fit(
        series[[DAY]], series["sales"]
    )
    assert_allclose(predictions(program)["prediction"], expected.predict(series[[DAY]]), rtol=1e-6)
    pd.DataFrame({DAY: expected.X_fit_[:, 0]}).to_csv(program.folder / "centres.csv", index=False)
    assert program.json(*train, "--centers", "centres.csv")["centers"] == 25
    assert_allclose(predictions(program)["prediction"], expected.predict(series[[DAY]]), rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "is_scaled"), [("--n-centers 100", True), ("--n-centers 100 --normalize none", False), ("", False)]
)
def test_kernel_ridge_on_centres_scales_the_features(program, flags, is_scaled):
    X = np.random.default_rng(0).normal(size=(500, 2))
    np.save(program.folder / "rows.npy", np.column_stack([X[:, 0], 1e4 * X[:, 1], np.sin(X[:, 0])]))
    summary = program.json("train", "kernel-ridge", "rows.npy", "--target", 3, "--holdout", 0.2, *flags.split())
    assert (summary["r2"] > 0.9) == is_scaled


def test_kernel_ridge_equals_scikit_learns(series, program, device):
    program.run("train", "kernel-ridge", "rows.csv", "--gamma", 0.2, "--alpha", 0.1, "--device", device, "-o", "model")
    X, mean = series[[DAY]] - 5000, series["sales"].mean()
    expected = mean + KernelRidge(0.1, kernel="rbf", gamma=0.2).fit(X, series["sales"] - mean).predict(X)
    assert_allclose(predictions(program)["prediction"], expected, rtol=1e-8)
    assert "no standard deviations" in program.fails("predict", "model", "rows.csv", "--std", status=2)


def test_rbf_fits_and_loads_in_python(series, program, device, tmp_path):
    arguments = ["--n-centers", 30, "--kernel", "gaussian(2)", "--tol", 0.01, "--device", device, "-o", "model"]
    assert program.json("train", "rbf", "rows.csv", *arguments)["centers"] == 30
    assert program.json("score", "model", "rows.csv")["r2"] > 0.97
    assert_allclose(mercer.load(tmp_path / "model").predict(series), predictions(program)["prediction"])


@pytest.mark.usefixtures("series")
def test_rbf_shows_progress_before_its_first_step(program):
    log = program.run("train", "rbf", "rows.csv", "--max-iter", 0, "--verbose").stderr
    assert "starting: 0%" in log
    assert "training: 0%" in log


def test_rank_cuts_grades(series, program, device):
    summary = program.json("train", "rank", "rows.csv", "--grades", 3, "--device", device, "-o", "model")
    assert_allclose(summary["grade_edges"], np.quantile(series["sales"], [1 / 3, 2 / 3]))
    expected = mercer.wmw_score(
        np.searchsorted(summary["grade_edges"], series["sales"]), predictions(program)["prediction"]
    )
    assert program.json("score", "model", "rows.csv")["wmw"] == pytest.approx(expected)


def test_rank_compares_within_queries(program, device):
    """Across the queries a larger feature goes with a lower grade, and within each with a higher one."""
    program.write("train", "".join(f"{g + 3 * q} qid:{q} 1:{g - 10 * q}\n" for q in range(3) for g in range(3)))
    program.write("test", "1 qid:7 1:2 5:1\n0 qid:7 1:1\n")
    summary = program.json("train", "rank", "train", "--test", "test", "--device", device)
    assert (summary["pairs"], summary["wmw"], summary["ndcg"]) == (9, 1, 1)


def test_wrong_options_and_models_are_named(series, program, tmp_path):
    assert "factor" in program.fails("train", "gp", "rows.csv", "--fixed", "perod", status=2)
    assert "positive definite" in program.fails("train", "gp", "rows.csv", "--kernel", "tophat")
    assert "2 scales" in program.fails("train", "gp", "rows.csv", "--kernel", "gaussian([1, 2])")
    mercer.save(mercer.KernelRidge().fit(series[[DAY]], series), tmp_path / "model")
    assert "2 targets" in program.fails("predict", "model", "rows.csv")
