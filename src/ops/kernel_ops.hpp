#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"
#include "ops/backend.hpp"

namespace mercer {

/// How the number s of a pair (see `Profile`) is computed.
enum class Method : std::uint8_t {
    differences,     ///< Σ (a_k - b_k)². Accurate at any offset and scale.
    products,        ///< Σ a_k b_k. A Gaussian is then 2^(s - |a|²/2 - |b|²/2), which loses digits as |a| grows.
    split_products,  ///< The same on tensor cores, each float32 coordinate being a sum of two float16 parts.
};

/// A kernel made concrete for one device and one region of space. A packed point is (x - centre) × stretch.
struct KernelPlan {
    Profile profile;
    Method method = Method::differences;
    DType dtype = DType::float64;
    Index dims = 0;
    const double* centre = nullptr;  ///< On the device; null for the origin.
    double stretch = 1;
};

/// Points in the layout that a back end wants for one plan. The same packing serves targets and sources.
struct PackedPoints {
    Index count = 0;
    std::shared_ptr<void> coordinates;
    std::shared_ptr<void> norms;  ///< What a Gaussian by products needs of each |a|².
};

/// The squared distances of some points from a centre.
struct Spread {
    double largest = 0;
    double smallest_nonzero = infinity;
    double total = 0;
    Index first_bad_row = no_row;  ///< The first with NaN or infinity.

    static constexpr Index no_row = INT64_MAX;

    MERCER_PORTABLE void include(const Spread& other) {
        // Written so that the NaN of an overflow ends up as the largest.
        if (!(other.largest <= largest)) largest = other.largest < infinity ? other.largest : infinity;
        if (other.smallest_nonzero < smallest_nonzero) smallest_nonzero = other.smallest_nonzero;
        if (other.first_bad_row < first_bad_row) first_bad_row = other.first_bad_row;
        total += other.total;
    }

    MERCER_PORTABLE static Spread of_row(Index row, double squared_distance, bool finite) {
        return {squared_distance, squared_distance > 0 ? squared_distance : infinity, squared_distance,
                finite ? no_row : row};
    }
};

/// Which rows of a matrix to pack: list[0], ..., list[count - 1] (a device array), or the first `count`.
struct RowChoice {
    Index count = 0;
    const Index* list = nullptr;
};

/// The hot loops over pairs of points. Every view is on the device, and `points` are contiguous.
class KernelOps {
public:
    virtual ~KernelOps() = default;

    virtual std::vector<double> column_means(MatrixView points) const = 0;
    /// `centre` is on the device; null stands for the origin.
    virtual Spread spread(MatrixView points, const double* centre) const = 0;

    /// The fastest method whose error bound keeps the accuracy promise for a Gaussian, if no point lies
    /// further than √`reach` length scales from the centre.
    virtual Method gaussian_method(DType dtype, Index dims, double reach) const = 0;
    /// Whether `Method::split_products` is on offer.
    virtual bool can_split(DType dtype) const = 0;
    /// The most working memory that one packed point takes in a sum with this many weight columns.
    virtual Index bytes_per_point(DType dtype, Index dims, Index columns) const = 0;

    virtual PackedPoints pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const = 0;

    /// out(j, r) += Σ_i weights(i, r) k(sources_i, targets_j). The views may have any type and strides.
    virtual void add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                          MatrixView weights, MutableMatrixView out) const = 0;

    /// out(i, j) = k(a_i, b_j), in the plan's type and with contiguous rows. Passing one object as both
    /// `a` and `b` gives an exactly symmetric block, and may halve the work.
    virtual void block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                       MutableMatrixView out) const = 0;
};

/// The cost of one kernel value, in multiply-adds.
constexpr double operations_per_pair(Index dims, Index columns = 1) { return static_cast<double>(dims + columns + 16); }

/// ε of the accuracy promise: ‖error‖ ≤ ε ‖Σ_i |w_i| |k_ij|‖.
constexpr double promised_accuracy(DType dtype) { return dtype == DType::float32 ? 1e-5 : 1e-12; }

}  // namespace mercer
