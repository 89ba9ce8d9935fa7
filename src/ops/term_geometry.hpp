#pragma once

#include <vector>

#include "ops/backend.hpp"
#include "ops/kernel_impl.hpp"
#include "ops/kernel_ops.hpp"

namespace mercer {

/// One term of a kernel as a profile on coordinates: the points, or else their features, divided by `unit`.
struct TermGeometry {
    Profile profile;
    double unit = 1;
    std::vector<Feature> features = {};
};

/// `points` are on the device and finite. They only choose among maps that give the same kernel.
TermGeometry geometry_of(const Backend& backend, const KernelTerm& term, MatrixView points);

/// How many features a term maps points of `dims` columns to; 0 if it takes them as they are.
Index feature_count(const KernelTerm& term, Index dims);

/// An upper bound on a profile between points whose squared norms are at most `squared_norm`.
double largest_value_of(const Profile& profile, double squared_norm);

Matrix mapped(const Backend& backend, const DeviceArray<Feature>& features, MatrixView points);

}  // namespace mercer
