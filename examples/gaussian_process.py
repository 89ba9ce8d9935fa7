#!/usr/bin/env python3
"""Learns with a Gaussian process which of three features matter, how noisy the target is, and how sure to be."""

import numpy as np

import mercer
from mercer.kernels import Gaussian

random = np.random.default_rng(0)
X = random.uniform(-3, 3, size=(1500, 3))
y = np.sin(2 * X[:, 0]) + np.cos(X[:, 1] / 2) + random.normal(scale=0.1, size=len(X))  # The third plays no part.
train, test = slice(500), slice(500, None)

# The factor and the scale of each feature only say where the search starts.
model = mercer.GaussianProcessRegressor(1.0 * Gaussian([1, 1, 1]), learn_noise=True).fit(X[train], y[train])
mean, deviation = model.predict(X[test], return_std=True)

print("Length scales:", ", ".join(f"{scale:.3g}" for scale in model.kernel_.kernel.scale))
print(f"Deviation of the noise: {np.sqrt(model.noise_):.3f}")
print(f"Share of new rows in the 95% band: {np.mean(np.abs(mean - y[test]) <= 1.96 * deviation):.3f}")
