#!/usr/bin/env python3
"""Smooths noisy readings by Nadaraya and Watson's rule, Σ k y / Σ k: two kernel sums, with no matrix stored."""

import numpy as np

import mercer
from mercer.kernels import Gaussian

random = np.random.default_rng(0)
stations = random.uniform(-4, 4, size=(50_000, 2))
readings = np.sin(stations).prod(axis=1) + random.normal(size=len(stations))
places = random.uniform(-3, 3, size=(2000, 2))

# Each column of weights gives one sum, and they share the kernel's values.
weights = np.column_stack([readings, np.ones(len(stations))])
total, mass = mercer.kernel_sum(places, stations, weights, kernel=Gaussian(0.2)).T

errors = total / mass - np.sin(places).prod(axis=1)
print(f"Summed {len(places) * len(stations):,} pairs, from readings with noise of deviation 1.")
print(f"RMSE after smoothing: {np.sqrt(np.mean(errors**2)):.3f}")
