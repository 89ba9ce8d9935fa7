import logging
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, neighbors, neural_network, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MODULES = (svm, kernel_ridge, decomposition, gaussian_process, neighbors, cluster, neural_network)
HOMES = {name: module for module in MODULES for name in mercer.__all__ if isinstance(getattr(module, name, None), type)}
ORIGINALS = {name: getattr(module, name) for name, module in HOMES.items()}
NET = {"hidden_layer_sizes": (5,), "max_iter": 10, "random_state": 0}
SETTINGS = {
    **{name: {"tol": 1e-7} for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")},
    "LinearSVC": {"tol": 1e-10},
    "LinearSVR": {"tol": 1e-10, "loss": "squared_epsilon_insensitive", "dual": False},
    "KernelPCA": {"n_components": 2, "kernel": "rbf"},
    "GaussianProcessRegressor": {"alpha": 0.1, "optimizer": None},
    "GaussianProcessClassifier": {"optimizer": None},
    "KernelDensity": {"bandwidth": "scott"},
    "MLPClassifier": NET,
    "MLPRegressor": NET,
}
RANDOM = np.random.default_rng(0)
CLASSES = np.arange(60) % 3
X = 3 * np.eye(5)[CLASSES] + RANDOM.normal(size=(60, 5))
TARGET = np.sin(X[:, 0]) + X[:, 1]


@pytest.fixture(autouse=True)
def patched(caplog):
    caplog.set_level(logging.INFO, "mercer")
    mercer.patch_sklearn()
    yield
    mercer.unpatch_sklearn()


def pair(name, **parameters):
    """The patched estimator, and scikit-learn's own."""
    parameters = SETTINGS.get(name, {}) | parameters
    return [clone(kind(**parameters)) for kind in (getattr(HOMES[name], name), ORIGINALS[name])]


def target_of(model):
    return CLASSES if is_classifier(model) else TARGET


def answers(model, rows=X):
    if hasattr(model, "kneighbors"):
        return model.kneighbors(rows + 0.1)[0]
    methods = ("decision_function", "predict_proba", "score_samples", "predict", "transform")
    return next(getattr(model, method) for method in methods if hasattr(model, method))(rows)


@pytest.mark.parametrize("name", HOMES)
def test_mercer_gives_scikit_learns_model(name, caplog):
    ours, theirs = pair(name)
    assert isinstance(ours, ORIGINALS[name])
    for model in (ours, theirs):
        assert model.fit(X, target_of(model)) is model
    (message,) = caplog.messages
    assert message.startswith(f"{name} ran in Mercer on ")
    assert (repr(ours), ours.get_params()) == (repr(theirs), theirs.get_params())
    assert name in estimator_html_repr(ours)
    for attribute in dir(theirs):
        if attribute.endswith("_") and not attribute.startswith(("_", "prob")):
            assert hasattr(ours, attribute) == hasattr(theirs, attribute), attribute
    copies = [pickle.loads(pickle.dumps(model)) for model in (ours, theirs)]
    assert [type(copy) for copy in copies] == [type(ours), type(theirs)]
    for model in (ours, *copies):
        assert_allclose(answers(model), answers(theirs), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "parameters", "arguments", "reason"),
    [
        ("LinearSVC", {"multi_class": "crammer_singer", "random_state": 0}, {}, "crammer_singer"),
        ("LinearSVR", {}, {"sample_weight": np.r_[-1, np.ones(59)]}, "negative"),
        ("KernelDensity", {"metric": "manhattan"}, {}, "manhattan"),
        ("NearestNeighbors", {"p": 1}, {}, "Euclidean"),
        ("KernelPCA", {"kernel": "poly", "degree": 2.5, "coef0": 9}, {}, "degree"),
        ("KernelRidge", {}, {"X": scipy.sparse.csr_matrix(X)}, "sparse"),
        ("MeanShift", {"bin_seeding": True, "bandwidth": 3}, {}, "bin_seeding"),
        ("MeanShift", {}, {"X": np.eye(5)[CLASSES]}, "bandwidth is 0"),
        ("MLPClassifier", {"early_stopping": True}, {}, "early stopping"),
        ("MLPClassifier", {"random_state": np.random.RandomState(0)}, {}, "RandomState"),
        ("MLPClassifier", {}, {"y": np.zeros(60)}, "one class"),
        ("MLPRegressor", {}, {"y": TARGET + 1000}, "varies this little"),
        ("MLPRegressor", {}, {"y": X[:, :2]}, "several targets"),
    ],
)
def test_what_mercer_lacks_or_does_otherwise_falls_back(name, parameters, arguments, reason, caplog):
    ours, theirs = (model.fit(**{"X": X, "y": target_of(model)} | arguments) for model in pair(name, **parameters))
    (message,) = caplog.messages
    assert message.startswith(f"{name} ran in scikit-learn: ")
    assert reason in message
    assert_array_equal(answers(ours), answers(theirs))


def test_other_errors_are_not_taken_for_a_fallback(caplog):
    with pytest.raises(ValueError, match="NaN"):
        svm.SVC().fit(X * np.nan, CLASSES)
    with pytest.raises(ValueError, match="The 'C' parameter of SVC"):
        svm.SVC(C=-1).fit(X, CLASSES)
    assert not caplog.messages


def test_a_filter_for_scikit_learns_warnings_still_matches():
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        neural_network.MLPClassifier(**NET).fit(X, CLASSES)
        warnings.filterwarnings("ignore", module="sklearn")
        neural_network.MLPClassifier(**NET).fit(X, CLASSES)
    assert len(shown) == 1


def test_one_estimator_moves_between_the_two():
    ours, theirs = pair("LinearSVC", random_state=0)
    for multi_class, rows in [("ovr", X), ("crammer_singer", pd.DataFrame(2 * X, columns=[*"abcde"])), ("ovr", 3 * X)]:
        for model in (ours, theirs):
            model.set_params(multi_class=multi_class).fit(rows, CLASSES)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
        assert hasattr(ours, "feature_names_in_") == hasattr(theirs, "feature_names_in_")
    ours.coef_ = theirs.coef_ = np.eye(3, 5)
    assert_allclose(answers(ours), answers(theirs), atol=1e-3)


def test_seeded_draws_and_attributes_that_mercer_lacks():
    ours, theirs = (model.fit(X, sample_weight=1.0 + CLASSES) for model in pair("KernelDensity", bandwidth="silverman"))
    assert_allclose(ours.sample(5, random_state=0), theirs.sample(5, random_state=0))
    ours, theirs = (model.fit(X, TARGET) for model in pair("GaussianProcessRegressor", normalize_y=True))
    assert_allclose(ours.sample_y(X[:4]), theirs.sample_y(X[:4]), atol=1e-6)
    assert_allclose(ours.L_, theirs.L_, atol=1e-9)
    assert ours.kernel_ == theirs.kernel_


def test_settings_after_the_fit():
    ours, theirs = (model.fit(X, CLASSES).set_params(decision_function_shape="ovo") for model in pair("SVC"))
    assert_allclose(answers(ours), answers(theirs), atol=1e-3)
    assert not hasattr(ours, "predict_proba")
    ours, theirs = (model.set_output(transform="pandas") for model in pair("KernelPCA"))
    pd.testing.assert_frame_equal(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-4)
    pd.testing.assert_frame_equal(ours.transform(X), theirs.transform(X), atol=1e-4)


def test_steps_go_on_where_they_began(caplog):
    ours, theirs = pair("MLPRegressor", shuffle=False)
    for model in (ours, theirs):
        model.partial_fit(X, TARGET).set_params(learning_rate_init=0.5).partial_fit(X, TARGET)
    assert_allclose(answers(ours), answers(theirs), atol=1e-6)
    clone(ours).partial_fit(X, TARGET + 1000).partial_fit(X, TARGET)
    assert ["in Mercer" in message for message in caplog.messages] == [True, True, False, False]


def test_subclasses(caplog):
    class Strict(svm.SVC):
        def __init__(self, strictness=1):
            super().__init__(C=10**strictness, tol=1e-7)
            self.strictness = strictness

        def fit(self, X, y):
            self.rows_ = len(X)
            return super().fit(X, y)

    class Lazy(gaussian_process.GaussianProcessRegressor):
        def _constrained_optimization(self, objective, theta, bounds):
            return theta + 1, 0

    model = clone(Strict(2)).fit(X, CLASSES)
    assert_allclose(answers(model), answers(ORIGINALS["SVC"](C=100, tol=1e-7).fit(X, CLASSES)), atol=1e-3)
    assert (repr(model), model.rows_) == ("Strict(strictness=2)", 60)
    assert Lazy(gaussian_process.kernels.RBF(1)).fit(X, TARGET).kernel_.length_scale == pytest.approx(np.e)
    assert caplog.messages[0].startswith("Strict ran in Mercer")
    assert caplog.messages[1] == "Lazy ran in scikit-learn: Lazy overrides _constrained_optimization"


def test_meta_estimators(tmp_path):
    grid = {"svc__C": [0.01, 1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), svc), grid, cv=2).fit(X, CLASSES) for svc in pair("SVC")
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    mercer.save(ours.best_estimator_, tmp_path / "model")
    assert_array_equal(mercer.load(tmp_path / "model").predict(X), theirs.predict(X))
    ours, theirs = (RFE(svc, n_features_to_select=2).fit(X, CLASSES) for svc in pair("SVC", kernel="linear"))
    assert_array_equal(ours.ranking_, theirs.ranking_)
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            CalibratedClassifierCV(svc.set_fit_request(sample_weight=True), cv=2).fit(
                X, CLASSES, sample_weight=1 + X[:, 4] ** 2
            )
            for svc in pair("SVC")
        )
    assert_allclose(answers(ours), answers(theirs), atol=1e-3)
    ours, theirs = (ORIGINALS["NearestNeighbors"]().fit(search.fit(X)) for search in pair("NearestNeighbors"))
    assert_allclose(answers(ours), answers(theirs))


def test_unpatching_restores_the_classes():
    mercer.patch_sklearn()
    assert all(getattr(module, name) is not ORIGINALS[name] for name, module in HOMES.items())
    mercer.unpatch_sklearn()
    assert all(getattr(module, name) is ORIGINALS[name] for name, module in HOMES.items())


def python(*arguments, folder):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)


SCRIPT = """
import pickle, sys
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators
from sibling import X, y

class Mine(SVC):
    pass

assert __name__ == "__main__" and sys.argv[1:] == ["-v", "--", "x"], sys.argv
assert cross_validate(Mine(), X, y, cv=2, n_jobs=2, return_estimator=True)["estimator"][0].device_
search = GridSearchCV(SVC(), {"C": [1, 2]}, cv=2, n_jobs=2).fit(X, y)
open("search.pickle", "wb").write(pickle.dumps(search))
for _ in range(2):
    LinearSVC(multi_class="crammer_singer").fit(X, y)

all_estimators()  # Imports all of scikit-learn.
for name, module in list(sys.modules.items()):
    for value in vars(module).values() if name.startswith("sklearn.") else []:
        if isinstance(value, type) and value.__module__.startswith("mercer."):
            assert value.__bases__[-1].__module__.startswith(name), f"{name} holds the patched {value}"
sys.exit(3)
"""


def test_a_script_runs_unchanged_with_workers_and_leaves_a_pickle(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "script.py").write_text(SCRIPT)
    (tmp_path / "code" / "sibling.py").write_text("X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1]")
    done = python("-m", "mercer", "code/script.py", "-v", "--", "x", folder=tmp_path)
    assert done.returncode == 3, done.stderr
    assert "mercer: 1 × SVC ran in Mercer on " in done.stderr
    assert "mercer: 2 × LinearSVC ran in scikit-learn: multi_class='crammer_singer'" in done.stderr
    mercer.unpatch_sklearn()
    assert_array_equal(pickle.loads((tmp_path / "search.pickle").read_bytes()).predict([[1], [8]]), [0, 1])


def test_a_module_runs_and_a_missing_script_is_named(tmp_path):
    (tmp_path / "job.py").write_text(
        "import sys, sklearn.svm as s; s.SVR().fit([[0], [1]], [0, 1]); print(sys.argv[1:])"
    )
    done = python("-m", "mercer", "-v", "-m", "job", "-q", folder=tmp_path)
    assert (done.returncode, done.stdout) == (0, "['-q']\n")
    assert done.stderr.startswith("mercer: SVR ran in Mercer on ")
    done = python("-m", "mercer", "train", folder=tmp_path)
    assert done.returncode == 2
    assert "there is no script 'train'" in done.stderr
