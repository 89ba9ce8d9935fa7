#include "ops/sparse_grid/basis_plan.hpp"

#include <algorithm>
#include <map>

#include "core/checks.hpp"

namespace mercer {
namespace {

/// What a row costs, in multiply-adds: for each feature of each point; for a subspace; and for a search in a thin one.
constexpr double tent_cost = 6;
constexpr double subspace_cost = 40;
constexpr double search_cost = 60;
/// A subspace with fewer than one key in this many is thin.
constexpr Index most_padding = 8;

using Factors = std::vector<BasisFactor>;

struct ByPrefix {
    bool operator()(const Factors& a, const Factors& b) const {
        const auto order = std::lexicographical_compare_three_way(a.begin(), a.end() - 1, b.begin(), b.end() - 1);
        return order != 0 ? order < 0 : a.back() < b.back();
    }
};

/// Each subspace's points, as key × 2^32 + point.
using Members = std::map<Factors, std::vector<std::uint64_t>, ByPrefix>;

Members members_of(const SparseGrid& grid) {
    Members members;
    auto current = members.end();
    Factors factors;
    for (Index point = 0; point < grid.size(); ++point) {
        factors.clear();
        std::uint64_t key = 0;
        for (std::int32_t k = 0; k < grid.features; ++k) {
            const std::int32_t level = grid.levels[point * grid.features + k];
            const std::int32_t index = grid.indices[point * grid.features + k];
            if (level == 1 && grid.basis != GridBasis::boundary) continue;
            factors.push_back({k, level == 0 && index == 0 ? left_edge : level});
            key = key << cell_bits(level) | index / 2;
        }
        if (factors.empty()) factors.emplace_back();
        if (current == members.end() || current->first != factors) current = members.try_emplace(factors).first;
        current->second.push_back(key << 32 | point);
    }
    return members;
}

int key_bits_of(const Factors& factors) {
    int bits = 0;
    for (const BasisFactor& factor : factors) bits += cell_bits(factor.level);
    return bits;
}

bool is_thin(int key_bits, Index points) {
    return key_bits > BasisPlan::short_key_bits && points * most_padding < Index{1} << key_bits;
}

void lay_out_subspaces(Members& members, Index thin_points, BasisPlan& plan) {
    Index next_slot = thin_points;
    for (auto& [factors, points] : members) {
        const int bits = key_bits_of(factors);
        const bool thin = is_thin(bits, std::ssize(points));
        const auto first = static_cast<std::int32_t>(thin ? std::ssize(plan.keys) : next_slot);
        plan.subspaces.push_back({factors, bits, first, thin ? static_cast<std::int32_t>(points.size()) : 0});
        if (thin) {
            std::ranges::sort(points);
        } else {
            next_slot += Index{1} << bits;
            require(next_slot < std::numeric_limits<std::int32_t>::max(), "a grid of {} points is too large to index",
                    plan.points());
        }
        for (const std::uint64_t member : points) {
            const auto key = static_cast<std::int32_t>(member >> 32);
            plan.slot_of_point[static_cast<std::uint32_t>(member)] = thin ? std::ssize(plan.keys) : first + key;
            if (thin) plan.keys.push_back(key);
        }
    }
    plan.slots = next_slot + 1;
}

void lay_out_tents(const SparseGrid& grid, BasisPlan& plan) {
    const Index points = grid.size();
    plan.slots = points + 1;
    plan.slopes.resize(grid.features * points);
    plan.shifts.resize(grid.features * points);
    for (std::int32_t point = 0; point < points; ++point) {
        plan.slot_of_point[point] = point;
        for (Index k = 0; k < grid.features; ++k) {
            std::int32_t slope = 1 << grid.levels[point * grid.features + k];
            std::int32_t shift = grid.indices[point * grid.features + k];
            if (grid.basis == GridBasis::modified && slope == 2) {
                slope = shift = 0;
            } else if (grid.basis == GridBasis::modified && (shift == 1 || shift == slope - 1)) {
                // Twice a tent of twice the width, whose peak is at the edge.
                slope /= 2;
                shift = shift == 1 ? 0 : slope;
                plan.gains[point] *= 2;
            }
            plan.slopes[k * points + point] = slope;
            plan.shifts[k * points + point] = shift;
        }
    }
}

}  // namespace

BasisPlan::BasisPlan(const SparseGrid& grid, std::span<const double> given_gains, BasisForm wanted)
    : basis(grid.basis),
      features(grid.features),
      form(wanted),
      slot_of_point(grid.size()),
      gains(given_gains.begin(), given_gains.end()) {
    gains.resize(grid.size(), 1);
    Members members = members_of(grid);
    Index thin_points = 0;
    double by_subspace = 0;
    for (const auto& [factors, points] : members) {
        const int bits = key_bits_of(factors);
        const bool thin = is_thin(bits, std::ssize(points));
        thin_points += thin ? std::ssize(points) : 0;
        by_subspace += subspace_cost + (thin ? search_cost : 0);
        growth = std::max(growth, std::ldexp(1, bits));
        if (basis == GridBasis::modified) height = std::max(height, std::ldexp(1, static_cast<int>(factors.size())));
    }
    const double by_point = tent_cost * static_cast<double>(grid.size() * features);
    if (features > most_tent_features) form = BasisForm::by_subspace;
    if (form == BasisForm::fastest) form = by_point < by_subspace ? BasisForm::every_point : BasisForm::by_subspace;
    if (form == BasisForm::by_subspace) {
        operations_per_row = by_subspace;
        lay_out_subspaces(members, thin_points, *this);
    } else {
        operations_per_row = by_point;
        lay_out_tents(grid, *this);
    }
}

}  // namespace mercer
