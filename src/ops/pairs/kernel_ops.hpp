#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "core/numeric.hpp"
#include "math/features.hpp"
#include "math/guard.hpp"
#include "math/kernel_profile.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// How the number s of a pair (see math/metric.hpp) is computed. A distance by products loses digits as |a| grows.
enum class Method : std::uint8_t {
    differences,     ///< As the metric is written. Accurate at any offset and scale.
    products,        ///< From Σ a_k b_k.
    split_products,  ///< The same on tensor cores, each float32 coordinate being a sum of two float16 parts.
};

/// How a device multiplies points of some type and dimension, with the bounds of math/product_errors.hpp as plain
/// ratios. They are infinite where differences would be as fast.
struct ProductErrors {
    Method method = Method::products;
    double factored = infinity;
    double guarded = infinity;
};

/// One factor of a kernel, made concrete for one device and one region of space.
/// A packed point is (x - centre) × stretch, rounded to `dtype`.
struct KernelPlan {
    Profile profile;
    Method method = Method::differences;
    DType dtype = DType::float64;
    Index dims = 0;                  ///< Of a packed point.
    const double* centre = nullptr;  ///< On the device; null for the origin.
    double stretch = 1;
    double factor = 1;  ///< Multiplies sums and gradients, but not blocks.
    Guard guard = {};

    /// Whether s is half the squared distance, by products where the guard allows and by differences elsewhere.
    constexpr bool is_guarded() const { return guard.error > 0; }
    /// Whether a Gaussian profile is 2^<a, b> times a factor for each point, with the metric's bilinear form.
    constexpr bool is_factored() const {
        return decays(profile.shape) && method != Method::differences && !is_guarded();
    }
    constexpr bool swaps_coordinates() const { return is_factored() && profile.metric == Metric::crossed; }
    constexpr bool splits_coordinates() const { return profile.metric == Metric::split_squared; }
    /// The columns of a point before it is packed.
    constexpr Index features() const { return splits_coordinates() ? dims / 2 : dims; }

    /// Two plans of one `PointSet` that agree in this are equal.
    constexpr auto kind() const { return std::tuple(method, dtype, profile.metric, is_guarded()); }

    /// The derivative of a term by feature k of a target a is gradient_factor() × derivative(s) × δ[partner(k)], where
    /// δ is a - b, or b for the product metric, or the `term_derivative` of a metric that has one.
    constexpr double gradient_factor() const {
        return factor * profile.gain * stretch * (is_euclidean(profile.metric) ? 2 : 1);
    }
    constexpr Index partner(Index k) const { return profile.metric == Metric::crossed ? k ^ 1 : k; }
};

/// Where packed points came from: point i is row list[i] of `points`, or row i.
struct Originals {
    MatrixView points;
    const Index* list = nullptr;

    MERCER_PORTABLE Index row(Index i) const { return list == nullptr ? i : list[i]; }
};

/// Points in the layout that a back end wants for one plan. The same packing serves targets and sources.
struct PackedPoints {
    Index count = 0;
    std::shared_ptr<void> coordinates;
    std::shared_ptr<void> swapped = {};  ///< For the crossed metric by products: neighbouring coordinates exchanged.
    std::shared_ptr<void> norms = {};    ///< What a distance by products needs of each |a|².

    // For a guarded plan.
    std::shared_ptr<void> thresholds = {};
    MatrixView points = {};
    std::shared_ptr<void> list = {};

    Originals originals() const { return {points, static_cast<const Index*>(list.get())}; }
};

/// The squared distances of some points from a centre.
struct Spread {
    double largest = 0;
    double smallest_nonzero = infinity;
    double total = 0;
    bool has_negative = false;     ///< Whether some coordinate is below 0.
    Index first_bad_row = no_row;  ///< The first with NaN or infinity.

    static constexpr Index no_row = INT64_MAX;

    MERCER_PORTABLE void include(const Spread& other) {
        // Written so that the NaN of an overflow ends up as the largest.
        if (!(other.largest <= largest)) largest = other.largest < infinity ? other.largest : infinity;
        if (other.smallest_nonzero < smallest_nonzero) smallest_nonzero = other.smallest_nonzero;
        if (other.first_bad_row < first_bad_row) first_bad_row = other.first_bad_row;
        total += other.total;
        has_negative = has_negative || other.has_negative;
    }

    MERCER_PORTABLE static Spread of_row(Index row, double squared_distance, bool finite, bool negative) {
        return {squared_distance, squared_distance > 0 ? squared_distance : infinity, squared_distance, negative,
                finite ? no_row : row};
    }
};

/// Which rows of a matrix to pack: list[0], ..., list[count - 1] (a device array), or the first `count`.
struct RowChoice {
    Index count = 0;
    const Index* list = nullptr;
};

/// The pairs that a sum visits, by tiles of `size` points: target tile t meets the source tiles
/// tiles[starts[t]], ..., tiles[starts[t + 1] - 1], in that order. Both arrays are on the device.
struct TileLists {
    const Index* starts = nullptr;  ///< Null for all pairs.
    const int* tiles = nullptr;

    static constexpr Index size = 384;
};

/// Packed points with one column of weights, and the float64 sums at those points.
struct WeightedPoints {
    const PackedPoints& points;
    MatrixView weights;
    MutableMatrixView sums;
};

/// Packed points with a number for each, in a device array that is padded to whole tiles of `TileLists::size`.
struct BoundedPoints {
    const PackedPoints& points;
    const float* bounds;
};

/// A bit for each pair, on the device: source i of target j is bit i mod 32 of words[j × words_per_row + i / 32].
/// Both sides are padded to whole tiles, and the padding's bits mean nothing.
struct PairMask {
    std::uint32_t* words = nullptr;
    Index words_per_row = 0;

    static constexpr Index words_for(Index sources) { return round_up(sources, TileLists::size) / 32; }
};

/// The hot loops over points and their pairs. Every view is on the device and may have any type.
/// Views of `points` are contiguous, and the others may have any strides.
class KernelOps {
public:
    virtual ~KernelOps() = default;

    virtual std::vector<double> column_means(MatrixView points) const = 0;
    /// `centre` is on the device; null stands for the origin.
    virtual Spread spread(MatrixView points, const double* centre) const = 0;

    virtual ProductErrors product_errors(DType dtype, Index dims) const = 0;
    /// Whether `Method::split_products` is on offer.
    virtual bool can_split(DType dtype) const = 0;
    /// Whether `add_mutual_sums` is faster than two calls of `add_sums`.
    virtual bool mutual_sums_pay(const KernelPlan& plan) const = 0;
    /// Whether BLAS, on stored blocks of values, is faster than `add_sums` with this many weight columns.
    virtual bool stored_blocks_pay(DType dtype, Index columns) const = 0;
    /// The most working memory that one packed point takes in a sum with this many weight columns.
    virtual Index bytes_per_point(DType dtype, Index dims, Index columns) const = 0;

    /// `points` must outlive the result, since a guarded plan reads them again.
    virtual PackedPoints pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const = 0;

    /// out(j, r) += Σ_i weights(i, r) k(sources_i, targets_j).
    virtual void add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                          MatrixView weights, MutableMatrixView out, TileLists lists) const = 0;

    /// Adds each side's sum to the other's, computing each value of a decaying kernel once.
    /// If both sides are the same points, their sum is added once.
    virtual void add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const = 0;

    /// out = log(exp out + the same sum), without underflow, for a decaying kernel. `weights` holds their logarithms.
    virtual void add_log_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                              MatrixView weights, MutableMatrixView out) const = 0;

    /// out(j, k) += the derivative of the sum with one column of weights by coordinate k of target j, before
    /// packing. The plan is one from `PointSet::gradient_plan`. Unless it is empty, cofactors(i, j) multiplies the
    /// weight of source i for target j.
    virtual void add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                               MatrixView weights, MatrixView cofactors, MutableMatrixView out) const = 0;

    /// out(i, j) = k(a_i, b_j), in the plan's type and with contiguous rows. Passing one object as both
    /// `a` and `b` gives an exactly symmetric block, and may halve the work.
    virtual void block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                       MutableMatrixView out) const = 0;

    /// Sets a pair's bit unless <a, b> is under the sum of the two bounds, and so also where it is NaN. The plan is
    /// linear and float32, by split products if they are on offer. Neither side is empty.
    virtual void screen(const KernelPlan& plan, const BoundedPoints& targets, const BoundedPoints& sources,
                        PairMask mask) const = 0;
};

/// The cost of one kernel value, in multiply-adds.
constexpr double operations_per_pair(Index dims, Index columns = 1) { return static_cast<double>(dims + columns + 16); }

/// ε of the accuracy promise: ‖error‖ ≤ ε ‖Σ_i |w_i| |k_ij|‖.
constexpr double promised_accuracy(DType dtype) { return dtype == DType::float32 ? 1e-5 : 1e-12; }

}  // namespace mercer
