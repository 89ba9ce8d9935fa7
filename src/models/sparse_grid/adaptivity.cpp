// Refinement and coarsening.

#include <algorithm>
#include <bit>
#include <functional>
#include <string>
#include <unordered_map>

#include "math/basis_rules.hpp"
#include "models/sparse_grid/grid.hpp"

namespace mercer {
namespace {

/// A point as one character for each feature, 2^level + index, which the standard library can hash.
using Point = std::u32string;

constexpr char32_t left_end = 1;
constexpr char32_t right_end = 2;
constexpr char32_t middle = 3;

int level_of(char32_t node) { return node < middle ? 0 : std::bit_width(std::uint32_t{node}) - 1; }

/// A grid, with each point's place in it.
class Hierarchy {
public:
    explicit Hierarchy(const SparseGrid& grid) : grid_(grid) {
        places_.reserve(grid.size());
        for (Index place = 0; place < grid.size(); ++place) places_.emplace(point_at(place), place);
    }

    Point point_at(Index place) const {
        Point point(grid_.features, middle);
        for (Index k = 0; k < grid_.features; ++k) {
            point[k] = (1 << grid_.levels[place * grid_.features + k]) + grid_.indices[place * grid_.features + k];
        }
        return point;
    }

    bool contains(const Point& point) const { return places_.contains(point); }
    Index place_of(const Point& point) const { return places_.at(point); }
    void record(const Point& point) { places_.emplace(point, std::ssize(places_)); }

    void for_each_child(Index place, const std::function<void(const Point&)>& use) const {
        const bool may_deepen = depth_of(grid_, place) < most_key_bits;
        for_each_variant(point_at(place), use, [&](char32_t node) -> Point {
            if (node < middle) return {middle};
            if (!may_deepen || level_of(node) == most_level) return {};
            return {2 * node - 1, 2 * node + 1};
        });
    }

    void for_each_parent(const Point& point, const std::function<void(const Point&)>& use) const {
        for_each_variant(point, use, [&](char32_t node) -> Point {
            if (node > middle) return {node / 2 | 1};
            return node == middle && grid_.basis == GridBasis::boundary ? Point{left_end, right_end} : Point{};
        });
    }

private:
    /// The points that have, along one feature, one of `others(node)` in place of the node.
    template <class Others>
    static void for_each_variant(Point point, const std::function<void(const Point&)>& use, const Others& others) {
        for (char32_t& node : point) {
            const char32_t original = node;
            for (const char32_t other : others(original)) {
                node = other;
                use(point);
            }
            node = original;
        }
    }

    const SparseGrid& grid_;
    std::unordered_map<Point, Index> places_;
};

void add_with_ancestors(const Point& point, Hierarchy& hierarchy, SparseGrid& grid) {
    if (hierarchy.contains(point)) return;
    hierarchy.for_each_parent(point, [&](const Point& parent) { add_with_ancestors(parent, hierarchy, grid); });
    hierarchy.record(point);
    for (const char32_t node : point) {
        grid.levels.push_back(level_of(node));
        grid.indices.push_back(static_cast<std::int32_t>(node) - (1 << level_of(node)));
    }
}

}  // namespace

void refine(SparseGrid& grid, std::span<const double> surpluses, Index count) {
    Hierarchy hierarchy(grid);
    std::vector<Index> order = numbers_in({0, grid.size()});
    std::ranges::stable_sort(order, std::greater(), [&](Index place) { return surpluses[place]; });

    std::vector<Point> missing;
    for (auto place = order.begin(); place != order.end() && count > 0; ++place) {
        const std::size_t before = missing.size();
        hierarchy.for_each_child(*place, [&](const Point& child) {
            if (!hierarchy.contains(child)) missing.push_back(child);
        });
        count -= missing.size() > before ? 1 : 0;
    }
    for (const Point& child : missing) add_with_ancestors(child, hierarchy, grid);
}

std::vector<Index> points_to_keep(const SparseGrid& grid, std::span<const double> surpluses, double threshold) {
    // What stays is the points that reach the threshold, and their ancestors.
    const Hierarchy hierarchy(grid);
    std::vector<bool> stays(grid.size());
    std::vector<Index> kept;
    const auto keep = [&](Index place) {
        if (!stays[place]) kept.push_back(place);
        stays[place] = true;
    };
    for (Index place = 0; place < grid.size(); ++place) {
        if (surpluses[place] >= threshold || depth_of(grid, place) == 0) keep(place);
    }
    for (std::size_t next = 0; next < kept.size(); ++next) {  // NOLINT(modernize-loop-convert): the list grows.
        hierarchy.for_each_parent(hierarchy.point_at(kept[next]),
                                  [&](const Point& parent) { keep(hierarchy.place_of(parent)); });
    }
    std::ranges::sort(kept);
    return kept;
}

}  // namespace mercer
