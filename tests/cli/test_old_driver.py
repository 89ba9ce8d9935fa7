"""The real CUDA runtime meets a mock of a driver that is too old for it."""

import os
import subprocess
import sys

import numpy as np
import pytest

DRIVER = """
int cuDriverGetVersion(int* version) { *version = 11040; return 0; }
int cuInit(unsigned flags) { return 0; }
"""
WARNING = "using the CPU, since the NVIDIA driver supports CUDA 11.4"


@pytest.fixture
def old_driver(program, monkeypatch):
    """Also leaves points.npy, whose sum repays a GPU where the CPU has one thread."""
    if "no GPU code" in (program.json("devices")["why_no_gpu"] or ""):
        pytest.skip("needs a build with GPU code")
    compile_driver = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", program.folder / "libcuda.so.1"]
    subprocess.run(compile_driver, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(program.folder), prepend=os.pathsep)
    monkeypatch.setenv("MERCER_DEVICE", "auto")
    np.save(program.folder / "points.npy", np.zeros((25_000, 2), np.float32))


@pytest.mark.usefixtures("old_driver")
def test_the_program_warns_and_uses_the_cpu(program):
    result = program.run("sum", "points.npy", "--n-jobs", 1)
    assert result.stdout.split() == ["sum", *["25000"] * 25_000]
    assert result.stderr.startswith(f"mercer: warning: {WARNING}")
    assert result.stderr.count("\n") == 1
    assert "update the driver" in program.fails("sum", "points.npy", "--device", "cuda")


@pytest.mark.usefixtures("old_driver")
def test_python_warns_and_uses_the_cpu(program):
    script = """if True:
        import mercer, numpy, sys, warnings
        X = numpy.load(sys.argv[1])
        print(mercer.kernel_sum(X, X, n_jobs=1)[0])
        warnings.simplefilter("error")
        mercer.kernel_sum(X[:9], X[:9], n_jobs=1)
        try:
            mercer.kernel_sum(X, X, n_jobs=1)
        except RuntimeWarning:
            print("raised")
    """
    done = subprocess.run([sys.executable, "-c", script, program.folder / "points.npy"], capture_output=True, text=True)
    assert done.stdout == "25000.0\nraised\n", done.stderr
    assert f"RuntimeWarning: {WARNING}" in done.stderr
