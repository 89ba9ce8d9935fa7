"""Fits on several MPI ranks of one thread: their speed, memory, traffic and objective against one rank.

    PYTHONPATH=build/release/python .venv/bin/python bench/distributed.py --cases flights,grid --ranks 1,2

It starts each run with mpirun, and exits with 1 if a model differs from that of the first run.
"""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from svm_data import CASES as SVM_CASES

import mercer
from mercer.kernels import Absdiff, Gaussian, Sentropic

Problem = tuple[Any, NDArray[Any], NDArray[Any]]


def _svm(name: str, rows: int | None = None, **parameters: Any) -> Callable[[Path], Problem]:
    def load(data: Path) -> Problem:
        case = SVM_CASES[name]
        X, y, _, _ = case.load(data, "float64")
        return mercer.SVC(C=case.C, gamma=case.gamma, **parameters), X[:rows], y[:rows]

    return load


def _histograms(kernel: Any) -> Callable[[Path], Problem]:
    def load(_: Path) -> Problem:
        random = np.random.default_rng(0)
        y = np.arange(1600) // 800
        shapes = 1 + 0.25 * random.random((2, 150))
        return mercer.SVC(kernel=kernel, C=10), np.array([random.dirichlet(shapes[label]) for label in y]), y

    return load


def _grid(data: Path) -> Problem:
    X, y, _, _ = SVM_CASES["flights"].load(data, "float64")
    return mercer.SparseGridRegressor(level=4, alpha=1e-4), X[:100_000], y[:100_000]


def _ridge(data: Path) -> Problem:
    X, y, _, _ = SVM_CASES["kin40k"].load(data, "float64")
    return mercer.KernelRidge(0.01, kernel=Gaussian(1.5), solver="cg"), X[:20_000], y[:20_000]


CASES = {
    "flights": _svm("flights", 100_000),
    "flights-chunked": _svm("flights", 100_000, solver="chunked"),
    "a9a": _svm("a9a"),
    "a9a-chunked": _svm("a9a", solver="chunked"),
    "letter": _svm("letter"),
    "absdiff": _histograms(Absdiff(0.7)),
    "sentropic": _histograms(Sentropic(1.5)),
    "grid": _grid,
    "ridge": _ridge,
}


@dataclasses.dataclass
class CountingComm:
    """Counts the collective calls of a communicator, and the bytes of their results."""

    comm: Any
    sizes: list[int] = dataclasses.field(default_factory=list)
    seconds: float = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.comm, name)

    def Allgatherv(self, own: Any, out: Any) -> None:
        self._count(len(out[0]), lambda: self.comm.Allgatherv(own, out))

    def Allreduce(self, own: Any, out: Any, operation: Any) -> None:
        self._count(len(out[0]), lambda: self.comm.Allreduce(own, out, operation))

    def _count(self, size: int, call: Callable[[], None]) -> None:
        start = time.perf_counter()
        call()
        self.seconds += time.perf_counter() - start
        self.sizes.append(size)


def _memory(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def run_rank(case: str, data: Path, device: str) -> None:
    """Rank 0 prints what the fit took. Memory is the growth of the resident set, with the model in it."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    model, X, y = CASES[case](data)
    own = np.array_split(np.arange(len(X)), world.size)[world.rank]
    own_X, own_y, comm = X[own], y[own], CountingComm(world)
    world.Barrier()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _memory("VmRSS"), time.perf_counter()
    model.set_params(device=device, n_jobs=1).fit(own_X, own_y, comm=comm)
    seconds, growth = time.perf_counter() - start, _memory("VmHWM") - before

    large = [size for size in comm.sizes if size > 4096]
    result = {
        "seconds": world.allreduce(seconds, MPI.MAX),
        "waiting": world.allreduce(comm.seconds) / world.size,
        "megabytes": world.allreduce(growth, MPI.MAX) / 1e6,
        "calls": len(comm.sizes),
        "large_calls": len(large),
        "median_large_bytes": statistics.median(large or [0]),
        "sent_megabytes": sum(comm.sizes) / 1e6,
    }
    if world.rank == 0:
        value = model.objective_.sum() if hasattr(model, "objective_") else model.score(X[::10], y[::10])
        print(json.dumps(result | {"value": float(value)}))


def launch(case: str, ranks: int, arguments: argparse.Namespace) -> dict[str, float]:
    """The fastest of the repeats."""
    crowded = ["--oversubscribe", "--mca", "mpi_yield_when_idle", "1"] if ranks > len(os.sched_getaffinity(0)) else []
    command = ["mpirun", "--allow-run-as-root", *crowded, "-n", str(ranks), sys.executable, "-m", "mpi4py", __file__]
    command += ["--rank-of", case, "--data", str(arguments.data), "--device", arguments.device]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(arguments.repeats)]
    return dict(min(runs, key=lambda run: run["seconds"]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", default=",".join(CASES), help="of: %(default)s")
    parser.add_argument("--ranks", default="1,2,3,4")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=os.environ.get("MERCER_DATA", "../shared/data"))
    parser.add_argument("--rank-of", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rank_of:
        run_rank(arguments.rank_of, arguments.data, arguments.device)
        return 0

    print("| case | ranks | s | speed-up | s in MPI | MB a rank | calls | over 4 kB | their median | MB in all | off |")
    print("|---" * 11 + "|")
    worst = 0.0
    for case in arguments.cases.split(","):
        first = None
        for ranks in map(int, arguments.ranks.split(",")):
            run = launch(case, ranks, arguments)
            first = first or run
            off = abs(run["value"] / first["value"] - 1)
            worst = max(worst, off)
            print(
                f"| {case} | {ranks} | {run['seconds']:.2f} | {first['seconds'] / run['seconds']:.2f} "
                f"| {run['waiting']:.2f} | {run['megabytes']:.1f} | {run['calls']} | {run['large_calls']} "
                f"| {run['median_large_bytes']:.0f} | {run['sent_megabytes']:.1f} | {off:.1e} |",
                flush=True,
            )
    return int(worst > 1e-4)


if __name__ == "__main__":
    sys.exit(main())
