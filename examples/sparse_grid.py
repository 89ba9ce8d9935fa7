#!/usr/bin/env python3
"""Fits Friedman's function of five features on a sparse grid, which adds points where the data needs them."""

from sklearn.datasets import make_friedman1

import mercer

X, y = make_friedman1(20_000, n_features=5, noise=0.1, random_state=0)
train, test = slice(15_000), slice(15_000, None)

for refinements in (0, 4):
    model = mercer.SparseGridRegressor(level=2, refinements=refinements, refine_points=5).fit(X[train], y[train])
    print(f"R² with {len(model.coef_)} grid points: {model.score(X[test], y[test]):.4f}")
