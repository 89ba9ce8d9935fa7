#!/usr/bin/env python3
"""Flags the rows that a kernel density finds unlikely."""

import numpy as np
from sklearn.datasets import make_moons

import mercer

usual, _ = make_moons(4000, noise=0.07, random_state=0)
train, held_out, new = np.split(usual, [2000, 3000])
strays = np.array([[-0.5, 0.2], [1.5, 0.3], [-1, -0.5], [2, 1]])  # In the hollows of the moons, and beside them.

density = mercer.KernelDensity(bandwidth="cv").fit(train)
threshold = np.quantile(density.score_samples(held_out), 0.01)

print("Bandwidths:", np.round(density.bandwidth_, 3))
print(f"Share of usual rows flagged: {np.mean(density.score_samples(new) < threshold):.3f}")
print(f"Share of strays flagged: {np.mean(density.score_samples(strays) < threshold):.3f}")
