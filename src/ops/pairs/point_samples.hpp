#pragma once

#include <span>
#include <vector>

#include "math/guard.hpp"
#include "ops/device/backend.hpp"

// What a plan learns from a few evenly spaced rows. It affects only the speed.

namespace mercer {

/// Where most of the points lie.
struct Bulk {
    std::vector<double> centre;
    double squared_radius = 0;  ///< The mean.
};

/// The same however far a few rows lie. `points` are on the device.
Bulk bulk_of(const Backend& backend, MatrixView points);

/// The fraction of the pairs that `guard` sends to differences, once the points are packed as (x - centre) × stretch.
double fraction_redone(const Backend& backend, const Guard& guard, std::span<const double> centre, double stretch,
                       MatrixView a, MatrixView b);

}  // namespace mercer
