"""A model that the program trained on scaled columns, as Python sees it: raw rows in, and one set of units."""

import io

import numpy as np
import pandas as pd
import pytest
from every_model import KINDS, as_the_program_predicts, predictions_in, rows, train_command
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer


@pytest.fixture
def table(program):
    """Two clusters near (100, 5000) and (140, 9000), and a target of mean 700."""
    random, cluster = np.random.default_rng(0), np.arange(120) % 2
    X = random.normal(size=(120, 2)) * [3, 300] + np.array([[100, 5000], [140, 9000]])[cluster]
    y = 700 + 4 * (X[:, 0] - 120) - 0.03 * (X[:, 1] - 7000) + 10 * np.sin(X[:, 0] / 3) + random.normal(size=120)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "cluster": cluster})
    frame.to_csv(program.folder / "t.csv", index=False)
    return X, y


@pytest.fixture
def load(program, table):
    def train(kind, *options, target="y"):
        columns = "--columns", "a,b", "--target", target, "--normalize", "standard"
        train.summary = program.json("train", kind, "t.csv", *columns, "-o", "m", *options)
        return mercer.load(program.folder / "m")

    return train


def test_centres_are_rows_that_predict_takes(load, table):
    model = load("mean-shift", "--bandwidth", 1)
    assert_allclose(sorted(model.cluster_centers_.tolist()), [[100, 5000], [140, 9000]], rtol=0.03)
    assert model.predict(model.cluster_centers_).tolist() == [0, 1]
    assert_allclose([model.bandwidth_, load.summary["bandwidth"]], [table[0].std(axis=0)] * 2)


def test_a_densitys_bandwidth_gives_its_density(load, table):
    X, model = table[0], load("kde")
    expected = np.log(norm.pdf(X[:5, None], X, model.bandwidth_).prod(axis=2).mean(axis=1))
    assert_allclose(model.score_samples(X[:5]), expected)
    assert_allclose(load.summary["bandwidth"], model.bandwidth_)


@pytest.mark.parametrize(
    ("kind", "target", "method"),
    [("svr", "y", "predict"), ("svc", "cluster", "decision_function"), ("one-class", "y", "decision_function")],
)
def test_a_linear_svms_weights_give_its_answers(kind, target, method, load, table):
    X, model = table[0], load(kind, "--kernel", "linear", target=target)
    assert_allclose(model.support_vectors_, X[model.support_])
    assert_allclose(X @ model.coef_[0] + model.intercept_[0], getattr(model, method)(X), atol=1e-8)


def test_a_rankers_weights_give_its_differences(load, table):
    X, model = table[0], load("rank")
    assert_allclose((X - X[0]) @ model.coef_, model.predict(X) - model.predict(X[:1]), atol=1e-9)
    assert_allclose(load.summary["weights"], model.coef_)


def test_a_gaussian_process_can_be_rebuilt_from_its_attributes(load, table):
    (X, y), model = table, load("gp")
    assert_allclose(model.X_train_, X)
    assert_allclose(model.y_train_, y)
    assert_allclose(np.sqrt(model.noise_), load.summary["noise_deviation"])

    kernel = model.kernel_.factor * RBF(model.kernel_.kernel.scale) + WhiteKernel(model.noise_)
    theirs = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y - y.mean())
    mean, deviation = theirs.predict(X + 1, return_std=True)
    assert_allclose(model.predict(X + 1, return_std=True), (mean + y.mean(), deviation), rtol=1e-5)
    assert_allclose(model.alpha_, theirs.alpha_, atol=1e-5)
    assert_allclose(model.log_marginal_likelihood(kernel.theta), model.log_marginal_likelihood_value_)


def test_other_points_are_in_the_files_units(load, table):
    X, y = table
    ridge = load("kernel-ridge", "--gamma", 0.5)
    assert_allclose(ridge.X_fit_, X)
    assert_allclose(ridge.dual_coef_, y - ridge.predict(X), atol=1e-8)  # alpha w = y - K w

    network = load("rbf", "--kernel", "gaussian(1)", "--n-centers", 5, "--max-iter", 3)
    values = mercer.kernel_matrix(X, network.centers_, kernel=mercer.kernels.Gaussian(X.std(axis=0)))
    assert_allclose(values @ network.weights_ + y.mean(), network.predict(X))

    assert_allclose(load("grid-regressor").coordinates_, mercer.SparseGridRegressor().fit(X, y).coordinates_)


def test_a_nets_layers_give_its_answers_and_can_be_changed(load, table):
    X, model = table[0], load("mlp-regressor", "--hidden-layer-sizes", 5, "--max-iter", 5)
    for _ in range(2):
        hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
        assert_allclose((hidden @ model.coefs_[1] + model.intercepts_[1])[:, 0], model.predict(X))
        model.coefs_[0][0] *= 1.01
        model.intercepts_[1] += 50


def test_a_saved_pipeline_and_a_refit_are_in_raw_units_too(table, tmp_path):
    X, y = table
    mercer.save(make_pipeline(StandardScaler(), mercer.SVR(C=100)).fit(X, y), tmp_path / "m")
    model = mercer.load(tmp_path / "m")
    assert_allclose(model.support_vectors_, X[model.support_])
    assert_allclose(model.fit(X, y).support_vectors_, X[model.support_])


@pytest.mark.parametrize("kind", KINDS)
def test_any_model_takes_arrays_and_frames_of_pandas_and_polars(kind, program, recwarn):
    polars = pytest.importorskip("polars")
    X, y = rows(KINDS[kind], 60)
    frame = pd.DataFrame({"id": [f"row-{i}" for i in range(60)], "a": X[:, 0], "b": X[:, 1], "note": "none"})
    frame = frame.assign(colour=np.array(["red", "blue"])[np.arange(60) % 2], label=y)
    frame.to_csv(program.folder / "t.csv", index=False)
    command = train_command(kind, "t.csv")
    command[command.index("--target") + 1] = "label"
    program.run(*command, "--ignore", "note", "--normalize", "standard", "-o", "m")
    expected = predictions_in(program.run("predict", "m", "t.csv").stdout)

    model = mercer.load(program.folder / "m")
    encoded = mercer.read_table(program.folder / "t.csv", like=model).X
    for given in (encoded, frame, polars.read_csv(program.folder / "t.csv")):
        assert_allclose(as_the_program_predicts(model, given), expected, rtol=1e-9)
    assert not recwarn


def test_polars_nulls_dates_and_categories_are_read_as_the_file_was(program):
    polars = pytest.importorskip("polars")
    lines = [f"2024-03-{1 + i % 28:02},{['ash', 'elm', ''][i % 3]},{i % 7 or ''},{i % 5}" for i in range(60)]
    program.write("t.csv", "\n".join(["day,tree,count,y", *lines]) + "\n")
    program.run("train", "kernel-ridge", "t.csv", "--normalize", "standard", "-o", "m")
    expected = pd.read_csv(io.StringIO(program.run("predict", "m", "t.csv").stdout), float_precision="round_trip")
    frame = polars.read_csv(
        program.folder / "t.csv", try_parse_dates=True, schema_overrides={"tree": polars.Categorical}
    )
    with pytest.warns(UserWarning, match="missing cells"):
        assert_array_equal(mercer.load(program.folder / "m").predict(frame), expected["prediction"])
