"""`mercer score`, against scikit-learn's metrics."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import mercer

approx = pytest.approx


@pytest.fixture
def loans(program):
    """`income` and `region` decide the targets, and `noise` does not. A fifth of the rows are "bad"."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": random.normal(size=900), "income": random.normal(size=900)})
    frame["region"] = random.choice(["north", "south", "east"], 900)
    risk = 1.5 * (frame.region == "south") - 2 * frame.income + random.normal(size=900) / 2
    targets = {
        "outcome": np.where(risk > 2.3, "bad", "good"),
        "grade": pd.cut(risk, [-99, -1, 2, 99], labels=[*"abc"]),
        "risk": risk,
    }
    for name, target in targets.items():
        frame.assign(y=target)[:500].to_csv(program.folder / f"{name}.csv", index=False)
        frame.assign(y=target)[500:].to_csv(program.folder / f"{name}-test.csv", index=False)

    def read(name):
        table = pd.read_csv(program.folder / f"{name}-test.csv")
        return table.drop(columns="y"), table.y

    return read


@pytest.mark.parametrize(
    "training", ["svc --probability", "grid-classifier --level 2", "mlp-classifier --solver lbfgs --alpha 1"]
)
@pytest.mark.parametrize("positive", [None, "bad"])
def test_the_scores_of_two_classes(program, loans, training, positive):
    kind, *options = training.split()
    program.run("train", kind, "outcome.csv", *options, "-o", "model")
    found = program.json("score", "model", "outcome-test.csv", *(["--positive", positive] if positive else []))
    model, (X, y) = mercer.load(program.folder / "model"), loans("outcome")
    answers, chosen = model.predict(X), positive or "good"
    assert found["positive"] == chosen
    assert found["balanced_accuracy"] == approx(metrics.balanced_accuracy_score(y, answers))
    assert found["f1"] == approx(metrics.f1_score(y, answers, pos_label=chosen))
    assert found["sensitivity"] == approx(metrics.recall_score(y, answers, pos_label=chosen))
    assert found["roc_auc"] == approx(metrics.get_scorer("roc_auc")(model, X, y), abs=1e-4)
    if kind == "grid-classifier":
        assert "log_loss" not in found
    else:
        assert found["log_loss"] == approx(metrics.log_loss(y, model.predict_proba(X)))


def test_the_scores_of_three_classes(program, loans):
    program.run("train", "svc", "grade.csv", "--probability", "-o", "model")
    model, (X, y) = mercer.load(program.folder / "model"), loans("grade")
    answers, probabilities = model.predict(X), model.predict_proba(X)
    found = program.json("score", "model", "grade-test.csv")
    assert found["f1"] == approx(metrics.f1_score(y, answers, average="macro"))
    assert found["roc_auc"] == approx(metrics.roc_auc_score(y, probabilities, multi_class="ovr"))
    assert found["log_loss"] == approx(metrics.log_loss(y, probabilities))
    found = program.json("score", "model", "grade-test.csv", "--positive", "c")
    assert found["f1"] == approx(metrics.f1_score(y == "c", answers == "c"))
    assert found["roc_auc"] == approx(metrics.roc_auc_score(y == "c", probabilities[:, 2]))
    assert "did you mean 'c'" in program.fails("score", "model", "grade-test.csv", "--positive", "C")


def test_a_regressors_errors_are_in_the_files_units(program, loans):
    program.run("train", "svr", "risk.csv", "-o", "model")
    answers = pd.read_csv(io.StringIO(program.run("predict", "model", "risk-test.csv").stdout)).prediction
    assert program.json("score", "model", "risk-test.csv")["mae"] == approx(
        metrics.mean_absolute_error(loans("risk")[1], answers)
    )
    assert "--positive is for" in program.fails("score", "model", "risk-test.csv", "--positive", 1, status=2)
    assert "did you mean 'mae'" in program.fails("score", "model", "risk-test.csv", "--scoring", "mea", status=2)


@pytest.mark.parametrize(
    ("name", "kind", "scoring", "theirs"),
    [
        ("outcome", "svc", "roc_auc", "roc_auc"),
        ("grade", "svc", "accuracy", "accuracy"),
        ("risk", "kernel-ridge", "rmse", "neg_root_mean_squared_error"),
    ],
)
def test_importance_is_by_the_files_own_columns(program, loans, name, kind, scoring, theirs):
    program.run("train", kind, f"{name}.csv", "--normalize", "standard", "-o", "model")
    found = program.json("score", "model", f"{name}-test.csv", "--importance", "--scoring", scoring, "--repeats", 30)[
        "importance"
    ]
    X, y = loans(name)
    expected = permutation_importance(
        mercer.load(program.folder / "model"), X, y, scoring=theirs, n_repeats=30, random_state=0
    )
    assert [row["column"] for row in found] == ["income", "region", "noise"]
    for row in found:
        place = list(X).index(row["column"])
        # The shuffles differ, so the means agree to their standard errors.
        assert row["importance"] == approx(expected.importances_mean[place], abs=expected.importances_std[place] + 1e-9)
        assert row["deviation"] == approx(expected.importances_std[place], rel=0.6)


def test_sparse_rows_have_the_importance_of_the_same_rows_dense(program):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 700)) * (random.random((300, 700)) < 0.01)
    X[:, [3, -1]] = random.normal(size=(300, 2)) * (random.random((300, 2)) < 0.7)
    y = X[:, 3] + X[:, -1] / 3 > 0.2
    dump_svmlight_file(X, y, str(program.folder / "rows"), zero_based=False)
    np.save(program.folder / "rows.npy", np.column_stack([X, y]))
    found = []
    for data in ("rows", "rows.npy"):
        program.run("train", "svc", data, "--gamma", 0.1, "--tol", 1e-8, "-o", "model")
        table = program.json("score", "model", data, "--importance", "--scoring", "roc_auc", "--repeats", 2)[
            "importance"
        ]
        found.append({row["column"]: row["importance"] for row in table})
    assert "nonzeros" in program.json("inspect", "rows")
    assert [*found[0]][:2] == ["4", "700"]
    assert found[0] == approx(found[1], abs=1e-4)


def test_rare_positives_are_tuned_scored_and_explained_from_the_shell(program, data):
    """On the first rows of a9a, cut to a tenth positives."""
    X, y = load_svmlight_file(data / "libsvm" / "a9a.gz")
    kept = np.sort(np.r_[np.flatnonzero(y < 0)[:2700], np.flatnonzero(y > 0)[:300]])
    X, y = X[np.random.default_rng(0).permutation(kept)].toarray(), y[np.random.default_rng(0).permutation(kept)]
    np.save(program.folder / "train.npy", np.column_stack([X, y])[:2000])
    np.save(program.folder / "test.npy", np.column_stack([X, y])[2000:])
    grid = {"C": [0.1, 1], "gamma": [0.01, 0.1]}
    options = ["--C", "0.1,1", "--gamma", "0.01,0.1", "--class-weight", "-1:1,1:9", "--tol", 1e-6, "--shuffle", "no"]
    tuned = program.json("tune", "svc", "train.npy", *options, "--scoring", "roc_auc", "-o", "model")
    search = GridSearchCV(SVC(class_weight={-1: 1, 1: 9}, tol=1e-6), grid, scoring="roc_auc").fit(X[:2000], y[:2000])
    assert [row["roc_auc"] for row in tuned["cv_results"]] == approx(search.cv_results_["mean_test_score"], abs=1e-4)
    assert {"C": tuned["best_C"], "gamma": tuned["best_gamma"]} == search.best_params_
    found = program.json("score", "model", "test.npy", "--importance", "--scoring", "roc_auc", "--repeats", 2)
    for name in ("roc_auc", "f1", "balanced_accuracy"):
        assert found[name] == approx(metrics.get_scorer(name)(search, X[2000:], y[2000:]), abs=1e-4)
    assert found["importance"][0]["column"] == "40"  # Married, with a civilian spouse.
