"""What the Python and command-line tests share: the GPU rule, the data folder and mpirun."""

import os
import shutil
from pathlib import Path

import pytest

REQUIRED_WITH_A_GPU = ("needs a GPU", "needs PyTorch")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With MERCER_REQUIRE_GPU=1, a test that would skip for want of a GPU or of PyTorch fails."""
    report = yield
    is_required = report.skipped and any(reason in str(report.longrepr) for reason in REQUIRED_WITH_A_GPU)
    if is_required and os.environ.get("MERCER_REQUIRE_GPU") == "1":
        report.outcome = "failed"
        report.longrepr = f"MERCER_REQUIRE_GPU=1, but this test would skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def data_file():
    """Finds a public data set in $MERCER_DATA, or in ../shared/data, or skips the test."""
    folder = Path(os.environ.get("MERCER_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"needs {name} in ../shared/data or $MERCER_DATA")
        return folder / name

    return find


@pytest.fixture(scope="session")
def mpirun():
    """The start of a command for so many ranks of one thread, which may outnumber the cores."""
    if not shutil.which("mpirun") or not shutil.which("ompi_info"):
        pytest.skip("needs Open MPI")

    def command(ranks):
        sharing = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
        return ["mpirun", "--allow-run-as-root", "--quiet", *sharing, "-x", "OMP_NUM_THREADS=1", "-n", str(ranks)]

    return command
