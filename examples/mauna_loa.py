#!/usr/bin/env python3
"""Forecasts the last five years of Mauna Loa's monthly CO₂ from all the years before, with a Gaussian process.

usage: mauna_loa.py co2_mm_mlo.csv    (from https://gml.noaa.gov/ccgg/trends/data.html)
"""

import sys

import numpy as np

import mercer
from mercer.kernels import Gaussian, Matern, Periodic

MONTHS_AHEAD = 60

if len(sys.argv) != 2:
    sys.exit(__doc__)
table = mercer.read_table(sys.argv[1], target="average", columns=["decimal date"])
years, ppm = table.X, table.y

# Each scale is in years, and each factor a share of the series' variance. They only say where the search starts.
trend = 1.0 * Gaussian(50)
season = 0.01 * (Gaussian(100) * Periodic(period=1, fixed=("period",)))
weather = 0.001 * Matern(1)
model = mercer.GaussianProcessRegressor(trend + season + weather, normalize_y=True, learn_noise=True)
model.fit(years[:-MONTHS_AHEAD], ppm[:-MONTHS_AHEAD])

mean, deviation = model.predict(years[-MONTHS_AHEAD:], return_std=True)
errors = mean - ppm[-MONTHS_AHEAD:]
print("year     forecast        measured")
for month in range(11, MONTHS_AHEAD, 12):
    row = month - MONTHS_AHEAD
    print(f"{years[row, 0]:.2f}  {mean[month]:.2f} ± {1.96 * deviation[month]:.2f}   {ppm[row]:.2f}")
print(f"The 95% band holds {np.mean(np.abs(errors) <= 1.96 * deviation):.0%} of the months.")
print(f"RMSE in ppm: {np.sqrt(np.mean(errors**2)):.2f}")
