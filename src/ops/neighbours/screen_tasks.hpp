#pragma once

#include <limits>

#include "ops/neighbours/list_tasks.hpp"

// With n = |a|²/2, a source b can join the list of a target a only if n_a + n_b - <a, b> ≤ r²/2, where r is the
// distance of the farthest in that list. A float32 product errs by at most ε (n_a + n_b) + δ, so it is enough to
// measure the pairs with <a, b> ≥ ((1 - ε) n_a - r²/2 - δ) + (1 - ε) n_b. The two terms are the points' bounds.

namespace mercer {

/// The worst case of a float32 or a split product of `dims` coordinates. docs/accuracy.md derives it.
struct ScreenError {
    /// Beyond this n, float16 cannot hold a coordinate, and all the point's pairs are measured.
    static constexpr double largest_norm = 0x1p29;

    double relative;  ///< ε.
    double absolute;  ///< δ.

    static constexpr ScreenError of(Index dims) {
        const Index roundings = 4 * (dims < 64 ? dims : 64) + dims / 64 + 32;
        return {0x1p-23 * static_cast<double>(roundings), 0x1p-30 * static_cast<double>(dims)};
    }
};

namespace tasks {

/// out[i] = (1 - ε) n of the point (points(rows[i], :) - centre) × stretch, or of row i if `rows` is null.
struct ScreenNorms {
    MatrixView points;
    const Index* rows;
    Index count;
    const double* centre;
    double stretch;
    float* out;

    MERCER_PORTABLE Shape shape() const { return {count, 1, points.cols()}; }
    MERCER_PORTABLE double sum(Index i, Index /*col*/, Index first, Index step) const {
        const Index row = rows == nullptr ? i : rows[i];
        return points.dtype() == DType::float32
                   ? squared_distance(&points.at<float>(row, 0), centre, points.cols(), stretch, first, step)
                   : squared_distance(&points.at<double>(row, 0), centre, points.cols(), stretch, first, step);
    }
    MERCER_PORTABLE void store(Index i, Index /*col*/, double squares) const {
        const double norm = squares / 2;
        const double kept = 1 - ScreenError::of(points.cols()).relative;
        out[i] = static_cast<float>(norm <= ScreenError::largest_norm ? kept * norm : -infinity);
    }
};

/// The targets' bounds, from their `ScreenNorms` and their lists.
struct ScreenBounds {
    NeighbourLists lists;
    const float* norms;
    ScreenError error;
    float* out;

    MERCER_PORTABLE Shape shape() const { return {lists.targets}; }
    MERCER_PORTABLE void operator()(Index j, Index /*col*/) const {
        // r² is widened for the rounding of the bound itself.
        const double bound = norms[j] - (1 + error.relative) * lists.of(j).farthest().square / 2 - error.absolute;
        out[j] = static_cast<float>(bound > std::numeric_limits<float>::lowest() ? bound : -infinity);
    }
};

/// Measures the pairs that passed `KernelOps::screen`, and offers them to the lists. Column i of the mask is the row
/// order[i] of `sources`, which is the source `first_source` + order[i]. The points are contiguous.
struct MeasurePassed {
    static constexpr Index team_size = 32;

    MatrixView targets;
    MatrixView sources;
    const Index* order;
    Index count;
    Index first_source;
    const std::uint32_t* mask;
    Index words_per_row;
    NeighbourLists lists;

    MERCER_PORTABLE Shape shape() const { return {lists.targets, team_size, 1 + lists.k * targets.cols() / team_size}; }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index j, const Team& team) const {
        const std::uint32_t* words = mask + j * words_per_row;
        const Index used = divide_up(count, 32);
        for (Index first = 0; first < used; first += team.size) {
            const Index own = first + team.member;
            for (std::uint32_t busy = team.ballot(own < used && words[own] != 0); busy != 0; busy &= busy - 1) {
                const Index word = first + lowest_bit(busy);
                for (std::uint32_t bits = words[word]; bits != 0; bits &= bits - 1) {
                    if (const Index i = 32 * word + lowest_bit(bits); i < count) measure(j, order[i], team);
                }
            }
        }
    }

    template <class Team>
    MERCER_PORTABLE void measure(Index j, Index row, const Team& team) const {
        const NeighbourHeap heap = lists.of(j);
        const Neighbour farthest = heap.farthest();
        Neighbour source{0, first_source + row};
        // Among many copies of the target, the index alone rules most out.
        if (!source.precedes(farthest) || !lists.admits(lists.first_target + j, source.index)) return;
        source.square = team.sum(squared_distance(targets, j, sources, row, lists.stretch, team.member, team.size));
        if (team.member == 0 && source.precedes(farthest)) heap.replace_farthest(source);
        team.meet();
    }
};

}  // namespace tasks
}  // namespace mercer
