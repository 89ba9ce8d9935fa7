"""What an installation by pip adds: the ``mercer`` command, and the way to the libraries of other packages.

It stands beside the package `mercer`, so that the command need not wait for scikit-learn to load.
"""

import os
import signal
import sys
from pathlib import Path

# Within site-packages: SciPy's OpenBLAS, CUDA 13's libraries, and CUDA 12's.
LIBRARY_FOLDERS = ["scipy.libs", "nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cusolver/lib"]


def point_to_libraries() -> None:
    """Appends the folders that exist to MERCER_LIBRARY_PATH, where the C++ library looks first."""
    given = os.environ.get("MERCER_LIBRARY_PATH", "").split(os.pathsep)
    # The working folder is on sys.path as "", and is no place to load code from.
    roots = [root for root in map(Path, sys.path) if root.is_absolute() and os.access(root, os.X_OK)]
    found = [str(root / name) for root in roots for name in LIBRARY_FOLDERS if os.access(root / name, os.X_OK)]
    os.environ["MERCER_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, given + found)))


def run_program() -> None:
    """Replaces this process with the program."""
    programs = [path for folder in __path__ if (path := Path(folder, "bin", "mercer")).exists()]
    if not programs:
        sys.exit("mercer: error: the program was not built; install the headers of libpng and libjpeg, and reinstall")
    point_to_libraries()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(programs[0], sys.argv)
