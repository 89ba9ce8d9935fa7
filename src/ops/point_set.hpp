#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ops/backend.hpp"
#include "ops/kernel_impl.hpp"
#include "ops/kernel_ops.hpp"

namespace mercer {

/// Names an array, and the rows that a piece of it holds, in error messages.
struct Origin {
    std::string_view name;
    Index first_row = 0;
    std::span<const Index> rows = {};  ///< If the piece was gathered: where each of its rows came from.

    Index row(Index i) const { return rows.empty() ? first_row + i : rows[i]; }
    Origin from_row(Index i) const { return {name, first_row + i}; }
};

/// Measures points on the device, and throws `InvalidArgument` if one holds NaN or infinity.
Spread checked_spread(const Backend& backend, MatrixView points, const double* centre, const Origin& origin);

/// Points as one term of a kernel sees them: themselves, or their float64 features.
struct MappedPoints {
    Matrix coordinates;
    Spread spread;  ///< About the centre of the set that mapped them.
};

/// Points on a device under one term of a kernel, with what must be known of them to choose how it is evaluated.
class PointSet {
public:
    /// The type of `points` sets the accuracy that every plan keeps.
    PointSet(const Backend& backend, const KernelTerm& term, const Matrix& points, const Origin& origin);

    const MappedPoints& own() const { return own_; }
    /// Checks and maps other points of the same type on the device, to be paired with this set's.
    MappedPoints map(const Backend& backend, const Matrix& others, const Origin& origin) const;
    /// The map, on the device; null if the coordinates are the points themselves.
    const Feature* features() const { return features_.data(); }

    /// The fastest plan for pairs of this set and `others`. A plan is valid while the set lives, and two with the
    /// same method and type are equal.
    KernelPlan plan(const Backend& backend, const MappedPoints& others) const;
    /// The plan that computes the metric as it is written.
    KernelPlan gradient_plan() const;
    /// The kernel as a function of the metric between the coordinates as they are, with no stretch.
    const Profile& profile() const { return profile_; }

    /// An upper bound on the term within this set, without its factor.
    double largest_value() const;

private:
    Matrix coordinates_of(const Backend& backend, const Matrix& points) const;
    Spread spread_of(const Backend& backend, MatrixView coordinates, const Origin& origin) const;
    double reach(const MappedPoints& others) const;
    KernelPlan dot_product_plan(const KernelOps& ops, const Spread& spread) const;

    DType dtype_;
    double factor_;
    Profile profile_;
    Profile unit_profile_;  ///< For coordinates divided by `unit_`.
    double unit_ = 1;
    double centre_norm_ = 0;
    DeviceArray<Feature> features_;
    DeviceArray<double> centre_;  ///< The mean, for a decaying kernel.
    MappedPoints own_;
};

/// The cost of one value of a kernel, in multiply-adds.
double operations_per_pair(const Kernel& kernel, Index dims, Index columns);

/// The most working memory that one point takes under a kernel, from its upload to its sums.
Index bytes_per_point(const Backend& backend, const Kernel& kernel, DType dtype, Index dims, Index columns);

}  // namespace mercer
