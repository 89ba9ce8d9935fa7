#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/kernel_impl.hpp"
#include "ops/device/backend.hpp"
#include "ops/pairs/kernel_ops.hpp"
#include "ops/pairs/term_geometry.hpp"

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

/// Points as one factor of a kernel sees them: themselves, or their float64 features.
struct MappedPoints {
    Matrix coordinates;
    Spread spread;  ///< About the centre of the set that mapped them.
};

/// Whether a distance's points are measured from their centre, which every plan needs, or from the origin.
enum class Centring : std::uint8_t { on_the_points, none };

/// Points on a device under one of a kernel's `Factors`, with what must be known of them to choose how it is evaluated.
class PointSet {
public:
    /// The type of `points` sets the accuracy that every plan keeps. It is shared among the factors of a product.
    PointSet(const Backend& backend, const KernelTerm& term, const Matrix& points, const Origin& origin,
             Index factors = 1, Centring centring = Centring::on_the_points);

    const MappedPoints& mapped_points() const { return mapped_points_; }
    /// Checks and maps other points of the same type on the device, to be paired with this set's.
    MappedPoints map(const Backend& backend, const Matrix& others, const Origin& origin) const;
    /// The map, on the device; null if the coordinates are the points themselves.
    const Feature* features() const { return features_.data(); }

    // A plan is valid while the set lives.

    /// The fastest plan for all pairs of this set and `others`.
    KernelPlan plan(const Backend& backend, const MappedPoints& others) const;
    /// The fastest whose speed does not depend on which pairs are near.
    KernelPlan unguarded_plan(const Backend& backend, const MappedPoints& others) const;
    /// The plan that computes the metric as it is written, and keeps the digits of every difference.
    KernelPlan gradient_plan() const;
    /// The kernel as a function of the metric between the coordinates as they are, with no stretch.
    const Profile& profile() const { return profile_; }

    double factor() const { return factor_; }
    /// An upper bound on the kernel within this set, without its factor.
    double largest_value() const { return geometry_.largest_value(mapped_points_.spread.largest); }

private:
    Matrix coordinates_of(const Backend& backend, const Matrix& points) const;
    Spread spread_of(const Backend& backend, MatrixView coordinates, const Origin& origin) const;
    void centre_on(const Backend& backend, std::vector<double> centre, const Origin& origin);
    double squared_radius(const MappedPoints& others) const;
    double tolerance(DType dtype) const;
    KernelPlan written_plan() const;
    std::optional<KernelPlan> factored_plan(const KernelOps& ops, DType dtype, double squared_radius) const;
    std::optional<KernelPlan> guarded_plan(const Backend& backend, const MappedPoints& others) const;
    KernelPlan dot_product_plan(const KernelOps& ops, const Spread& spread) const;

    DType dtype_;
    double factor_;
    Index factors_;
    TermGeometry geometry_;
    Profile profile_;
    DeviceArray<Feature> features_;
    MappedPoints mapped_points_;

    // For a distance.
    std::vector<double> host_centre_;
    DeviceArray<double> centre_;
    double typical_square_ = 0;  ///< Of most points' distance from the centre.
};

/// A set for each of `factors.all`.
std::vector<PointSet> point_sets(const Backend& backend, const Factors& factors, const Matrix& points,
                                 const Origin& origin, Centring centring = Centring::on_the_points);

/// An upper bound on the whole kernel within those sets.
double largest_value(const Factors& factors, std::span<const PointSet> sets);

/// The cost of one value of a kernel, in multiply-adds.
double operations_per_pair(const Kernel& kernel, Index dims, Index columns);

/// The most working memory that one point takes under a kernel, from its upload to its sums.
Index bytes_per_point(const Backend& backend, const Kernel& kernel, DType dtype, Index dims, Index columns);

}  // namespace mercer
