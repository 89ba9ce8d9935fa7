"""What an installation by pip adds: the ``mercer`` command, and the way to the libraries of other packages.

It stands beside the package `mercer`, so that the command need not wait for scikit-learn to load.
"""

import os
import signal
import sys
from pathlib import Path

OPENBLAS_FOLDER = "scipy.libs"
CUDA_FOLDERS = ["nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cusolver/lib"]  # CUDA 13's, then CUDA 12's.


def append_folders(variable: str, names: list[str]) -> None:
    """Appends to a search path the folders of those names that are installed."""
    given = os.environ.get(variable, "").split(os.pathsep)
    # The working folder is on sys.path as "", and is no place to load code from.
    roots = [root for root in map(Path, sys.path) if root.is_absolute()]
    found = [str(root / name) for root in roots for name in names if os.access(root / name, os.X_OK)]
    os.environ[variable] = os.pathsep.join(dict.fromkeys(filter(None, given + found)))


def point_to_libraries() -> None:
    append_folders("MERCER_LIBRARY_PATH", [OPENBLAS_FOLDER, *CUDA_FOLDERS])


def run_program() -> None:
    """Replaces this process with the program."""
    programs = [path for folder in __path__ if (path := Path(folder, "bin", "mercer")).exists()]
    if not programs:
        sys.exit("mercer: error: the program was not built; install the headers of libpng and libjpeg, and reinstall")
    point_to_libraries()
    # The OpenBLAS of an older SciPy does not say where its Fortran runtime is. No name in that folder is the system's.
    append_folders("LD_LIBRARY_PATH", [OPENBLAS_FOLDER])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(programs[0], sys.argv)
