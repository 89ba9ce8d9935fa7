"""`train`, `tune`, `predict` and `score` for the SVMs, against scikit-learn."""

import io
import resource
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import metrics, svm
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV


def predictions(program, *arguments):
    return pd.read_csv(io.StringIO(program.run("predict", *arguments).stdout))


@pytest.fixture
def prices(program):
    """Features a, b and c, a `weight` and a `price` far from unit scale, also saved as prices.csv."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3)), columns=list("abc"))
    frame["weight"] = random.uniform(0.1, 3, 200)
    frame["price"] = 1e5 + 2e4 * (np.sin(frame.a) * frame.b + 0.2 * random.normal(size=200))
    frame.to_csv(program.folder / "prices.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("options", "reference"),
    [("svr --C 3 --epsilon 0.05", svm.SVR(C=3, epsilon=0.05)), ("nu-svr --nu 0.3", svm.NuSVR(nu=0.3))],
)
def test_regression_trains_on_a_standard_target_and_answers_in_the_files_units(
    program, prices, options, reference, device
):
    run = ["--sample-weight", "weight", "--tol", 1e-6, "--device", device, "--test", "prices.csv", "-o", "model"]
    result = program.json("train", *options.split(), "prices.csv", *run)
    X, mean, deviation = prices[list("abc")], prices.price.mean(), prices.price.std(ddof=0)
    reference.set_params(tol=1e-6).fit(X, (prices.price - mean) / deviation, prices.weight)
    expected = mean + deviation * reference.predict(X)

    assert (result["kind"], result["features"]) == (options.split()[0], 3)
    assert_allclose(predictions(program, "model", "prices.csv").prediction, expected, atol=1e-3 * deviation)
    for scores in (result, program.json("score", "model", "prices.csv")):
        assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(prices.price, expected), rel=1e-4)
        assert scores["r2"] == pytest.approx(metrics.r2_score(prices.price, expected), rel=1e-4)

    mercer = pytest.importorskip("mercer")
    mercer.save(mercer.load(program.folder / "model"), program.folder / "again")
    assert_allclose(mercer.load(program.folder / "again").predict(prices), expected, atol=1e-3 * deviation)


@pytest.mark.usefixtures("prices")
def test_an_unscaled_target_collapses_with_a_warning(program):
    assert program.run("train", "svr", "prices.csv").stderr == ""
    assert "collapsed to a constant" in program.run("train", "svr", "prices.csv", "--normalize-y", "no").stderr


@pytest.mark.usefixtures("prices")
def test_the_deviation_is_that_of_held_out_errors(program):
    result = program.json("train", "svr", "prices.csv", "--probability", "--holdout", 0.4, "-o", "model")
    (deviation,) = predictions(program, "model", "prices.csv", "--std")["std"].unique()
    assert deviation == pytest.approx(result["rmse"], rel=0.3)


def test_one_class_takes_every_column(program, prices, device):
    options = ["--ignore", "price", "--nu", 0.1, "--tol", 1e-7, "--device", device, "-o", "model"]
    assert program.json("train", "one-class", "prices.csv", *options)["features"] == 4
    new = prices.iloc[:, :4] * 1.1
    new.assign(note="text").to_csv(program.folder / "new.csv", index=False)
    reference = svm.OneClassSVM(nu=0.1, tol=1e-7).fit(prices.iloc[:, :4])
    found = predictions(program, "model", "new.csv")
    assert_allclose(found.decision, reference.decision_function(new), atol=1e-4)
    assert found.prediction.tolist() == reference.predict(new).tolist()
    assert program.json("score", "model", "new.csv")["outliers"] == (found.prediction == -1).sum()


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three classes", "two classes"])
def test_rates_and_the_confusion_matrix(program, iris, rows, device):
    frame = iris.iloc[rows]
    frame.to_csv(program.folder / "data.csv", index=False)
    program.run("train", "nu-svc", "data.csv", "--columns", "1,2", "--probability", "--device", device, "-o", "model")
    found = predictions(program, "model", "data.csv", "--proba")
    result = program.json("score", "model", "data.csv")
    assert result["confusion_matrix"] == metrics.confusion_matrix(frame.species, found.prediction).tolist()

    tn, fp, fn, tp = metrics.multilabel_confusion_matrix(frame.species, found.prediction).reshape(-1, 4).T
    summarise = (lambda rates: rates[1]) if len(tp) == 2 else np.mean
    assert result["sensitivity"] == pytest.approx(summarise(tp / (tp + fn)))
    assert result["specificity"] == pytest.approx(summarise(tn / (tn + fp)))
    assert "true \\ predicted" in program.run("score", "model", "data.csv").stdout

    assert list(found.columns[1:]) == [f"proba_{name}" for name in result["classes"]]
    model = pytest.importorskip("mercer").load(program.folder / "model")
    assert_allclose(found.iloc[:, 1:], model.predict_proba(frame), atol=1e-9)


def test_tuning_scores_are_those_of_separate_fits(program, iris, prices, device):
    # scikit-learn deals the rows of a class to folds in runs too, and alike if their number divides.
    iris.iloc[np.r_[0:48, 50:98, 100:148]].to_csv(program.folder / "iris.csv", index=False)
    flowers = pd.read_csv(program.folder / "iris.csv")
    standard = (prices.price - prices.price.mean()) / prices.price.std(ddof=0)
    for kind, data, score, reference, X, y in [
        ("svc", "iris.csv", "accuracy", svm.SVC(tol=1e-6), flowers.iloc[:, :4], flowers.species),
        ("svr", "prices.csv", "r2", svm.SVR(tol=1e-6), prices.iloc[:, :4], standard),
    ]:
        grid = ["--C", "10,0.1,1", "--gamma", "0.02,0.3", "--folds", 4, "--shuffle", "no", "--tol", 1e-6]
        result = program.json("tune", kind, data, *grid, "--device", device, "-o", "model", "--plot", "surface.svg")
        search = GridSearchCV(reference, {"C": [0.1, 1, 10], "gamma": [0.02, 0.3]}, cv=4).fit(X, y)
        table = pd.DataFrame(result["cv_results"]).sort_values(["C", "gamma"])
        assert_allclose(table[score], search.cv_results_["mean_test_score"], atol=1e-3)
        assert result[f"cv_{score}"] == table[score].max()
        best = table.set_index(["C", "gamma"]).loc[result["best_C"], result["best_gamma"]]
        assert best[score] == table[score].max()
        stored = program.json("inspect", "model")["parameters"]
        assert (stored["C"], stored["gamma"]) == (result["best_C"], result["best_gamma"])
        assert f"Mean {score} over 4 folds" in ElementTree.parse(program.folder / "surface.svg").getroot().itertext()
    assert result["cv_rmse"] == pytest.approx(prices.price.std() * np.sqrt(1 - result["cv_r2"]), rel=0.1)


def test_wide_sparse_files_stay_sparse(program):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    random = np.random.default_rng(0)
    y = np.arange(10_000) % 2
    columns = np.column_stack([y, random.integers(2, 1_355_191, (10_000, 4))])
    columns[0, 1] = 1_355_190
    X = scipy.sparse.csr_matrix((np.ones(50_000), (np.arange(50_000) // 5, columns.ravel())))
    dump_svmlight_file(X, y, str(program.folder / "wide"), zero_based=False)
    program.write("wider", "0 1:1 2000000000:1\n1 2:1\n")

    run = ["--device", "cpu", "--n-jobs", 2, "--max-memory", "200M"]
    options = ["--gamma", 0.1, "--holdout", 0.1, "-o", "model", *run]
    result = program.json("train", "svc", "wide", *options, preexec_fn=limit_memory)
    assert (result["features"], result["accuracy"]) == (1_355_191, 1)
    assert (program.folder / "model").stat().st_size < 200 * result["support_vectors"]
    assert program.run("predict", "model", "wider", *run, preexec_fn=limit_memory).stdout == "prediction\n0\n1\n"
    assert program.json("inspect", "wide")["nonzeros"] == X.nnz

    mercer = pytest.importorskip("mercer")
    table = mercer.read_table(program.folder / "wide")
    assert (table.X != X).nnz == 0
    assert mercer.load(program.folder / "model").score(table.X[:500], table.y[:500]) == 1


@pytest.mark.usefixtures("iris", "prices")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train svr iris.csv", 1, "regression needs numbers"),
        ("train nu-svc iris.csv --nu 2", 2, "--nu must be above 0 and at most 1, not 2"),
        ("train nu-svc iris.csv --C 2", 2, "no option '--C'"),
        ("train svr prices.csv --sample-weight a", 1, "is not a number of at least 0"),
        ("tune svc iris.csv --folds 1", 2, "--folds"),
        ("tune svc iris.csv --folds 500", 1, "more than its 149 rows"),
        ("tune svc iris.csv --kernel linear --gamma 1,2", 2, "--gamma goes with"),
        ("tune svc iris.csv --plot iris.csv", 2, "--plot would overwrite the input"),
        ("tune svc iris.csv --plot x -o ./x", 2, "the same file"),
        ("predict model iris.csv --proba", 2, "trained with --probability"),
        ("predict model iris.csv --std", 2, "no standard deviations"),
    ],
)
def test_mistakes_are_named(program, arguments, status, message):
    program.run("train", "svc", "iris.csv", "-o", "model")
    assert message in program.fails(*arguments.split(), status=status)
