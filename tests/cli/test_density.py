"""train kde, train mean-shift and bandwidth."""

import io
from xml.etree import ElementTree

import density_reference as reference
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import haversine_distances

import mercer

NAMES = ["depth <m> & more", "mass", "age"]


@pytest.fixture
def X(tmp_path):
    rows = make_blobs(200, 3, centers=[[0, 0, 0], [8, 3, 0], [0, 9, 2]], random_state=0)[0]
    pd.DataFrame(rows, columns=NAMES).to_csv(tmp_path / "rows.csv", index=False)
    return rows


def predictions(program, *arguments):
    return pd.read_csv(io.StringIO(program.run("predict", "model", "rows.csv", *arguments).stdout))


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(("kernel", "name"), [("gaussian",) * 2, ("linear",) * 2, ("matern(nu=2.5)", "matern52")])
def test_kde_predicts_and_scores_the_log_density(kernel, name, X, program, device):
    summary = program.json("train", "kde", "rows.csv", "--kernel", kernel, "--device", device, "-o", "model")
    expected = reference.log_density(X, X, np.array(summary["bandwidth"]), name)
    assert (summary["bandwidth_rule"], summary["features"], summary["target"]) == ("sheather-jones", 3, None)
    assert_allclose(predictions(program, "--device", device)["prediction"], expected, rtol=1e-9)
    assert program.json("score", "model", "rows.csv")["mean_log_density"] == pytest.approx(expected.mean())
    assert program.json("inspect", "model")["bandwidth"] == summary["bandwidth"]

    loaded = mercer.load(program.folder / "model")
    assert_allclose(loaded.score_samples(X), expected, rtol=1e-9)
    assert_allclose(loaded.fit(X).bandwidth_, summary["bandwidth"], rtol=1e-7)


def test_a_normalised_density_is_in_the_files_units(X, program):
    program.run("train", "kde", "rows.csv", "--normalize", "range", "--bandwidth", 0.1, "-o", "model")
    expected = reference.log_density(X, X, 0.1 * np.ptp(X, axis=0))
    assert_allclose(predictions(program)["prediction"], expected, rtol=1e-9)
    assert_allclose(mercer.load(program.folder / "model").score_samples(X), expected, rtol=1e-9)


def test_kde_takes_weights_and_a_bandwidth_for_each_feature(X, program):
    pd.DataFrame(X, columns=NAMES).assign(age=np.arange(200)).to_csv(program.folder / "rows.csv", index=False)
    program.run("train", "kde", "rows.csv", "--sample-weight", "age", "--bandwidth", "0.5,2", "-o", "model")
    expected = reference.log_density(X[:, :2], X[:, :2], np.array([0.5, 2]), weights=np.arange(200.0))
    assert_allclose(predictions(program)["prediction"], expected, rtol=1e-9)


def test_contamination_flags_the_rarest_rows(X, program):
    program.run("train", "kde", "rows.csv", "--contamination", 0.05, "--normalize", "standard", "-o", "model")
    table = predictions(program)
    assert list(table) == ["prediction", "outlier"]
    assert set(table.index[table["outlier"] == 1]) == set(table["prediction"].nsmallest(10).index)
    assert program.json("score", "model", "rows.csv")["outliers"] == 10


def test_only_a_shared_bandwidth_draws_a_hint_at_scaling(program):
    program.write("uneven.csv", "a,b\n1,5000\n2,1000\n4,9000\n")
    assert "--normalize" in program.run("train", "kde", "uneven.csv", "--bandwidth", 1).stderr
    assert program.run("train", "kde", "uneven.csv").stderr == ""


def test_a_constant_column_is_named_where_it_matters(program):
    program.write("flat.csv", "a,flat\n1,5\n2,5\n4,5\n")
    assert "'flat' is constant" in program.fails("bandwidth", "flat.csv")
    assert program.json("train", "kde", "flat.csv")["bandwidth_rule"] == "scott"


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--bandwidth", "scot", "did you mean 'scott'"),
        ("--bandwidth", "0", "--bandwidth must be positive"),
        ("--kernel", "gaussian(2)", "its bandwidth sets the scale"),
        ("--contamination", "0.9", "at most 0.5"),
    ],
)
def test_kde_refuses_bad_options(option, value, message, X, program):
    assert message in program.fails("train", "kde", "rows.csv", option, value, status=2)


def test_bandwidth_alone_and_jointly(X, program, device):
    alone = [reference.sheather_jones(column) for column in X.T]
    one = program.json("bandwidth", "rows.csv", "--columns", "mass", "--device", device)
    assert one["bandwidth"] == pytest.approx(alone[1], rel=1e-7)
    every = program.json("bandwidth", "rows.csv", "--device", device)
    assert_allclose([column["alone"] for column in every["columns"]], alone, rtol=1e-7)
    assert_allclose(every["bandwidth"], np.multiply(alone, 200 ** (1 / 5 - 1 / 7)), rtol=1e-7)


def test_mean_shift_gives_scikit_learns_clusters(X, program, device):
    summary = program.json("train", "mean-shift", "rows.csv", "--device", device, "-o", "model")
    theirs = sklearn.cluster.MeanShift().fit(X)
    assert_allclose([row["center"] for row in summary["cluster_centers"]], theirs.cluster_centers_, atol=1e-9)
    assert_array_equal(predictions(program)["prediction"], theirs.labels_)
    assert_array_equal(mercer.load(program.folder / "model").predict(X), theirs.labels_)
    scores = program.json("score", "model", "rows.csv")
    assert scores["cluster_sizes"] == np.bincount(theirs.labels_).tolist()
    distances = np.linalg.norm(X - theirs.cluster_centers_[theirs.labels_], axis=1)
    assert scores["mean_distance"] == pytest.approx(distances.mean())


def test_seeds_and_centres_are_in_the_files_units(X, program):
    program.write("seeds.csv", ",".join(NAMES) + "\n7,3,0\n")
    options = "--normalize", "standard", "--bandwidth", 1.5, "--seeds", "seeds.csv"
    result = program.json("train", "mean-shift", "rows.csv", *options)
    assert_allclose([row["center"] for row in result["cluster_centers"]], [[8, 3, 0]], atol=0.5)


def test_seeds_are_spelt_as_the_rows_are(program):
    program.write("rows.csv", "x\ty\n1,250\t0\n1,350\t0\n")
    options = "--decimal", "comma", "--bandwidth", 1, "--seeds", program.write("seeds.csv", "x\ty\n1,500\t0\n")
    result = program.json("train", "mean-shift", "rows.csv", *options)
    assert_allclose([row["center"] for row in result["cluster_centers"]], [[1.3, 0]])


def test_sample_weights_take_the_files_decimal_mark(program):
    program.write("rows.csv", "x\tweight\n0,5\t0,250\n90,5\t0,750\n")
    program.run("train", "kde", "rows.csv", "--sample-weight", "weight", "--bandwidth", 1, "-o", "model")
    assert_allclose(np.exp(predictions(program)["prediction"]), np.array([0.25, 0.75]) / np.sqrt(2 * np.pi))


@pytest.mark.parametrize(("kind", "label"), [("kde", "density"), ("mean-shift", "cluster 1")])
@pytest.mark.parametrize("features", [1, 2, 3])
def test_plots_are_well_formed_and_keep_names_as_text(kind, label, features, X, program):
    program.run("train", kind, "rows.csv", "--columns", ",".join(NAMES[:features]), "--plot", "plot.svg")
    assert {*NAMES[: min(features, 2)], label} <= set(texts(program.folder / "plot.svg"))


def test_the_curve_of_a_density_peaks_at_its_mode(program):
    program.write("line.csv", "x\n0\n10\n10\n")
    program.run("train", "kde", "line.csv", "--bandwidth", 1, "--plot", "plot.svg")
    paths = ElementTree.parse(program.folder / "plot.svg").iter("{http://www.w3.org/2000/svg}path")
    curve = next(path.get("d") for path in paths if path.get("fill") == "none")
    x, y = np.array([point.split() for point in curve[1:].split("L")], float).T
    values = np.interp(x, x[[0, -1]], [-3, 13])
    expected = np.exp(reference.log_density(values[:, None], np.array([[0], [10], [10]]), 1))
    assert_allclose((y.max() - y) / np.ptp(y), expected / expected.max(), atol=2e-3)


def test_kde_on_the_sphere_flags_the_rows_that_the_others_leave_alone(program, device):
    # The last row is at the antipode of the rest.
    X = np.vstack([0.1 * np.random.default_rng(0).normal(size=(19, 2)), [[0, np.pi]]])
    pd.DataFrame(X, columns=["latitude", "longitude"]).to_csv(program.folder / "rows.csv", index=False)
    train = ("train", "kde", "rows.csv", "--metric", "haversine", "--device", device)
    assert program.json(*train, "--plot", "map.svg")["bandwidth_rule"] == "scott"
    assert "normalize" in program.fails(*train, "--normalize", "standard", status=2)

    values = np.exp(-(haversine_distances(X) ** 2) / (2 * 0.5**2)) / (2 * np.pi * 0.5**2)
    left_out = np.sort(np.log((values * (1 - np.eye(20))).sum(axis=1) / 19))
    for contamination, lowest_kept in [(0.01, 0), (0.05, 1)]:
        summary = program.json(*train, "--bandwidth", 0.5, "--contamination", contamination, "-o", "model")
        assert summary["outlier_threshold"] == pytest.approx(left_out[lowest_kept], abs=1e-4)
    found = predictions(program, "--device", device)
    assert_allclose(found["prediction"], np.log(values.mean(axis=1)), rtol=1e-9)
    assert found["outlier"].tolist() == 19 * [0] + [1]
