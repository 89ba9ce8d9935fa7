"""Devices, signals, threads and forks."""

import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from every_model import ESTIMATORS, answers, make, rows
from numpy.testing import assert_allclose, assert_array_equal

import mercer
from mercer import SVC


@pytest.fixture(autouse=True)
def _scripts_can_import_every_model(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), *sys.path]))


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


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("batch_size", "momentum", "expected"), [(200, 0.9, "cuda:0"), (1, 0, "cuda:0"), (1, 0.9, "cpu")]
)
def test_auto_gives_a_long_fit_to_the_gpu_unless_its_steps_are_too_small(
    batch_size, momentum, expected, blobs, monkeypatch
):
    monkeypatch.setenv("MERCER_DEVICE", "auto")
    model = mercer.MLPClassifier(500, solver="sgd", batch_size=batch_size, momentum=momentum, max_iter=10**6)
    assert model.set_params(tol=9, n_iter_no_change=1).fit(*blobs(features=100)).device_ == expected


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
    "SMO": "mercer.SVC(kernel='linear', C=1e6, max_iter=10**15, device=device).fit(1e3 * X[:200], X[200:400, 0] > 0)",
    "kernel_sum": "mercer.kernel_sum(X, X, device=device)",
    "kernel_solve": "mercer.kernel_solve(X[:2_000_000], X[:2_000_000, 0], ridge=1, device=device)",
    "sheather_jones": "mercer.sheather_jones(X[:, 0], exact=True, device=device)",
    "segment_image": "mercer.segment_image(X[:4_000_000, 0].reshape(2000, -1) % 1, spatial=300, device=device)",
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


# The fit of NearestNeighbors only copies its rows. test_nearest.py interrupts its search.
@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "NearestNeighbors"])
def test_a_fit_shows_progress_and_ctrl_c_ends_it(name, device, run_python):
    """Another thread sends the signal once there is progress, so that it meets the solver and not the checks."""
    printed = run_python(
        """
        import contextlib, io, os, signal, sys, threading, time
        from every_model import answers, make, noise, rows
        signal.signal(signal.SIGINT, signal.default_int_handler)
        name, device = sys.argv[1:]
        X, y = rows(name)
        expected = answers(make(name, device=device).fit(X, y), X)
        progress = io.StringIO()

        def interrupt():
            while "%" not in progress.getvalue():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        model = make(name, endless=True, device=device, verbose=True)
        try:
            with contextlib.redirect_stderr(progress):
                model.fit(*noise(name))
        except KeyboardInterrupt:
            print("fitted:", model.__sklearn_is_fitted__())
            model.set_params(**make(name, device=device).get_params(deep=False))
            print("the same:", (answers(model.fit(X, y), X) == expected).all())
        """,
        name,
        device,
    )
    assert printed == "fitted: False\nthe same: True\n"


def test_a_forked_child_can_fit_and_predict_with_every_estimator(device, run_python):
    printed = run_python(
        """
        import numpy, os, signal, sys
        from every_model import ESTIMATORS, answers, make, rows
        for name in ESTIMATORS:
            X, y = rows(name, 600)
            expected = answers(make(name, device="cpu", n_jobs=2).fit(X, y), X)
            model = make(name, device=sys.argv[1], n_jobs=2).fit(X, y)
            remembered = answers(model, X)
            if os.fork() == 0:
                signal.alarm(200)  # A hung child must not outlive the test.
                inherited = answers(model.set_params(device="cpu"), X)
                refitted = answers(make(name, device="cpu", n_jobs=2).fit(X, y), X)
                os._exit(0 if numpy.allclose([inherited, refitted], [remembered, expected], atol=1e-6) else 1)
            print(name, os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        """,
        device,
    )
    assert printed.splitlines() == [f"{name} 0" for name in ESTIMATORS]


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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_threads_get_the_answers_they_would_get_alone(name, device):
    def work(shared, seed, start=lambda: None):
        X, y = rows(name, 600, seed)
        start()
        return answers(shared, X), answers(make(name, device=device).fit(X, y), X)

    seeds = [1, 2]
    first, second = (make(name, device=device).fit(*rows(name, 600)) for _ in range(2))
    both_ready = threading.Barrier(2, timeout=300)
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda seed: work(first, seed, both_ready.wait), seeds))
    assert_array_equal(together, [work(second, seed) for seed in seeds])


@pytest.mark.gpu
def test_a_full_gpu_gives_an_error_or_the_right_model_and_recovers(run_python):
    printed = run_python(
        """
        import ctypes, mercer
        from every_model import ESTIMATORS, answers, make, rows
        from numpy.testing import assert_allclose

        def fit(name):
            X, y = rows(name, 600)
            return answers(make(name, device="cuda:0").fit(X, y), X)

        driver, context, block, blocks = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64(), []
        assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert driver.cuCtxSetCurrent(context) == 0
        for power in range(40, 15, -1):
            while driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1 << power)) == 0:
                blocks.append(block.value)

        when_full = {}
        for name in ESTIMATORS:
            try:
                when_full[name] = fit(name)
            except (MemoryError, RuntimeError) as error:
                print(name, error)

        assert all(driver.cuMemFree_v2(ctypes.c_uint64(block)) == 0 for block in blocks)
        for name in ESTIMATORS:
            recovered = fit(name)
            assert_allclose(when_full.get(name, recovered), recovered, atol=1e-6)
        print(*mercer.SVC(device="cuda:0").fit([[0], [1]], [0, 1]).predict([[0], [1]]))
        """
    )
    *messages, last_line = printed.splitlines()
    assert messages
    assert [message for message in messages if "memory" not in message] == []
    assert last_line == "0 1"


@pytest.mark.parametrize("n_jobs", [1, 3, -1, -1000])
def test_any_number_of_threads_gives_the_same_model(n_jobs, blobs):
    X, y = blobs()
    scores = [SVC(device="cpu", tol=1e-6, n_jobs=jobs).fit(X, y).decision_function(X) for jobs in (None, n_jobs)]
    assert_allclose(*scores, atol=1e-4)
