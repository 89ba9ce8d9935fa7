#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "math/basis_rules.hpp"

namespace mercer {

/// How a product with a grid's functions is computed.
enum class BasisForm : std::uint8_t {
    fastest,      ///< Whichever of the two below takes fewer operations.
    by_subspace,  ///< Finds the one function of each subspace that covers a row.
    every_point,  ///< Tries every function at every row, which suits a grid with hardly more points than subspaces.
};

struct BasisFactor {
    std::int32_t feature = 0;
    std::int32_t level = 1;  ///< Or `left_edge` or `right_edge`.

    auto operator<=>(const BasisFactor&) const = default;
};

struct Subspace {
    std::vector<BasisFactor> factors;  ///< At least one.
    int key_bits = 0;
    std::int32_t first_slot = 0;
    /// 0 if every key has a slot. A thin subspace has slots for this many listed keys.
    std::int32_t listed = 0;
};

/// A grid laid out for products, on the host. The loops read and write slots, of which each point has one.
struct BasisPlan {
    /// A subspace with keys up to this long has a slot for each, however few of its points the grid holds.
    static constexpr int short_key_bits = 7;
    /// For `BasisForm::every_point`, in which a GPU keeps a point in registers.
    static constexpr int most_tent_features = 10;

    /// Point p stands for `given_gains[p]` times its function, or for the function itself if there are no gains.
    BasisPlan(const SparseGrid& grid, std::span<const double> given_gains, BasisForm wanted);

    GridBasis basis;
    Index features;
    BasisForm form;
    double operations_per_row = 0;

    /// The last is for keys that no point has.
    Index slots = 0;
    std::vector<std::int32_t> slot_of_point;
    std::vector<double> gains;
    /// Before its gain, no function is above `height`, or above `growth` × `level_one_product`.
    double height = 1;
    double growth = 1;

    /// By subspace: those that differ in their last factor alone are neighbours. The thin ones hold the first slots,
    /// and `keys` has the key of each of those.
    std::vector<Subspace> subspaces;
    std::vector<std::uint32_t> keys;

    /// For every point: the arguments of `tent`, features × points.
    std::vector<double> slopes;
    std::vector<double> shifts;

    Index points() const { return std::ssize(slot_of_point); }
};

}  // namespace mercer
