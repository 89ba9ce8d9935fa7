#!/usr/bin/env python3
"""Times Mercer and each installed peer on the same input in the same run, and checks that their answers agree."""

import argparse
import os
import sys
from pathlib import Path

import density
import gp
import linear
import nearest
import neighbours
import nets
import reading
import sparse_grid
import spectral
import sums
import svm
import svm_bulk
import svm_prediction
import transport
from report import Report
from settings import Settings

import mercer

GROUPS = {
    "svm": svm,
    "svm-bulk": svm_bulk,
    "svm-predict": svm_prediction,
    "linear": linear,
    "sums": sums,
    "nearest": nearest,
    "transport": transport,
    "density": density,
    "gp": gp,
    "spectral": spectral,
    "grid": sparse_grid,
    "net": nets,
    "reading": reading,
    "neighbours": neighbours,
}


def names(text: str) -> list[str]:
    return [name for name in text.split(",") if name]


def completions(start: str, known: list[str]) -> list[str]:
    """A whole name stands for itself alone, so that f32-d3 does not bring f32-d32."""
    longer = [name for name in known if name.startswith(start)]
    return longer if longer and start not in known else [start]


def parse_arguments() -> argparse.Namespace:
    cases = [name for group in GROUPS.values() for name in group.CASES]
    peers = [name for group in GROUPS.values() for name in group.PEERS]
    beside_repository = Path(__file__).resolve().parents[2] / "shared" / "data"

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{' or '.join(GROUPS)} (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda where there is a GPU")
    parser.add_argument(
        "--cases", type=names, help=f"names or their starts, comma-separated, from {', '.join(cases)} (default: all)"
    )
    parser.add_argument(
        "--peers",
        type=names,
        help=f"comma-separated, from {', '.join(peers)}, or none (default: those that can win)",
    )
    parser.add_argument("--repeats", type=int, default=5, help="warm calls to take the median of (default: 5)")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("MERCER_DATA", beside_repository),
        help="the folder of data sets (default: $MERCER_DATA, or ../shared/data)",
    )
    parser.add_argument("--json", type=Path, help="keep the JSON in this file, row by row, instead of printing it")
    arguments = parser.parse_args()

    if arguments.cases:
        arguments.cases = [name for start in arguments.cases for name in completions(start, cases)]
    for kind, given, known in [
        ("group", arguments.groups, list(GROUPS)),
        ("case", arguments.cases, cases),
        ("peer", arguments.peers, [*peers, "none"]),
    ]:
        if unknown := [name for name in given or [] if name not in known]:
            parser.error(f"there is no {kind} {unknown[0]!r}: choose from {', '.join(known)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    devices = mercer.devices()
    device = arguments.device or ("cuda" if len(devices) > 1 else "cpu")
    if device == "cuda" and len(devices) == 1:
        sys.exit("--device cuda needs a GPU, and `mercer devices` lists none")
    settings = Settings(device, arguments.cases, arguments.peers, arguments.repeats, arguments.data)
    report = Report(devices, arguments.json)
    for name in arguments.groups or GROUPS:
        GROUPS[name].run(settings, report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
