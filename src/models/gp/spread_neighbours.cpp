#include "models/gp/spread_neighbours.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_set>

#include "core/parallel.hpp"
#include "core/random.hpp"
#include "ops/device/vectors.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {
namespace {

/// A subset has one source in `thinning`, and gives one neighbour in `share`.
struct Level {
    Index thinning;
    Index share;
};
constexpr std::array<Level, 3> levels = {{{4, 4}, {16, 8}, {64, 8}}};

/// On the host, k for each target.
struct Found {
    std::vector<double> distances;
    std::vector<Index> indices;
};

Found nearest_in(const Backend& backend, const NeighbourSearch& search, MatrixView targets, Index k, Among among,
                 const ProgressCallback& progress) {
    Found found{std::vector<double>(targets.rows() * k), std::vector<Index>(targets.rows() * k)};
    search.find(backend, {targets, 0, among, {found.distances.data(), targets.rows(), k}, found.indices.data()},
                progress);
    return found;
}

}  // namespace

// In a random order, the points that are over δ from every earlier one are δ apart, and leave few gaps much wider.
SpreadNeighbours::SpreadNeighbours(const Backend& backend, MatrixView sources, const ProgressCallback& progress)
    : backend_(backend), whole_(sources, Distance::euclidean), order_(sources.rows()) {
    RandomBits bits;
    const std::vector<Index> shuffle = random_order(sources.rows(), bits);
    const Matrix shuffled = Vectors(backend).rows_of(sources, shuffle);
    const std::vector<double> gaps =
        nearest_in(backend, {shuffled, Distance::euclidean}, shuffled, 1, Among::earlier, progress).distances;
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(), [&](Index place) { return gaps[place]; });
    for (Index& place : order_) place = shuffle[place];
    for (const Level& level : levels)
        subsets_.emplace_back(
            Vectors(backend).rows_of(sources, std::span(order_).first(divide_up(sources.rows(), level.thinning))));
}

DeviceArray<Index> SpreadNeighbours::of(MatrixView targets, Index k, const ProgressCallback& progress) const {
    const std::vector<Index> nearest = nearest_in(backend_, whole_, targets, k, Among::all, progress).indices;
    // A subset offers twice its share, as some will have been taken.
    std::array<std::vector<Index>, levels.size()> offers;
    for (std::size_t l = 0; l < levels.size(); ++l) {
        offers[l] = nearest_in(backend_, subsets_[l].search, targets, 2 * k / levels[l].share, Among::all,
                               staying_at(progress, 1))
                        .indices;
        for (Index& source : offers[l]) source = source < 0 ? source : order_[source];
    }

    std::vector<Index> chosen(nearest.size(), -1);
    parallel_ranges(backend_.threads(), targets.rows(), rows_per_task(16 * k), [&](Range piece) {
        std::unordered_set<Index> taken;
        for (Index j = piece.first; j < piece.end(); ++j) {
            const auto take = [&](std::span<const Index> lists, Index most) {
                const Index length = std::ssize(lists) / targets.rows();
                const Index end = std::min(std::ssize(taken) + most, k);
                for (const Index source : lists.subspan(j * length, length)) {
                    const Index place = std::ssize(taken);
                    if (place < end && source >= 0 && taken.insert(source).second) chosen[j * k + place] = source;
                }
            };
            taken.clear();
            take(nearest, k / 2);
            for (std::size_t l = 0; l < levels.size(); ++l) take(offers[l], k / levels[l].share);
            take(nearest, k);
        }
    });
    return {backend_, chosen};
}

}  // namespace mercer
