#include "models/mean_shift/regions.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

namespace mercer {
namespace {

using Id = std::int32_t;

/// Disjoint sets, each named by its least member.
class Sets {
public:
    explicit Sets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

    Id find(Id member) {
        while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
        return member;
    }

    void join(Id a, Id b) {
        a = find(a);
        b = find(b);
        parents_[std::max(a, b)] = std::min(a, b);
    }

    /// Each member's set, numbered from 0 in order of first appearance.
    std::vector<Id> into_numbers() && {
        // A parent comes before its child, so it has its number already.
        for (Id member = 0, count = 0; member < std::ssize(parents_); ++member) {
            parents_[member] = parents_[member] == member ? count++ : parents_[parents_[member]];
        }
        return std::move(parents_);
    }

private:
    std::vector<Id> parents_;
};

struct Region {
    Index size = 0;
    double l = 0;
    double u = 0;
    double v = 0;

    void include(const Region& other) { *this = {size + other.size, l + other.l, u + other.u, v + other.v}; }
    Luv colour() const {
        const auto mean = [&](double sum) { return static_cast<float>(sum / static_cast<double>(size)); };
        return {mean(l), mean(u), mean(v)};
    }
};

using Border = std::pair<Id, Id>;

/// Calls visit(pixel, other, down, right) for each pixel and the one to its left, and the one above it.
template <class Visit>
void for_each_side(Index pixels, int width, const Visit& visit) {
    for (Id start = 0; start < pixels; start += width) {
        for (Id pixel = start; pixel < start + width; ++pixel) {
            if (pixel > start) visit(pixel, pixel - 1, 0.0F, 1.0F);
            if (start > 0) visit(pixel, pixel - width, 1.0F, 0.0F);
        }
    }
}

std::vector<Id> connect(std::span<const PixelMode> modes, int width, const PixelWindow& window) {
    Sets sets(modes.size());
    for_each_side(std::ssize(modes), width, [&](Id pixel, Id other, float down, float right) {
        down += modes[pixel].down - modes[other].down;
        right += modes[pixel].right - modes[other].right;
        if (down * down + right * right <= window.spatial * window.spatial &&
            squared_distance(modes[pixel].colour, modes[other].colour) <= window.colour * window.colour) {
            sets.join(pixel, other);
        }
    });
    return std::move(sets).into_numbers();
}

/// In each round every small region joins a neighbour, so their number at least halves. `borders` holds those that
/// have a small region on one side. A set's totals are kept under its name.
Sets merge_small(std::vector<Region>& regions, std::vector<Border> borders, Index min_region,
                 const std::function<void()>& poll) {
    struct Choice {
        Id neighbour = -1;
        float distance = std::numeric_limits<float>::infinity();
    };
    Sets sets(regions.size());
    const auto is_small = [&](Id region) { return regions[region].size < min_region; };
    while (!borders.empty()) {
        std::vector<Choice> choices(regions.size());
        for (const auto& [a, b] : borders) {
            const float distance = squared_distance(regions[a].colour(), regions[b].colour());
            if (distance < choices[a].distance) choices[a] = {b, distance};
            if (distance < choices[b].distance) choices[b] = {a, distance};
        }
        for (Id region = 0; region < std::ssize(regions); ++region) {
            if (choices[region].neighbour < 0) continue;
            const Id root = sets.find(region);
            const Id other = sets.find(choices[region].neighbour);
            if (root == other || !is_small(root)) continue;
            sets.join(root, other);
            regions[std::min(root, other)].include(regions[std::max(root, other)]);
        }
        for (auto& [a, b] : borders) std::tie(a, b) = Border(sets.find(a), sets.find(b));
        std::erase_if(borders, [&](Border pair) {
            return pair.first == pair.second || !(is_small(pair.first) || is_small(pair.second));
        });
        poll();
    }
    return sets;
}

}  // namespace

Regions find_regions(std::span<const PixelMode> modes, int width, const PixelWindow& window, Index min_region,
                     const std::function<void()>& poll) {
    Regions result{connect(modes, width, window), {}};
    std::vector<Id>& labels = result.labels;
    poll();

    std::vector<Region> regions(std::ranges::max(labels) + 1);
    for (std::size_t pixel = 0; pixel < modes.size(); ++pixel) {
        const Luv& colour = modes[pixel].colour;
        regions[labels[pixel]].include({1, colour.l, colour.u, colour.v});
    }
    std::vector<Border> borders;
    for_each_side(std::ssize(modes), width, [&](Id pixel, Id other, float, float) {
        const Id a = labels[pixel];
        const Id b = labels[other];
        if (a != b && std::min(regions[a].size, regions[b].size) < min_region) borders.emplace_back(a, b);
    });

    const std::vector<Id> numbers = merge_small(regions, std::move(borders), min_region, poll).into_numbers();
    for (std::size_t region = 0; region < regions.size(); ++region) {
        if (numbers[region] == std::ssize(result.colours)) result.colours.push_back(regions[region].colour());
    }
    for (Id& label : labels) label = numbers[label];
    return result;
}

}  // namespace mercer
