"""The threads and the memory that a job takes by default."""

import os
import re

import numpy as np
import pytest

import mercer
from mercer import _core

COUNT_THREADS = """
    import numpy, os
    X = numpy.random.default_rng(0).normal(size=(6000, 8))

    def masks_of_new_threads(**options):
        before = set(os.listdir("/proc/self/task"))
        mercer.kernel_sum(X, X, device="cpu", **options)
        return [os.sched_getaffinity(int(thread)) for thread in set(os.listdir("/proc/self/task")) - before]
"""


@pytest.mark.parametrize("parent", ["pass", "masks_of_new_threads(n_jobs=3)"])
def test_a_forked_child_gets_its_threads(parent, run_python):
    script = f"""
    import mercer
    {parent}
    if os.fork() == 0:
        print(len(masks_of_new_threads(n_jobs=3)), flush=True)
        os._exit(0)
    os.wait()
    """
    assert run_python(COUNT_THREADS + script) == "2\n"


@pytest.mark.parametrize("first", ["mercer", "sklearn.cluster"])
@pytest.mark.parametrize("n_jobs", [None, -1])
def test_openmps_binding_leaves_every_core_usable(first, n_jobs, run_python, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    script = f"""
    import {first}, mercer
    print(*map(len, masks_of_new_threads(n_jobs={n_jobs})))
    """
    expected = [str(len(os.sched_getaffinity(0)))] * (_core.usable_cpu_count() - 1)
    assert run_python(COUNT_THREADS + script, OMP_PROC_BIND="true").split() == expected


def test_the_environment_and_threadpoolctl_set_the_default_threads(run_python, monkeypatch):
    script = COUNT_THREADS + "\n    import mercer\n    print(len(masks_of_new_threads()))"
    assert run_python(script, OMP_NUM_THREADS="5") == "4\n"
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    limited = script.replace("import mercer", "import mercer, threadpoolctl; threadpoolctl.threadpool_limits(1)")
    assert run_python(limited) == "0\n"


UNDER_A_LIMIT = """
    import mercer, numpy, re, resource, scipy.sparse
    random = numpy.random.default_rng(0)
    X, y = random.normal(size=(9000, 32)), random.integers(2, size=9000)
    mercer.SVC(device="cpu", n_jobs=2).fit(X[:2000], y[:2000])
    mapped = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
"""


def test_a_cache_that_does_not_fit_shrinks(run_python):
    """The whole kernel matrix has 648 MB."""
    script = """
    expected = mercer.SVC(device="cpu", n_jobs=2).fit(X, y).objective_[0]
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 300_000_000,) * 2)
    print(mercer.SVC(device="cpu", n_jobs=2).fit(X, y).objective_[0] / expected)
    print(mercer.SVC(device="cpu", n_jobs=2, max_memory=2e9).fit(X, y).objective_[0] / expected)
    """
    assert list(map(float, run_python(UNDER_A_LIMIT + script).split())) == pytest.approx([1, 1], abs=1e-5)


def test_sparse_input_is_made_dense_only_within_the_limit(run_python):
    script = """
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 300_000_000,) * 2)
    try:
        mercer.KernelDensity().fit(scipy.sparse.eye(10_000, format="csr"))
    except MemoryError as error:
        print(error)
    """
    allowed = re.search(r"need 800,000,000 bytes where ([\d,]+) are allowed", run_python(UNDER_A_LIMIT + script))
    assert int(allowed[1].replace(",", "")) < 300_000_000


@pytest.mark.parametrize("name", ["GaussianProcessRegressor", "KernelRidge"])
def test_cholesky_that_cannot_fit_is_refused_before_any_work(name, random, device, capsys):
    model = getattr(mercer, name)(solver="cholesky", device=device, verbose=True)
    with pytest.raises(MemoryError, match=r"Cholesky.* 8\.0 TB"):
        model.fit(random.normal(size=(1_000_000, 2)), np.arange(1_000_000) % 7)
    assert capsys.readouterr().err == ""


@pytest.mark.gpu
@pytest.mark.parametrize("environment", [{}, {"MERCER_NO_MEMORY_POOL": "1"}], ids=["pool", "no pool"])
def test_a_crowded_gpu_gives_the_same_models(environment, run_python):
    """The kernel matrix has 3.2 GB. With 1.5 GB free the plan shrinks, and with none "auto" takes the CPU."""
    script = """
        import ctypes, mercer, numpy, warnings
        random = numpy.random.default_rng(0)
        X = random.normal(size=(20_000, 8))
        y = numpy.sin(X[:, 0]) + 0.3 * random.normal(size=len(X))

        def results():
            svm = mercer.SVC(device="cuda").fit(X, y > 0)
            process = mercer.GaussianProcessRegressor(mercer.kernels.Gaussian(3), alpha=0.1, optimizer=None).fit(X, y)
            print(svm.device_, process.device_)
            return svm.decision_function(X[:99]), process.predict(X[:99], return_std=True)[1]

        def leave_free(wanted):
            free, total, block = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_uint64()
            assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
            assert driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(free.value - wanted)) == 0

        expected = results()
        driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == driver.cuCtxSetCurrent(context) == 0
        leave_free(1_500_000_000)
        numpy.testing.assert_allclose(results(), expected, atol=3e-3)

        leave_free(20_000_000)
        with warnings.catch_warnings(record=True) as caught:
            odd = numpy.arange(4000) % 2
            wide = random.random((4000, 100_000), "float32")
            wide[1::2] += 1
            print(mercer.SVC(gamma=1e-5).fit(wide, odd).device_, "using the CPU" in str(caught[0].message))
    """
    printed = run_python(script, MERCER_DEVICE="auto", **environment)
    assert printed.splitlines() == ["cuda:0 cuda:0", "cuda:0 cuda:0", "cpu True"]
