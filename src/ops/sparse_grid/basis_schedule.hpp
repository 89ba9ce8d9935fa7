#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/sparse_grid/basis_plan.hpp"

namespace mercer {

/// The order in which a back end visits subspaces, as flat arrays.
///
/// For a tile of rows, the factors of a *group* are computed once, into a table. The subspaces of a *family* differ in
/// their last factor alone, and share the product of the others.
struct BasisSchedule {
    static constexpr int most_table_entries = 64;

    /// One factor of a product.
    struct alignas(2) Step {
        std::uint8_t entry;  ///< In the group's table.
        std::uint8_t bits;   ///< Of its cell.
    };
    /// One subspace. Its factors are `steps` from `first_step`, and then `last`.
    struct alignas(16) Visit {
        std::int32_t first_slot;
        std::int32_t listed;
        std::int32_t first_step;
        std::uint8_t steps;
        std::uint8_t key_bits;
        Step last;
    };
    struct Run {
        std::int32_t first = 0;
        std::int32_t end = 0;
    };
    struct Group {
        Run factors;
        Run families;
        Run visits;
    };

    BasisSchedule(std::span<const Subspace* const> subspaces, Index most_visits_per_group);

    std::vector<Group> groups;
    std::vector<BasisFactor> factors;
    std::vector<Run> families;  ///< Of visits.
    std::vector<Visit> visits;
    std::vector<Step> steps;
    int table_entries = 0;  ///< Of the largest group.
    int key_bits = 0;       ///< Of the largest subspace.
};

/// The slot of a key in a thin subspace, or else `nowhere`.
MERCER_PORTABLE std::int32_t find_slot(const BasisSchedule::Visit& visit, const std::uint32_t* keys, std::uint32_t key,
                                       std::int32_t nowhere) {
    std::int32_t slot = visit.first_slot;
    for (std::int32_t left = visit.listed; left > 1; left -= left / 2) {
        slot += keys[slot + left / 2] <= key ? left / 2 : 0;
    }
    return keys[slot] == key ? slot : nowhere;
}

}  // namespace mercer
