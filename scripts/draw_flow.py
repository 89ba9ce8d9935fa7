#!/usr/bin/env python3
"""Draws the gradient flow of examples/sinkhorn.py for the docs. The package must be importable."""

import runpy
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
STEPS = (0, 1, 3, 12)
COLOURS = ("#d55e00", "#e69f00", "#009e73", "#56b4e9", "#0072b2", "#cc79a7")
SIDE = 220


def dots(points: NDArray[np.float64], attributes: str) -> str:
    places = "".join(f"M{round(SIDE * x)} {round(SIDE * (1 - y))}h0" for x, y in points)
    return f'<path {attributes} d="{places}"/>'


example = runpy.run_path(str(ROOT / "examples" / "sinkhorn.py"))
start, goal = example["disc_and_spiral"](600)
clouds = example["flow"](start, goal)
across, up = (start - start.mean(axis=0)).T
sectors = np.floor(np.arctan2(up, across) / (2 * np.pi) * len(COLOURS)) % len(COLOURS)

lines = [
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {len(STEPS) * SIDE} {SIDE + 20}" stroke-linecap="round"'
    ' font-family="sans-serif" font-size="13" text-anchor="middle">',
    '<rect width="100%" height="100%" fill="#fff"/>',
    "<defs>" + dots(goal, 'id="goal" stroke="#ddd" stroke-width="6"') + "</defs>",
]
for panel, step in enumerate(STEPS):
    lines.append(f'<g transform="translate({panel * SIDE})" stroke-width="3"><use href="#goal"/>')
    lines += [dots(clouds[step][sectors == sector], f'stroke="{colour}"') for sector, colour in enumerate(COLOURS)]
    lines.append(f'<text x="{SIDE // 2}" y="{SIDE + 10}" fill="#333">Step {step}</text></g>')
(ROOT / "docs" / "sinkhorn-flow.svg").write_text("\n".join([*lines, "</svg>\n"]), encoding="utf-8")
