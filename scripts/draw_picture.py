#!/usr/bin/env python3
"""Has the program draw the README's picture, from a noisy wave with a gap: scripts/draw_picture.py PROGRAM"""

import subprocess
import sys
from pathlib import Path

import numpy as np

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "gaussian-process.svg"

random = np.random.default_rng(3)
times = np.concatenate([random.uniform(0, 4.2, 70), random.uniform(6.3, 10, 60)])
signal = np.sin(1.6 * times) + times / 4 + random.normal(0, 0.18, len(times))
table = "time,signal\n" + "".join(f"{x:.3f},{y:.3f}\n" for x, y in zip(times, signal, strict=True))
subprocess.run([sys.argv[1], "train", "gp", "-", "--plot", PICTURE], input=table, text=True, check=True)
