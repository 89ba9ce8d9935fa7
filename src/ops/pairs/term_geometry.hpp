#pragma once

#include <vector>

#include "kernels/kernel_impl.hpp"
#include "ops/device/backend.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {

/// One of a kernel's `Factors` as a profile on coordinates: the points, or else their features, divided by `unit`.
struct TermGeometry {
    Profile profile;
    double unit = 1;
    std::vector<Feature> features = {};
    // What the profile points to.
    std::shared_ptr<const TabulatedProfile> table = {};
    DeviceArray<Piece<float>> single_on_gpu = {};
    DeviceArray<Piece<double>> fine_on_gpu = {};

    /// An upper bound on the profile between coordinates within √`squared_radius` of a point, which for a dot product
    /// is the origin.
    double largest_value(double squared_radius) const;
};

/// `points` are on the device and finite. They only choose among maps that give the same kernel.
TermGeometry geometry_of(const Backend& backend, const KernelTerm& term, MatrixView points);

/// How many features a term maps points of `dims` columns to; 0 if it takes them as they are.
Index feature_count(const KernelTerm& term, Index dims);

/// A block of d features for each kernel of the product, in which its length scale is `unit`, and two blocks for a
/// periodic one: |Δ(cos, sin)|² = 4 sin²(π Δx / period).
std::vector<Feature> centred_features(const KernelTerm& term, const std::vector<double>& means, double unit);

/// `Backend::operations_per_slice` for pairs of points of this type, in the slowest arithmetic that a plan may take.
double operations_per_slice(const Backend& backend, const Kernel& kernel, Index dims, DType dtype);

Matrix mapped(const Backend& backend, const DeviceArray<Feature>& features, MatrixView points);

}  // namespace mercer
