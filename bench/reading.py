"""The reading group: `read_table` on files of a gigabyte and a tenth of one, each in a fresh process."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from memory import in_fresh_process, process_bytes
from report import Column, Report, Row
from settings import Settings
from timing import timed

import mercer

__all__ = ["CASES", "PEERS", "run"]

_BLOCK_ROWS = 5000


def _csv(digits: int) -> str:
    values = np.random.default_rng(0).standard_normal((_BLOCK_ROWS, 21))
    return "".join(",".join(f"{value:.{digits}g}" for value in row) + "\n" for row in values)


def _libsvm(columns: int) -> str:
    random = np.random.default_rng(0)
    rows = (np.sort(random.choice(columns, 40, replace=False)) + 1 for _ in range(_BLOCK_ROWS))
    return "".join("1 " + " ".join(f"{index}:{random.standard_normal():.6g}" for index in row) + "\n" for row in rows)


# A block of rows, which the file repeats, and the peer.
CASES: dict[str, tuple[Callable[[], str], str]] = {
    "read-csv": (partial(_csv, 6), "pandas"),
    "read-csv-17-digits": (partial(_csv, 17), "pandas"),
    "read-libsvm-dense": (partial(_libsvm, 40), "svmlight"),
    "read-libsvm-sparse": (partial(_libsvm, 1_000_000), "svmlight"),
}
PEERS = ["pandas", "svmlight"]


def run(settings: Settings, report: Report) -> None:
    report.start_group("reading", [Column("megabytes", "file MB", ".0f"), Column("peak_ratio", "peak/arrays", ".2f")])
    for name in settings.chosen_cases(CASES):
        make, peer = CASES[name]
        block = make()
        for suffix, size in [("-tenth", 10**8), ("", 10**9)]:
            with tempfile.NamedTemporaryFile("w") as file:
                repeats = size // len(block)
                file.writelines(block for _ in range(repeats))
                file.flush()
                time = partial(_time, Path(file.name), repeats * _BLOCK_ROWS)
                ours = report.add(name + suffix, "mercer", partial(in_fresh_process, partial(time, "mercer", None)))
                for library in settings.chosen_peers([peer], [] if suffix else [peer]):
                    report.add(
                        name + suffix,
                        library,
                        partial(in_fresh_process, partial(time, library, ours.get("total"))),
                        ours,
                    )


def _reader(library: str) -> Callable[[Path], list[Any]]:
    if library == "pandas":
        import pandas as pd

        return lambda path: [column.to_numpy() for _, column in pd.read_csv(path, header=None).items()]
    if library == "svmlight":
        from sklearn.datasets import load_svmlight_file

        return lambda path: list(load_svmlight_file(path))
    return lambda path: [(table := mercer.read_table(path)).X, table.y]


def _time(path: Path, rows: int, library: str, expected_total: float | None) -> Row:
    """An answer is right if it has all the rows, and a peer's if its numbers add up to Mercer's too."""
    read = _reader(library)
    before = process_bytes("VmRSS")
    arrays, seconds = timed(partial(read, path))
    peak = process_bytes("VmHWM") - before
    parts = [part for a in arrays for part in ((a.data, a.indices, a.indptr) if scipy.sparse.issparse(a) else (a,))]
    total = float(sum(array.sum() for array in arrays))
    right = arrays[0].shape[0] == rows and np.isclose(total, expected_total or total, rtol=1e-9)
    return {
        "seconds": seconds,
        "megabytes": path.stat().st_size / 1e6,
        "peak_ratio": peak / sum(part.nbytes for part in parts),
        "total": total,
        "status": "ok" if right else "wrong",
    }
