"""Networks over several ranks, against scikit-learn in one process, and their checkpoints."""

import importlib.util
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.neural_network
from numpy.testing import assert_allclose, assert_array_equal
from sharded_jobs import classes, curve, error_of, named, own_rows, weighted
from sklearn.base import clone

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Steps on all the rows do not depend on how those are dealt.
WHOLE_BATCH = {"hidden_layer_sizes": (7,), "batch_size": 600, "max_iter": 15, "random_state": 1}
FITS = {
    "adam": (mercer.MLPClassifier(alpha=0.5, **WHOLE_BATCH), named(*classes(600, 4))),
    "sgd": (mercer.MLPRegressor(solver="sgd", momentum=0, alpha=0, **WHOLE_BATCH), weighted(*curve(600))),
    "lbfgs": (mercer.MLPRegressor(solver="lbfgs", activation="tanh", **WHOLE_BATCH), curve(600)),
    "batches": (
        mercer.ConvNetClassifier(
            batch_size=7, max_iter=8, early_stopping=True, random_state=0, class_weight="balanced"
        ),
        classes(600, 3, 9),
    ),
}


def fit_on_each_rank(folder, device):
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    local_rows = own_rows(600, comm.rank, comm.size)
    found = {
        name: clone(model).set_params(device=device).fit(*(array[local_rows] for array in data), comm=comm)
        for name, (model, data) in FITS.items()
    }
    X, y = (array[local_rows] for array in FITS["adam"][1])
    found["partial"] = clone(FITS["adam"][0])
    for _ in range(15):
        found["partial"].partial_fit(X, y, classes=np.unique(FITS["adam"][1][1]), comm=comm)
    found["per pattern"] = error_of(lambda: mercer.MLPClassifier(batch_size=1).fit(X, y, comm=comm))
    found["nan"] = error_of(lambda: mercer.MLPClassifier().fit(X * (np.nan if comm.rank == 2 else 1), y, comm=comm))
    (folder / f"{comm.rank}.pickle").write_bytes(pickle.dumps(found))


@pytest.fixture(scope="module", params=[3, 4])
def ranks(request, mpirun, device, tmp_path_factory):
    """What each rank found. One has no rows, and some have one class."""
    if importlib.util.find_spec("mpi4py") is None:
        pytest.skip("needs mpi4py")
    folder = tmp_path_factory.mktemp("ranks")
    command = [*mpirun(request.param), sys.executable, "-m", "mpi4py", __file__, folder, device]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(request.param)]


@pytest.mark.parametrize(("name", "result"), [("adam", "adam"), ("sgd", "sgd"), ("adam", "partial")])
def test_the_ranks_take_the_steps_of_scikit_learn(ranks, name, result):
    ours, data = FITS[name]
    theirs = getattr(sklearn.neural_network, type(ours).__name__)()
    theirs.set_params(**{key: ours.get_params()[key] for key in theirs.get_params()}).fit(*data)
    for found in ranks:
        assert_allclose(found[result].coefs_[0], theirs.coefs_[0], rtol=1e-8)
        assert_allclose(found[result].loss_curve_, theirs.loss_curve_, rtol=1e-9)


def test_lbfgs_takes_the_steps_of_one_process(ranks):
    model, data = FITS["lbfgs"]
    assert_allclose(ranks[0]["lbfgs"].loss_curve_, clone(model).fit(*data).loss_curve_, rtol=1e-7)


def test_mini_batches_give_every_rank_one_good_model(ranks):
    model, data = FITS["batches"]
    assert ranks[0]["batches"].score(*data) > clone(model).fit(*data).score(*data) - 0.1
    for found in ranks[1:]:
        assert_array_equal(found["batches"].coefs_[-1], ranks[0]["batches"].coefs_[-1])


def test_failures_reach_every_rank(ranks):
    for found in ranks:
        assert "batch_size 1 cannot be sharded" in str(found["per pattern"])
        assert "rank 2: X contains NaN" in str(found["nan"])


class Interruption:
    """As `augment`, it leaves the rows alone, and fails after so many epochs."""

    def __init__(self, epochs):
        self.left = epochs

    def __call__(self, rows):
        self.left -= 1
        if self.left < 0:
            raise InterruptedError
        return rows


@pytest.mark.parametrize(
    "parameters",
    [
        {"early_stopping": True, "learning_rate": "cosine"},
        {"solver": "sgd", "learning_rate": "adaptive", "n_iter_no_change": 1, "tol": 1},
        {"solver": "sgd", "momentum": 0, "batch_size": 1},
    ],
)
def test_a_resumed_fit_ends_with_the_same_bits(tmp_path, device, parameters):
    X, y = classes(300, 3)
    model = mercer.MLPClassifier(9, batch_size=20, max_iter=8, random_state=0, device=device).set_params(**parameters)
    expected = clone(model).fit(X.astype("f"), y)
    checkpoint = (tmp_path / "state", 0)
    with pytest.raises(InterruptedError):
        model.set_params(augment=Interruption(5)).fit(X.astype("f"), y, checkpoint=checkpoint)
    with pytest.raises(ValueError, match="other data"):
        model.fit(X.astype("f") + 1, y, checkpoint=checkpoint)
    model.set_params(augment=Interruption(3)).fit(X.astype("f"), y, checkpoint=checkpoint)
    assert pickle.dumps(model._model) == pickle.dumps(expected._model)


def test_lbfgs_resumes_from_its_weights(tmp_path, device):
    X, y = curve(300)
    model = mercer.MLPRegressor(solver="lbfgs", activation="tanh", max_iter=10, random_state=0, device=device)
    first = clone(model).fit(X, y, checkpoint=(tmp_path / "state", 0))
    saved = (tmp_path / "state").stat()
    model.fit(X, y, checkpoint=(tmp_path / "state", 0))
    assert (tmp_path / "state").stat().st_mtime_ns == saved.st_mtime_ns  # It took no step.
    assert model.loss_curve_ == first.loss_curve_
    assert_array_equal(model.coefs_[0], first.coefs_[0])


if __name__ == "__main__":
    fit_on_each_rank(Path(sys.argv[1]), sys.argv[2])
