"""Two ways to start a fit in one process: from chunks that were solved apart, and from a checkpoint."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose
from sharded_jobs import classes, curve, wide
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import mercer
from mercer.kernels import Gaussian

SVMS = {
    "SVC": ({"C": 3}, lambda: classes(2400, 3)),
    "NuSVC": ({"nu": 0.6, "tol": 1e-5}, lambda: classes(1500)),
    "SVR": ({}, lambda: curve(1500)),
    "NuSVR": ({"nu": 0.3}, lambda: curve(1000)),
    "OneClassSVM": ({"nu": 0.1}, lambda: classes(1500)),
}


def answers(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(("size", "keep"), [(250, 0.05), (7, 0), (500, 1), (10**6, 0.5)])
@pytest.mark.parametrize("name", SVMS)
def test_chunked_training_ends_in_libsvms_model(name, size, keep, device):
    parameters, data = SVMS[name]
    X, y = data()
    exact = getattr(mercer, name)(**parameters, device=device)
    chunked = clone(exact).set_params(solver="chunked", chunk_size=size, chunk_keep=keep).fit(X, y)
    expected = answers(getattr(sklearn.svm, name)(**parameters).fit(X, y), X[::9])
    assert_allclose(answers(chunked, X[::9]), expected, atol=0.01 * np.abs(expected).max())
    assert_allclose(chunked.objective_, exact.fit(X, y).objective_, rtol=1e-4)


def test_chunks_alone_come_near_the_solution():
    """`max_iter` caps each solve, so what the exact solver cannot reach in so few steps is the chunks' doing."""
    X, y = classes(4000)
    optimum = mercer.SVC().fit(X, y).objective_[0]
    with pytest.warns(ConvergenceWarning):
        exact, chunked = (
            mercer.SVC(max_iter=150, tol=1e-9, solver=solver, chunk_size=500).fit(X, y).objective_[0]
            for solver in ("exact", "chunked")
        )
    assert exact / optimum < 0.25
    assert chunked / optimum > 0.75


def test_chunks_take_sparse_rows_and_refuse_kernel_values():
    X, y = wide()
    chunked = mercer.SVC(solver="chunked", chunk_size=300)
    assert_allclose(chunked.fit(X, y).objective_, mercer.SVC().fit(X, y).objective_, rtol=1e-4)
    with pytest.raises(ValueError, match="not a precomputed kernel"):
        chunked.set_params(kernel="precomputed").fit((X @ X.T).toarray(), y)
    with pytest.raises(ValueError, match="from 0 to 1"):
        mercer.SVC(solver="chunked", chunk_keep=2).fit(X, y)


@pytest.mark.parametrize("name", SVMS)
def test_an_svm_goes_on_from_where_it_stopped(name, tmp_path, device):
    parameters, data = SVMS[name]
    X, y = data()
    model = getattr(mercer, name)(**parameters, device=device)
    whole = clone(model).fit(X, y)
    with pytest.warns(ConvergenceWarning):
        clone(model).set_params(max_iter=int(np.min(whole.n_iter_)) * 2 // 3).fit(X, y, checkpoint=tmp_path / "state")
    resumed = clone(model).fit(X, y, checkpoint=tmp_path / "state")
    assert 0 < np.sum(resumed.n_iter_) < 0.9 * np.sum(whole.n_iter_)
    assert_allclose(resumed.objective_, whole.objective_, rtol=1e-4)
    assert np.sum(model.fit(X, y, checkpoint=tmp_path / "state").n_iter_) == 0


def test_a_checkpoint_of_another_fit_is_refused_and_kept(tmp_path):
    X, y = classes(300)
    path = tmp_path / "state"
    mercer.SVC(gamma=1).fit(X, y, checkpoint=path)
    saved = path.read_bytes()
    moved, relabelled = X.copy(), y.copy()
    moved[17, 2] += 1e-9
    relabelled[0] = 1
    for model, *data in [
        (mercer.SVC(gamma=1, C=2), X, y),
        (mercer.SVC(gamma=2), X, y),
        (mercer.SVC(gamma=1), moved, y),
        (mercer.SVC(gamma=1), X, relabelled),
        (mercer.SVC(gamma=1), X, y, np.linspace(1, 2, len(y))),
        (mercer.NuSVC(gamma=1), X, y),
        (mercer.GaussianProcessRegressor(), X, y),
    ]:
        with pytest.raises(ValueError, match="other data, parameters or ranks"):
            model.fit(*data, checkpoint=path)
        assert path.read_bytes() == saved


def test_a_process_keeps_what_it_learnt_and_solved(tmp_path):
    X, y = curve(300)
    for model in [
        mercer.GaussianProcessRegressor(learn_noise=True, n_restarts_optimizer=1, random_state=0),
        mercer.GaussianProcessRegressor(Gaussian(0.3), alpha=0.01, optimizer=None, solver="cg", tol=1e-8),
    ]:
        model.n_jobs = 1
        checkpoint = (tmp_path / model.solver, 0)
        first = clone(model).fit(X, y, checkpoint=checkpoint)
        assert checkpoint[0].exists()
        assert_allclose(first.alpha_, clone(model).fit(X, y).alpha_, rtol=1e-12)
        assert_allclose(clone(model).fit(X, y, checkpoint=checkpoint).alpha_, first.alpha_, rtol=1e-12)
