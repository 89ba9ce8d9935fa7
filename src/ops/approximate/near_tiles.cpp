#include "ops/approximate/near_tiles.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace mercer {
namespace {

double gap(const Extent& a, const Extent& b) { return std::max(std::max(a.low - b.high, b.low - a.high), 0.0); }

/// A lower bound on the metric between the points of two boxes.
double least_metric(Metric metric, const Extent* a, const Extent* b, Index dims) {
    double sum = 0;
    if (metric == Metric::squared) {
        for (Index k = 0; k < dims; ++k) sum += gap(a[k], b[k]) * gap(a[k], b[k]);
    } else if (metric == Metric::absolute) {
        for (Index k = 0; k < dims; ++k) sum += gap(a[k], b[k]);
    } else {
        // The two coordinates of a crossed pair rise together, so their differences have the same sign.
        for (Index k = 0; k < dims; k += 2) sum += gap(a[k], b[k]) * gap(a[k + 1], b[k + 1]);
    }
    return sum;
}

/// The metric from which on a profile is at most `value`, which is under 1. Positive numbers are ordered as their bits.
double metric_where(const Profile& profile, double value) {
    std::uint64_t above = 0;
    auto below = std::bit_cast<std::uint64_t>(infinity);
    while (below - above > 1) {
        const std::uint64_t middle = above + (below - above) / 2;
        (decaying_value(profile, std::bit_cast<double>(middle)) <= value ? below : above) = middle;
    }
    return std::bit_cast<double>(below);
}

}  // namespace

NearTiles::NearTiles(const SortedSum& sum)
    : sum_(sum),
      cut_off_(metric_where(sum.profile, sum.least_allowance() / 2)),
      levels_{sum.sources.tiles},
      loads_(sum.weight_tiles.runs()) {
    while (levels_.back().runs() > 1) levels_.push_back(levels_.back().joined(2));
    for (Index tile = 0; tile < std::ssize(loads_); ++tile) {
        for (Index r = 0; r < sum.weights.cols(); ++r) {
            const double mass = sum.weight_tiles[tile][r].mass;
            if (mass > 0) loads_[tile] = std::max(loads_[tile], mass / sum.masses[r] / sum.allowances[r]);
        }
    }
}

std::vector<int> NearTiles::of(Index target_tile) const {
    std::vector<Candidate> candidates;
    search(sum_.targets.tiles[target_tile], std::ssize(levels_) - 1, 0, candidates);
    const double part = 0.5 / static_cast<double>(candidates.size() + 1);
    std::vector<int> near;
    near.reserve(candidates.size());
    for (const auto& [tile, metric] : candidates) {
        if (loads_[tile] * (metric > 0 ? decaying_value(sum_.profile, metric) : 1) > part) near.push_back(tile);
    }
    return near;
}

void NearTiles::search(const Extent* box, Index level, Index node, std::vector<Candidate>& found) const {
    const RunExtents& boxes = levels_[level];
    if (node * boxes.cols >= std::ssize(boxes.extents)) return;
    const double metric = least_metric(sum_.profile.metric, box, boxes[node], boxes.cols);
    if (metric >= cut_off_) return;
    if (level == 0) {
        found.push_back({static_cast<int>(node), metric});
    } else {
        search(box, level - 1, 2 * node, found);
        search(box, level - 1, 2 * node + 1, found);
    }
}

}  // namespace mercer
