"""Devices, signals, threads and forks."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mercer
from mercer import SVC


def test_every_listed_device_can_be_used():
    devices = mercer.devices()
    assert devices[0].name == "cpu"
    for device in devices:
        assert device.memory > 0
        assert SVC(device=device.name).fit([[0], [1]], [0, 1]).device_ == device.name


def test_a_missing_gpu_is_an_error_that_leaves_the_cpu_usable(run_python):
    printed = run_python(
        """
        import mercer
        try:
            mercer.SVC(device="cuda").fit([[0], [1]], [0, 1])
        except RuntimeError as error:
            print(error)
        print([device.name for device in mercer.devices()], mercer.SVC().fit([[0], [1]], [0, 1]).device_)
        """,
        CUDA_VISIBLE_DEVICES="",
        MERCER_DEVICE="auto",
    )
    message, last_line = printed.splitlines()
    assert "GPU" in message
    assert last_line == "['cpu'] cpu"


def test_the_environment_replaces_auto(device, monkeypatch):
    monkeypatch.setenv("MERCER_DEVICE", device)
    assert SVC().fit([[0], [1]], [0, 1]).device_.startswith(device)
    monkeypatch.setenv("MERCER_DEVICE", "cuda:999")
    with pytest.raises(RuntimeError, match="cuda:999"):
        SVC().fit([[0], [1]], [0, 1])


@pytest.mark.gpu
def test_a_small_job_never_starts_cuda(run_python):
    printed = run_python(
        """
        import mercer, pathlib, sklearn.datasets
        def driver_is_loaded():
            return "libcuda.so" in pathlib.Path("/proc/self/maps").read_text()
        X, y = sklearn.datasets.load_iris(return_X_y=True)
        mercer.SVC().fit(X, y).predict(X)
        print(driver_is_loaded())
        mercer.SVC(device="cuda").fit(X, y)
        print(driver_is_loaded())
        """,
        MERCER_DEVICE="auto",
    )
    assert printed.split() == ["False", "True"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_model_predicts_the_same_where_there_is_no_gpu(dtype, device, blobs, run_python, tmp_path):
    X, y = blobs(classes=5, rows=3000)
    model = SVC(device=device).fit(X[:1000].astype(dtype), y[:1000])
    np.save(tmp_path / "X.npy", X.astype(dtype))
    mercer.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(model))
    printed = run_python(
        """
        import mercer, numpy, pathlib, pickle, sys
        folder = pathlib.Path(sys.argv[1])
        X = numpy.load(folder / "X.npy")
        assert len(mercer.devices()) == 1
        print(*mercer.load(folder / "model").predict(X))
        print(*pickle.loads((folder / "pickle").read_bytes()).set_params(device="auto").predict(X))
        """,
        tmp_path,
        CUDA_VISIBLE_DEVICES="",
        MERCER_DEVICE="auto",
    )
    expected = " ".join(map(str, model.predict(X.astype(dtype))))
    assert printed.splitlines() == [expected, expected]


ENDLESS_CALLS = {
    "gp": "mercer.GaussianProcessRegressor(alpha=1, device=device).fit(X[:2_000_000], X[:2_000_000, 0])",
    "rank": "mercer.PairwiseRanker(device=device).fit(X[:2_000_000], X[:2_000_000, 0])",
    "fit": "mercer.SVC(kernel='linear', C=1e6, max_iter=10**15, device=device).fit(1e3 * X[:200], X[200:400, 0] > 0)",
    "sum": "mercer.kernel_sum(X, X, device=device)",
}


@pytest.mark.parametrize("call", ENDLESS_CALLS)
def test_ctrl_c_ends_a_call_and_leaves_the_library_usable(call, device, run_python):
    """The signal comes from another Python thread, so the call must also have released the GIL."""
    printed = run_python(
        f"""
        import mercer, numpy, os, signal, sys, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = sys.argv[1]
        X = numpy.random.default_rng(0).normal(size=(20_000_000, 2))
        mercer.kernel_sum(X[:9], X[:9], device=device)
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {ENDLESS_CALLS[call]}
        except KeyboardInterrupt:
            print("interrupted", *mercer.SVC(device=device).fit([[0], [1]], [0, 1]).predict([[0], [1]]))
        """,
        device,
    )
    assert printed == "interrupted 0 1\n"


def test_a_forked_child_can_fit_and_predict(device, run_python):
    printed = run_python(
        """
        import mercer, numpy, os, signal, sys
        X = numpy.random.default_rng(0).normal(size=(2000, 20))
        y = X[:, 0] > 0
        model = mercer.SVC(device=sys.argv[1], n_jobs=2).fit(X, y)
        expected = model.predict(X)
        if os.fork() == 0:
            signal.alarm(200)  # A hung child must not outlive the test.
            inherited = model.set_params(device="cpu").predict(X)
            refitted = mercer.SVC(device="cpu", n_jobs=2).fit(X, y).predict(X)
            os._exit(0 if (inherited == expected).all() and (refitted == expected).all() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        """,
        device,
    )
    assert printed == "0\n"


def test_a_forked_child_can_use_dense_algebra(run_python):
    printed = run_python(
        """
        import mercer, numpy, os, signal
        X = numpy.random.default_rng(0).normal(size=(900, 5))
        def solve():
            return mercer.kernel_solve(X, X, ridge=0.1, solver="cholesky", device="cpu", n_jobs=2)
        expected = solve()
        if os.fork() == 0:
            signal.alarm(200)
            os._exit(0 if (solve() == expected).all() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        """
    )
    assert printed == "0\n"


def test_threads_get_the_answers_they_would_get_alone(device, blobs):
    X, y = blobs(rows=1500)

    def work(shared, C):
        return shared.decision_function(X), SVC(C=C, device=device).fit(X, y).decision_function(X)

    costs = [0.5, 1, 2, 4]
    first, second = (SVC(device=device).fit(X, y) for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(work, [first] * len(costs), costs))
    assert_array_equal(together, [work(second, C) for C in costs])


@pytest.mark.parametrize("n_jobs", [1, 3, -1, -1000])
def test_any_number_of_threads_gives_the_same_model(n_jobs, blobs):
    X, y = blobs()
    scores = [SVC(device="cpu", tol=1e-6, n_jobs=jobs).fit(X, y).decision_function(X) for jobs in (None, n_jobs)]
    assert_allclose(*scores, atol=1e-4)
