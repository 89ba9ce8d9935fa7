"""`mercer tune` for every kind, against scikit-learn's GridSearchCV."""

import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from every_model import KINDS, SCORED_KINDS, rows, train_command
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KernelDensity
from sklearn.svm import SVC, NuSVC, OneClassSVM

import mercer

approx = pytest.approx


def saved(program, X, y):
    np.save(program.folder / "rows.npy", np.column_stack([X, y]))
    return ["rows.npy", "--target", X.shape[1] + 1, "--folds", 3, "--shuffle", "no"]


def uneven_classes():
    """Their sizes do not divide into the folds, and they do not first appear in ascending order."""
    random = np.random.default_rng(0)
    y = np.r_[2, 0, 1, random.choice(3, 97, p=[0.5, 0.3, 0.2])]
    return random.normal(size=(100, 3)) + 1.2 * np.eye(3)[y], y


@pytest.mark.parametrize(
    ("arguments", "reference", "grid", "scoring", "name"),
    [
        (
            "svc --kernel rbf,linear --C 0.1,3 --gamma 0.2 --tol 1e-8",
            SVC(gamma=0.2, tol=1e-8),
            {"kernel": ["rbf", "linear"], "C": [0.1, 3]},
            "f1_macro",
            "f1",
        ),
        (
            "svc --class-weight none,balanced --C 1 --gamma 0.2 --tol 1e-8",
            SVC(gamma=0.2, tol=1e-8),
            {"class_weight": [None, "balanced"]},
            "accuracy",
            "accuracy",
        ),
        (
            "nu-svc --nu 0.2,0.4 --gamma 0.1,1 --tol 1e-8",
            NuSVC(tol=1e-8),
            {"nu": [0.2, 0.4], "gamma": [0.1, 1]},
            "balanced_accuracy",
            "balanced_accuracy",
        ),
        (
            "kernel-ridge --alpha 0.1,1,10 --gamma 0.1,1 --normalize-y no",
            KernelRidge(kernel="rbf"),
            {"alpha": [0.1, 1, 10], "gamma": [0.1, 1]},
            "neg_mean_absolute_error",
            "mae",
        ),
        (
            "mlp-classifier --hidden-layer-sizes 3,[4,2] --max-iter 5",
            mercer.MLPClassifier(max_iter=5, random_state=0),
            {"hidden_layer_sizes": [[3], [4, 2]]},
            "neg_log_loss",
            "log_loss",
        ),
        (
            "mlp-classifier --activation relu,tanh --max-iter 5",
            mercer.MLPClassifier(max_iter=5, random_state=0),
            {"activation": ["relu", "tanh"]},
            "roc_auc_ovr",
            "roc_auc",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_scores_and_the_choice_are_those_of_grid_search(program, arguments, reference, grid, scoring, name):
    X, y = uneven_classes()
    kind, *options = arguments.split()
    found = program.json("tune", kind, *saved(program, X, y), *options, "--scoring", name, "--plot", "plot.svg")
    search = GridSearchCV(reference, grid, scoring=scoring, cv=3).fit(X, y)
    expected = np.abs(search.cv_results_["mean_test_score"])
    by_point = {str([np.ravel(row[key]).tolist() for key in grid]): row[name] for row in found["cv_results"]}
    ours = [by_point[str([np.ravel(point[key]).tolist() for key in grid])] for point in search.cv_results_["params"]]
    assert ours == approx(expected, abs=1e-6)
    assert found[f"cv_{name}"] == approx(abs(search.best_score_), abs=1e-6)
    assert f"Mean {name} over 3 folds" in ElementTree.parse(program.folder / "plot.svg").getroot().itertext()


def test_a_density_is_tuned_by_its_held_out_likelihood(program):
    X, y = uneven_classes()
    found = program.json("tune", "kde", *saved(program, X[:99], y[:99]), "--bandwidth", "0.2,0.7,2")
    search = GridSearchCV(KernelDensity(), {"bandwidth": [0.2, 0.7, 2]}, cv=3).fit(X[:99])
    assert [33 * row["mean_log_density"] for row in found["cv_results"]] == approx(
        search.cv_results_["mean_test_score"]
    )
    assert found["best_bandwidth"] == found["bandwidth"] == 0.7


def test_an_outlier_detector_is_tuned_on_marked_rows(program):
    X, _ = uneven_classes()
    y = np.where(np.arange(100) % 10 == 0, -1, 1)
    X[y < 0] *= 3
    found = program.json("tune", "one-class", *saved(program, X, y), "--nu", "0.1,0.5", "--gamma", 0.1, "--tol", 1e-8)
    search = GridSearchCV(
        OneClassSVM(gamma=0.1, tol=1e-8), {"nu": [0.1, 0.5]}, scoring="accuracy", cv=StratifiedKFold(3)
    ).fit(X, y)
    assert [row["accuracy"] for row in found["cv_results"]] == approx(search.cv_results_["mean_test_score"])


def test_mean_shift_is_tuned_to_the_clusters_that_are_there(program):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 2)) + 12 * np.array([[0, 0], [1, 0], [0, 1]])[np.arange(150) % 3]
    assert program.json("tune", "mean-shift", *saved(program, X, X[:, 0]), "--bandwidth", "0.5,4,40")["clusters"] == 3


def test_tune_and_svccv_deal_the_same_folds_and_break_ties_alike(program):
    X, y = uneven_classes()
    X += 20 * np.eye(3)[y]  # Most points get every row right.
    found = program.json("tune", "svc", *saved(program, X, y), "--C", "0.001,1,10", "--gamma", "0.00001,0.01,0.1")
    search = mercer.SVCCV(Cs=[0.001, 1, 10], gammas=[0.00001, 0.01, 0.1], cv=3).fit(X, y)
    table = pd.DataFrame(found["cv_results"])
    assert (table.accuracy == 1).sum() > 2
    assert table.accuracy.tolist() == approx(search.cv_results_["mean_test_score"])
    assert {"C": found["best_C"], "gamma": found["best_gamma"]} == search.best_params_


@pytest.mark.parametrize("kind", SCORED_KINDS)
def test_every_kind_is_cross_validated(program, kind):
    X, y = rows(KINDS[kind], 90)
    np.save(program.folder / "rows.npy", np.column_stack([X, np.where(y > 0, 1, -1) if kind == "one-class" else y]))
    found = program.json("tune", *train_command(kind, "rows.npy")[1:], "--folds", 2, "-o", "model")
    assert np.isfinite(found["cv_" + found["scoring"]])
    assert program.json("inspect", "model")["kind"] == kind


def test_a_point_that_cannot_be_fitted_loses_with_a_warning(program):
    X, y = uneven_classes()
    command = [
        "tune",
        "mlp-regressor",
        *saved(program, X, y),
        "--solver",
        "sgd",
        "--max-iter",
        50,
        "--learning-rate-init",
    ]
    result = program.run(*command, "0.01,1000")
    assert "1 of the 2 points could not be fitted" in result.stderr
    assert "diverged" in result.stderr
    assert program.json(*command, "0.01,1000")["best_learning_rate_init"] == 0.01
    assert "diverged" in program.fails(*command, "1000,2000")


def test_a_score_that_the_model_cannot_give_is_wrong_usage(program):
    data = saved(program, *uneven_classes())
    assert "trained with --probability" in program.fails("tune", "svc", *data, "--scoring", "log_loss", status=2)
    assert "did you mean 'roc_auc'" in program.fails("tune", "svc", "absent", "--scoring", "roc-auc", status=2)
    assert "--C must be positive" in program.fails("tune", "svc", "absent", "--C", "1,0", status=2)


def test_ranks_share_the_fits_of_a_search(program, mpirun):
    X, y = uneven_classes()
    arguments = ["tune", "kernel-ridge", *saved(program, X, y), "--alpha", "0.1,1", "--device", "cpu"]
    done = subprocess.run(
        [*mpirun(2), *program.command(*arguments, "--json")], cwd=program.folder, capture_output=True, check=True
    )
    scores = [
        pd.DataFrame(found["cv_results"]).r2.tolist() for found in (json.loads(done.stdout), program.json(*arguments))
    ]
    assert scores[0] == approx(scores[1])
