"""`comm=` under mpirun, against scikit-learn, plain float64 code and one process. One launch serves many tests."""

import functools
import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
import sharded_jobs as jobs
import sklearn.kernel_ridge
import sklearn.model_selection
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.gaussian_process.kernels import RBF, Matern

import mercer


@pytest.fixture(scope="module", params=[1, 2, 3, 4, pytest.param("four on the GPU", marks=pytest.mark.gpu)])
def ranks(request, mpirun, tmp_path_factory):
    """What each rank found."""
    if importlib.util.find_spec("mpi4py") is None:
        pytest.skip("needs mpi4py")
    size, device = (request.param, "cpu") if isinstance(request.param, int) else (4, "cuda")
    folder = tmp_path_factory.mktemp("ranks")
    command = [*mpirun(size), sys.executable, "-m", "mpi4py", jobs.__file__, folder, device]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(size)]


@pytest.fixture
def several(ranks):
    if len(ranks) == 1:
        pytest.skip("concerns several ranks")
    return ranks


@functools.cache
def data_of(name):
    return jobs.FITS[name][1]()


@functools.cache
def in_one_process(name):
    estimator = clone(jobs.FITS[name][0]).set_params(device="cpu")
    return (estimator.set_params(solver="exact") if name in jobs.SVMS else estimator).fit(*data_of(name))


def answers(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@functools.cache
def libsvm_answers(name):
    ours, (X, *rest) = jobs.SVMS[name][0], data_of(name)
    theirs = getattr(sklearn.svm, type(ours).__name__)()
    theirs.set_params(**{key: value for key, value in ours.get_params().items() if key in theirs.get_params()})
    if not isinstance(ours.kernel, str):
        X = mercer.kernel_matrix(X, kernel=ours.kernel)
        theirs.set_params(kernel="precomputed")
    return answers(theirs.fit(X, *rest), X[::7])


@pytest.mark.parametrize("name", ["weights", "one-class", "four classes"])
def test_ranks_round_their_rows_alike_where_float64_is_slow(ranks, name):
    model, X = ranks[-1][f"{name} under slow float64"], data_of(name)[0]
    assert model.fit_status_ == 0
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_allclose(answers(model, X[::7]), libsvm_answers(name), atol=0.01 * np.abs(libsvm_answers(name)).max())
    assert np.sum(model.n_iter_) < 1.5 * np.sum(ranks[-1][name].n_iter_)


@pytest.mark.parametrize("name", jobs.SVMS)
def test_every_rank_gets_the_svm_of_one_process(ranks, name):
    model, X = ranks[0][name], data_of(name)[0]
    assert model.fit_status_ == 0
    assert model.shape_fit_ == X.shape
    assert_allclose(model.objective_, in_one_process(name).objective_, rtol=1e-4)
    expected = libsvm_answers(name)
    assert_allclose(answers(model, X[::7]), expected, atol=0.01 * np.abs(expected).max())

    as_dense = scipy.sparse.csr_matrix.toarray if scipy.sparse.issparse(X) else np.asarray
    assert_array_equal(as_dense(model.support_vectors_), as_dense(X[model.support_]))
    if is_classifier(model):
        assert_array_equal(data_of(name)[1][model.support_], np.repeat(model.classes_, model.n_support_))
    for other in ranks[1:]:
        assert_array_equal(as_dense(other[name].dual_coef_), as_dense(model.dual_coef_))
        assert_array_equal(other[name].intercept_, model.intercept_)


@pytest.mark.parametrize("name", jobs.LINEAR)
def test_every_rank_gets_the_linear_svm_of_one_process(ranks, name):
    model, X = ranks[0][name], data_of(name)[0]
    assert model.duality_gap_ <= model.tol
    assert_allclose(answers(model, X), answers(in_one_process(name), X), atol=1e-3)
    for other in ranks[1:]:
        assert_array_equal(other[name].coef_, model.coef_)


@pytest.mark.parametrize("name", ["nystrom", "direct nystrom"])
def test_every_rank_gets_the_nystrom_ridge_of_one_process(ranks, name):
    model, X = ranks[0][name], data_of(name)[0]
    assert model.solver_ == ("cg" if name == "nystrom" else "cholesky")
    assert_array_equal(model.X_fit_, in_one_process(name).X_fit_)
    assert_allclose(model.predict(X), in_one_process(name).predict(X), atol=1e-6)
    for other in ranks[1:]:
        assert_array_equal(other[name].dual_coef_, model.dual_coef_)


def test_a_round_has_one_exchange(several):
    """Each is a notice of 8 bytes a rank and then the data. Only a working set or a product's rows exceed 10 kB."""
    gathers = np.array(several[0]["gathers"])
    large = np.flatnonzero(gathers > 10_000)
    assert len(large) > 10
    assert np.median(np.diff(large)) == 2
    assert np.median(gathers[large]) <= 1024 * (32 + 4 * 8) + 100 * len(several)


def test_probabilities_come_from_the_same_folds(ranks):
    X = data_of("probabilities")[0]
    assert_allclose(
        ranks[-1]["probabilities"].predict_proba(X), in_one_process("probabilities").predict_proba(X), atol=1e-4
    )


@pytest.mark.parametrize(("name", "peer"), [("search", sklearn.svm.SVC), ("scored search", sklearn.svm.SVR)])
def test_a_search_scores_as_grid_search_does(ranks, name, peer):
    found = ranks[-1][name]
    grid = {"C": found.Cs, "gamma": found.gammas}
    expected = sklearn.model_selection.GridSearchCV(peer(tol=1e-6), grid, cv=3, scoring=found.scoring)
    expected.fit(*data_of(name))
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=3e-3)
    assert_allclose(found.objective_, in_one_process(name).objective_, rtol=1e-4)


def test_kernel_ridge_solves_its_system(ranks):
    X, y, weights = data_of("ridge")
    gram = Matern(1.5, nu=1.5)(X)
    expected = sklearn.kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed").fit(gram, y, weights)
    for found in ranks:
        assert found["ridge"].solver_ == "cg"
        assert_allclose(found["ridge"].predict(X), expected.predict(gram), atol=1e-6)


@pytest.mark.parametrize("name", ["gp", "gp under vecchia"])
def test_a_process_meets_its_tolerance(ranks, name):
    X, y = data_of("gp")
    residual = y - (RBF(1.2)(X) + 0.01 * np.eye(len(X))) @ ranks[-1][name].alpha_
    assert np.linalg.norm(residual) <= 1.001e-8 * np.linalg.norm(y)


def test_a_process_learns_what_one_process_does(ranks):
    expected = in_one_process("learnt gp")
    assert ranks[-1]["learnt gp"].noise_ == pytest.approx(expected.noise_, rel=1e-3)
    assert ranks[-1]["gp under unequal budgets"].noise_ == pytest.approx(expected.noise_, rel=1e-3)
    assert ranks[-1]["gp learnt by cg"].noise_ == pytest.approx(expected.noise_, rel=0.1)
    assert ranks[-1]["gp learnt by cg under vecchia"].noise_ == pytest.approx(expected.noise_, rel=0.1)


def test_a_density_holds_all_the_rows(ranks):
    X = data_of("density")[0]
    assert_allclose(ranks[0]["density"].score_samples(X), in_one_process("density").score_samples(X), rtol=1e-10)


@pytest.mark.parametrize("name", ["grid", "grid classes"])
def test_a_sparse_grid_is_that_of_one_process(ranks, name):
    expected = in_one_process(name)
    for found in ranks:
        assert found[name].residual_ <= 1e-10
        assert_array_equal(found[name].levels_, expected.levels_)
        assert_allclose(found[name].coef_, expected.coef_, atol=1e-6)
        assert_allclose(found[name].validation_errors_, expected.validation_errors_, rtol=1e-6)


def test_sums_span_the_sources_of_all_ranks(ranks):
    targets, sources, weights = jobs.sum_operands()
    values = RBF(0.8)(targets, sources)
    slopes = np.einsum("ji,ir,jik->jrk", values, weights, sources - targets[:, None]) / 0.8**2
    for name, expected in [
        ("kernel_sum", values @ weights),
        ("kernel_logsumexp", np.log(values @ weights)),
        ("log_weights", np.log(values @ weights) - 2000),
        ("kernel_sum_gradient", slopes),
    ]:
        assert_allclose(np.concatenate([found[name] for found in ranks]), expected, rtol=1e-10, atol=1e-11)


def test_a_solve_gives_each_rank_its_own_rows(ranks):
    _, points, rhs = jobs.sum_operands()
    solution = np.concatenate([found["solve"] for found in ranks])
    residual = rhs - (RBF(1)(points) + 0.05 * np.eye(len(points))) @ solution
    assert np.all(np.linalg.norm(residual, axis=0) <= 1.001e-7 * np.linalg.norm(rhs, axis=0))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nan", "rank {last}: X contains NaN or infinity, in the row with index 3"),
        ("nan in ridge", "rank {last}: X contains NaN or infinity, in the row with index 3"),
        ("nan in grid", "rank {last}: X contains NaN or infinity, in the row with index 3"),
        ("nan in linear", "rank {last}: X contains NaN or infinity, in the row with index 3"),
        ("nan in sum", "rank {last}: sources contains NaN or infinity, in the row with index 3"),
        ("short y", "rows, but y has"),
        ("columns", "the number of columns of X, which is 4 on rank 0 and 3 on rank {last}"),
        ("parameters", "must agree on C, which is 1 on rank 0 and 2 on rank {last}"),
        ("precomputed", "cannot be sharded"),
        ("mean shift", "MeanShift cannot be sharded"),
        ("ranker", "PairwiseRanker cannot be sharded"),
        ("rbf", "RBFRegressor cannot be sharded"),
    ],
)
def test_bad_input_on_one_rank_is_raised_on_all(several, name, message):
    for found in several:
        assert isinstance(found["failures"][name], ValueError)
        assert message.format(last=len(several) - 1) in str(found["failures"][name])


def test_comm_must_be_a_communicator():
    with pytest.raises(ValueError, match="comm must be None or an mpi4py intracommunicator"):
        mercer.SVC().fit(*jobs.classes(20), comm="world")
