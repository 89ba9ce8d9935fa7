#include "ops/sparse_grid/basis_schedule.hpp"

#include <algorithm>

namespace mercer {
namespace {

template <class T>
std::int32_t end_of(const std::vector<T>& values) {
    return static_cast<std::int32_t>(values.size());
}

template <class T>
BasisSchedule::Run run_after(const std::vector<T>& values) {
    return {end_of(values), end_of(values)};
}

}  // namespace

BasisSchedule::BasisSchedule(std::span<const Subspace* const> subspaces, Index most_visits_per_group) {
    const auto entry_of = [&](const BasisFactor& factor) {
        return std::find(factors.begin() + groups.back().factors.first, factors.end(), factor);
    };
    const auto has_room_for = [&](const Subspace& subspace) {
        const auto is_new = [&](const BasisFactor& factor) { return entry_of(factor) == factors.end(); };
        const Index entries = end_of(factors) - groups.back().factors.first;
        return end_of(visits) - groups.back().visits.first < most_visits_per_group &&
               entries + std::ranges::count_if(subspace.factors, is_new) <= most_table_entries;
    };
    const auto step_for = [&](const BasisFactor& factor) {
        if (entry_of(factor) == factors.end()) factors.push_back(factor);
        return Step{static_cast<std::uint8_t>(entry_of(factor) - factors.begin() - groups.back().factors.first),
                    static_cast<std::uint8_t>(cell_bits(factor.level))};
    };

    std::span<const BasisFactor> shared;
    for (const Subspace* subspace : subspaces) {
        const bool starts_group = groups.empty() || !has_room_for(*subspace);
        if (starts_group) groups.push_back({run_after(factors), run_after(families), run_after(visits)});
        const std::span prefix(subspace->factors.data(), subspace->factors.size() - 1);
        if (starts_group || !std::ranges::equal(prefix, shared)) {
            shared = prefix;
            families.push_back(run_after(visits));
            for (const BasisFactor& factor : prefix) steps.push_back(step_for(factor));
        }
        const auto count = static_cast<std::uint8_t>(prefix.size());
        visits.push_back({subspace->first_slot, subspace->listed, end_of(steps) - count, count,
                          static_cast<std::uint8_t>(subspace->key_bits), step_for(subspace->factors.back())});

        Group& group = groups.back();
        group.factors.end = end_of(factors);
        group.families.end = end_of(families);
        group.visits.end = families.back().end = end_of(visits);
        table_entries = std::max(table_entries, group.factors.end - group.factors.first);
        key_bits = std::max(key_bits, subspace->key_bits);
    }
}

}  // namespace mercer
