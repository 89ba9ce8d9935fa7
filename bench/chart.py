#!/usr/bin/env python3
"""Draws how many times as fast as its fastest peer Mercer is in each case, from the JSON of bench/run.py."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter


def speedups(document: dict[str, Any]) -> list[tuple[str, float]]:
    """For each case in which Mercer and a peer both gave a right answer: a label, and the peer's time over Mercer's."""
    by_case = defaultdict(list)
    for row in document["rows"]:
        if "ratio" in row and row["status"] in ("ok", "inexact") and not row["library"].startswith("mercer"):
            by_case[row["group"], row["case"]].append((row["ratio"], row["library"]))
    return [
        (f"{group}: {case.removeprefix(group + '-')} ({min(peers)[1]})", min(peers)[0])
        for (group, case), peers in by_case.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="files from --json")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the picture, such as docs/speed.svg")
    arguments = parser.parse_args()

    by_device: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for path in arguments.runs:
        document = json.loads(path.read_text())
        by_device[document["devices"][-1]["description"].partition(",")[0]] += speedups(document)

    plt.rcParams |= {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "mercer"}
    count = sum(map(len, by_device.values()))
    figure, axes = plt.subplots(figsize=(7.5, 1 + 0.22 * count), layout="constrained")
    labels: list[str] = []
    for device, cases in by_device.items():
        ratios = [ratio for _, ratio in cases]
        places = range(len(labels), len(labels) + len(cases))
        labels += [label for label, _ in cases]
        bars = axes.barh(places, [ratio - 1 for ratio in ratios], left=1, label=device)
        axes.bar_label(bars, [f"{ratio:.2g}×" if ratio < 100 else f"{ratio:.0f}×" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlabel="Speed over that of the fastest peer, which is named", ylim=(count - 0.3, -0.7))
    axes.set_yticks(range(count), labels)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.margins(x=0.1)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(arguments.output, metadata={"Date": None} if arguments.output.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
