"""What the program holds out, and the scores and thresholds that it gets from that."""

import io

import numpy as np
import pandas as pd
import pytest
from every_model import KINDS, rows, train_command
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.base import is_regressor

import mercer


def save(program, name, X, **columns):
    pd.DataFrame(X).add_prefix("x").assign(**columns).to_csv(program.folder / name, index=False)
    return name


def predictions(program, data):
    return pd.read_csv(io.StringIO(program.run("predict", "m", data).stdout))


@pytest.mark.parametrize("kind", [kind for kind, name in KINDS.items() if is_regressor(getattr(mercer, name)())])
def test_every_regressor_follows_a_shifted_target(kind, program):
    X, y = rows(KINDS[kind])
    found = []
    for shift in (0, 1e5):
        program.run(*train_command(kind, save(program, "t.csv", X, y=y + shift)), "-o", "m")
        found.append(predictions(program, "t.csv")["prediction"] - shift)
    assert_allclose(*found, atol=5e-3)


@pytest.mark.parametrize("features", [2, 8, 32])
def test_contamination_is_the_fraction_of_fresh_rows_that_is_flagged(features, program, device):
    X = np.random.default_rng(features).normal(size=(8000, features))
    program.run(
        "train", "kde", save(program, "t.csv", X[:3000]), "--contamination", 0.01, "--device", device, "-o", "m"
    )
    assert 0.003 < predictions(program, save(program, "new.csv", X[3000:]))["outlier"].mean() < 0.025


def test_contamination_on_kin8nm(program, data):
    summary = program.json("train", "kde", data / "tables/kin8nm.csv.gz", "--contamination", 0.01, "--holdout", 0.3)
    assert 0.003 < summary["outliers"] / summary["test_rows"] < 0.025


@pytest.mark.parametrize(("bandwidth", "dtype"), [(2, "float64"), (0.3, "float32"), (0.01, "float64")])
def test_the_threshold_is_a_weighted_quantile_of_leave_one_out_densities(bandwidth, dtype, program, device):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(700, 3)), random.uniform(1, 3, 700)
    options = "--bandwidth", bandwidth, "--dtype", dtype, "--sample-weight", "w", "--device", device
    summary = program.json("train", "kde", save(program, "t.csv", X, w=weights), "--contamination", 0.2, *options)

    others = weights * (1 - np.eye(len(X)))
    exponents = np.where(others > 0, -((X[:, None] - X) ** 2).sum(axis=2) / (2 * bandwidth**2), -np.inf)
    logs = logsumexp(exponents, b=others, axis=1) - np.log(others.sum(axis=1)) - 1.5 * np.log(2 * np.pi * bandwidth**2)
    order = np.argsort(logs)
    expected = logs[order][np.searchsorted(np.cumsum(weights[order]), 0.2 * weights.sum())]
    assert summary["outlier_threshold"] == pytest.approx(expected, rel=1e-5)


def test_a_kernel_that_reaches_no_neighbour_has_no_threshold(program):
    data = save(program, "t.csv", np.random.default_rng(0).normal(size=(300, 12)))
    assert "widen the bandwidth" in program.fails("train", "kde", data, "--kernel", "tophat", "--contamination", 0.01)


@pytest.fixture
def queries(program):
    """Rows of one query lie together and share a random grade, so only a split query can be predicted."""
    random = np.random.default_rng(0)
    places, grades = random.normal(size=(60, 2)), random.integers(2, size=60)
    lines = [f"{grades[q]} qid:{q} 1:{places[q, 0]} 2:{places[q, 1]}" for q in random.permutation(600) % 60]
    return program.write("queries", "\n".join(lines) + "\n")


def test_holdout_and_folds_keep_a_query_whole(queries, program):
    summary = program.json("train", "svc", queries, "--gamma", 1000, "--holdout", 0.33)
    assert summary["test_rows"] == 200
    assert summary["accuracy"] < 0.8
    assert program.json("tune", "svc", queries, "--gamma", 1000)["cv_accuracy"] < 0.8
    assert program.json("tune", "svr", queries, "--gamma", 1000)["cv_r2"] < 0.3
    assert float(program.run("svm-train", "-g", 1000, "-v", 5, queries).stdout.split()[-1].strip("%")) < 80


def test_held_out_queries_score_as_a_test_file_does(program, data):
    assert 0.44 < program.json("train", "rank", data / "libsvm/mq2008.gz", "--holdout", 0.2)["ndcg"] < 0.58


def test_a_score_over_no_known_label_is_an_error_before_the_fit(program):
    X, y = rows("SVC")
    labels = np.array(["yes", "no", "no"])[y]
    program.run("train", "svc", save(program, "t.csv", X, y=labels), "-o", "m")
    other = save(program, "other.csv", X, y=np.char.add(labels, "."))
    for message in (program.fails("score", "m", other), program.fails("train", "svc", "t.csv", "--test", other)):
        assert "it has 'yes.', 'no.', and the model has 'no', 'yes'" in message


@pytest.mark.parametrize("weights", [["--class-weight", "balanced", "--ignore", "w"], ["--sample-weight", "w"]])
def test_weights_count_in_the_score_by_which_tune_chooses(weights, program, device):
    y = (np.arange(1000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(1000, 2)) + 0.8 * y[:, None]
    data = save(program, "t.csv", X, w=1 + 8 * y, y=y)
    summary = program.json("tune", "svc", data, "--gamma", "0.3,3000", "--device", device, *weights)
    assert max(summary["cv_results"], key=lambda point: point["accuracy"])["gamma"] == 3000
    assert summary["cv_sensitivity"] > 0.6
    assert summary["cv_weighted_accuracy"] == pytest.approx((summary["cv_sensitivity"] + summary["cv_specificity"]) / 2)
    assert (
        "one class to every held-out row" in program.run("tune", "svc", data, "--ignore", "w", "--gamma", 0.01).stderr
    )


@pytest.mark.parametrize("command", [["train", "svc"], ["tune", "svc"], ["train", "mlp-classifier"], ["svm-train"]])
def test_a_continuous_target_is_refused(command, program):
    prices = np.random.default_rng(0).integers(10**6, size=4000)
    data = program.write("t", "".join(f"{price} 1:{price}\n" for price in prices))
    assert "the target looks continuous" in program.fails(*command, data)
