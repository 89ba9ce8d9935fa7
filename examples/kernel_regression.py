#!/usr/bin/env python3
"""Fits one surface twice: by kernel ridge, with a term for every row, and by a radial basis network with 30."""

import numpy as np

import mercer
from mercer.kernels import Gaussian

random = np.random.default_rng(0)
X = random.uniform(-3, 3, size=(3000, 2))
y = np.sinc(np.linalg.norm(X, axis=1) / 2) + random.normal(scale=0.02, size=len(X))
train, test = slice(2000), slice(2000, None)

ridge = mercer.KernelRidge(alpha=0.01, kernel=Gaussian(1)).fit(X[train], y[train])
network = mercer.RBFRegressor(n_centers=30, kernel=Gaussian(1), random_state=0).fit(X[train], y[train])

print(f"R² of kernel ridge: {ridge.score(X[test], y[test]):.3f}")
print(f"R² of the network: {network.score(X[test], y[test]):.3f}")
