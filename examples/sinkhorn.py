#!/usr/bin/env python3
"""Moves one cloud of points onto another, down the gradient of their Sinkhorn divergence.

Sinkhorn's algorithm solves optimal transport for the cost |x - y|²/2, with blur² times the entropy as a penalty. Each
of its steps is a log-sum, so it neither stores a matrix nor underflows, however small the blur.
"""

import numpy as np

import mercer
from mercer.kernels import Gaussian


def softmin(x, y, g, blur, device):
    """f(x) = -blur² log mean_y exp((g(y) - |x - y|²/2) / blur²)."""
    log_weights = g / blur**2 - float(np.log(len(y)))
    return -(blur**2) * mercer.kernel_logsumexp(x, y, log_weights=log_weights, kernel=Gaussian(blur), device=device)


def sinkhorn(x, y, blurs, device="auto"):
    """The dual potentials at x and at y, after one step for each blur. Blurs that start wide converge soonest."""
    f, g = np.zeros_like(x[:, 0]), np.zeros_like(y[:, 0])
    for blur in blurs:
        f, g = (f + softmin(x, y, g, blur, device)) / 2, (g + softmin(y, x, f, blur, device)) / 2
    return f, g


def destinations(x, y, blurs):
    """The mean of the places to which the plan sends each x: a ratio of sums, with y made positive for their logs."""
    _, g = sinkhorn(x, y, blurs)
    corner = y.min(axis=0) - 1
    log_weights = g[:, None] / blurs[-1] ** 2 + np.log(np.column_stack([np.ones(len(y)), y - corner]))
    logs = mercer.kernel_logsumexp(x, y, log_weights=log_weights, kernel=Gaussian(blurs[-1]))
    return corner + np.exp(logs[:, 1:] - logs[:, :1])


def flow(x, y, steps=12, rate=0.4, blur=0.01):
    """The cloud at each step. The divergence is OT(x, y) - OT(x, x)/2 - OT(y, y)/2, which is least at x = y."""
    blurs = np.geomspace(1, blur, 60).tolist()
    clouds = [x]
    for _ in range(steps):
        x = x + rate * (destinations(x, y, blurs) - destinations(x, x, blurs))
        clouds.append(x)
    return clouds


def disc_and_spiral(count):
    random = np.random.default_rng(0)
    radii, angles = 0.14 * np.sqrt(random.uniform(size=count)), random.uniform(0, 2 * np.pi, count)
    disc = 0.18 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    turns = np.sqrt(random.uniform(0.02, 1, count))
    spiral = 0.58 + 0.38 * turns[:, None] * np.column_stack([np.cos(11 * turns), np.sin(11 * turns)])
    return disc, spiral + random.normal(scale=0.01, size=(count, 2))


if __name__ == "__main__":
    start, goal = disc_and_spiral(600)
    for step, cloud in list(enumerate(flow(start, goal)))[::3]:
        gaps = np.linalg.norm(cloud[:, None] - goal, axis=2).min(axis=0)
        print(f"Step {step:2}: the mean distance from a point of the spiral to the cloud is {gaps.mean():.4f}")
