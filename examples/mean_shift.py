#!/usr/bin/env python3
"""Finds clusters without being told how many: among points, and among the pixels of a noisy picture."""

import numpy as np
from sklearn.datasets import make_blobs

import mercer

points, _ = make_blobs(3000, centers=[[0, 0], [6, 0], [3, 5]], random_state=0)
clusters = mercer.MeanShift(bandwidth=2, bin_seeding=True).fit(points)
print("Centres:", clusters.cluster_centers_.round(1).tolist())

picture = np.full((120, 160, 3), [0.4, 0.6, 0.9])  # Sky,
picture[80:] = [0.2, 0.5, 0.2]  # grass,
rows, columns = np.indices(picture.shape[:2])
picture[np.hypot(rows - 35, columns - 120) < 20] = [0.9, 0.8, 0.2]  # and the sun.
picture += np.random.default_rng(0).uniform(-0.03, 0.03, picture.shape)
regions, _ = mercer.segment_image(picture)
print(f"Regions in the picture: {regions.max() + 1}")
