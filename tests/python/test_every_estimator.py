"""What every estimator owes to scikit-learn's tools, and to its file."""

import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from every_model import ESTIMATORS, answers, make, rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


@every_estimator
def test_its_own_tests_run_scikit_learns_checks(name):
    sources = [path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*.py")]
    checking = [source for source in sources if re.search(r"^from sklearn.utils.estimator_checks ", source, re.M)]
    assert any(re.search(rf"\b{name}\b", source) for source in checking)


@every_estimator
def test_a_parallel_search_over_a_pipeline_equals_fits_by_hand(name):
    def score(model, X, y=None):
        """Some estimators have no score, and this one sees every answer."""
        if isinstance(model, Pipeline) and name == "NearestNeighbors":  # A Pipeline does not pass `kneighbors` on.
            model, X = model[-1], model[0].transform(X)
        return np.mean(np.sin(answers(model, X)))

    X, y = rows(name, 120)
    estimator = make(name, device="cpu")
    grid = {"scale__with_std": [False, True], "model__n_jobs": [1]}
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    search = GridSearchCV(pipeline, grid, scoring=score, cv=KFold(2), n_jobs=2, error_score="raise").fit(X, y)

    def by_hand(with_std, train, test):
        scaler = StandardScaler(with_std=with_std).fit(X[train])
        model = make(name, device="cpu", n_jobs=1).fit(scaler.transform(X[train]), y[train])
        return score(model, scaler.transform(X[test]))

    for fold, (train, test) in enumerate(KFold(2).split(X)):
        expected = [by_hand(with_std, train, test) for with_std in grid["scale__with_std"]]
        assert_allclose(search.cv_results_[f"split{fold}_test_score"], expected, atol=1e-9)
    assert_allclose(search.score(X), by_hand(search.best_params_["scale__with_std"], ..., ...), atol=1e-9)


@pytest.fixture
def saved(name, tmp_path):
    """A fitted model, and its file."""
    model = make(name).fit(*rows(name, 60))
    mercer.save(model, tmp_path / "model")
    return model, tmp_path / "model"


@every_estimator
def test_a_full_disk_leaves_the_old_file_whole(name, saved):
    model, path = saved
    whole = path.read_bytes()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 1, usual[1]))
    try:
        with pytest.raises(OSError, match="model: cannot write: File too large"):
            mercer.save(model, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert list(path.parent.iterdir()) == [path]
    X, _ = rows(name, 10)
    assert_array_equal(answers(mercer.load(path), X), answers(model, X))


@pytest.mark.parametrize("name", ["SVC"])
def test_a_kill_while_saving_leaves_the_old_file_and_no_other(saved):
    _, path = saved
    whole = path.read_bytes()
    script = """if True:
        import mercer, resource, signal
        model = mercer.load("model")
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Kills at the write that passes the limit.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        mercer.save(model, "model")
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=path.parent, timeout=300).returncode == -signal.SIGXFSZ
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: whole}


@every_estimator
def test_a_cut_or_altered_file_is_refused(name, saved, random):
    _, path = saved
    whole = path.read_bytes()
    for place in [*range(9), *random.integers(len(whole), size=150), len(whole) - 1]:
        altered = bytearray(whole)
        altered[place] ^= 1 << random.integers(8)
        for number, damaged in enumerate([whole[:place], altered]):
            copy = path.with_name(f"copy-{number}")
            copy.write_bytes(damaged)
            with pytest.raises(ValueError, match=rf"{copy.name}: .*(damaged|not a Mercer model|version|empty)"):
                mercer.load(copy)
            copy.unlink()
