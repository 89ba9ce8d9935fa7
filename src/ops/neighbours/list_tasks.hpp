#pragma once

#include <cmath>

#include "math/neighbour_heap.hpp"
#include "ops/device/matrix_tasks.hpp"

namespace mercer {

/// The heaps of consecutive targets, on a device. They hold the squares of `stretch` × the distances.
struct NeighbourLists {
    Neighbour* entries = nullptr;
    Index targets = 0;
    Index k = 0;
    double stretch = 1;
    Index first_target = 0;  ///< Its row among all the targets.
    bool skips_own_row = false;
    bool skips_later_rows = false;

    MERCER_PORTABLE NeighbourHeap of(Index j) const { return {entries + j * k, k}; }

    MERCER_PORTABLE bool admits(Index target_row, Index source_row) const {
        return source_row == target_row ? !skips_own_row : source_row < target_row || !skips_later_rows;
    }

    NeighbourLists part(Range rows) const {
        return {entries + rows.first * k, rows.count, k, stretch, first_target + rows.first, skips_own_row,
                skips_later_rows};
    }
};

/// A row for each target, on a device. `indices` is contiguous.
struct NeighbourResults {
    bool are_directions;
    MutableMatrixView distances;
    Index* indices;

    MERCER_PORTABLE void write(Index j, Index place, const Neighbour& found, double stretch) const {
        const double distance = std::sqrt(found.square) / stretch;
        set_element(distances, j, place, are_directions ? distance * distance / 2 : distance);
        indices[j * distances.cols() + place] = found.exists() ? found.index : -1;
    }
};

/// The part of |stretch (a - b)|² that comes from the coordinates first, first + step, ...
template <class A, class B>
MERCER_PORTABLE double squared_distance(const A* a, const B* b, Index dims, double stretch, Index first, Index step) {
    constexpr int chains = 4;
    double sums[chains] = {};
    const auto add = [&](double& sum, Index k) {
        const double difference = (static_cast<double>(a[k]) - b[k]) * stretch;
        sum += difference * difference;
    };
    Index k = first;
    for (; k + (chains - 1) * step < dims; k += chains * step) {
        MERCER_UNROLL
        for (int chain = 0; chain < chains; ++chain) add(sums[chain], k + chain * step);
    }
    for (; k < dims; k += step) add(sums[0], k);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// The same between rows of two contiguous matrices of any types.
MERCER_PORTABLE double squared_distance(const MatrixView& a, Index i, const MatrixView& b, Index j, double stretch,
                                        Index first = 0, Index step = 1) {
    const Index dims = a.cols();
    if (a.dtype() == DType::float32) {
        return b.dtype() == DType::float32
                   ? squared_distance(&a.at<float>(i, 0), &b.at<float>(j, 0), dims, stretch, first, step)
                   : squared_distance(&a.at<float>(i, 0), &b.at<double>(j, 0), dims, stretch, first, step);
    }
    return b.dtype() == DType::float32
               ? squared_distance(&a.at<double>(i, 0), &b.at<float>(j, 0), dims, stretch, first, step)
               : squared_distance(&a.at<double>(i, 0), &b.at<double>(j, 0), dims, stretch, first, step);
}

namespace tasks {

/// Rows of unit length, between which |a - b|² / 2 is the cosine distance. `out` is float64 with two more columns. A
/// row of zeros becomes the unit vector along `spare_column`, one of those two, and so is orthogonal to the other side.
struct ToDirections {
    MatrixView rows;
    Index spare_column;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {rows.rows(), rows.cols(), 3}; }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index i, const Team& team) const {
        // Dividing by the sum of the magnitudes first keeps the squares in range.
        double total = 0;
        for (Index k = team.member; k < rows.cols(); k += team.size) total += std::abs(rows(i, k));
        total = team.sum(total);
        const double unit = total > 0 ? total : 1;
        double squares = 0;
        for (Index k = team.member; k < rows.cols(); k += team.size) squares += rows(i, k) / unit * (rows(i, k) / unit);
        const double length = std::sqrt(team.sum(squares));
        for (Index k = team.member; k < out.cols(); k += team.size) {
            const bool is_given = total > 0 && k < rows.cols();
            out.at<double>(i, k) = is_given ? rows(i, k) / unit / length : total == 0 && k == spare_column ? 1 : 0;
        }
    }
};

struct ClearNeighbours {
    NeighbourLists lists;

    MERCER_PORTABLE Shape shape() const { return {lists.targets, lists.k}; }
    MERCER_PORTABLE void operator()(Index j, Index place) const { lists.of(j).entries[place] = {}; }
};

/// Empties each heap into a row of the results, nearest first.
struct SortNeighbours {
    NeighbourLists lists;
    NeighbourResults results;

    MERCER_PORTABLE Shape shape() const { return {lists.targets, 1, 16 * lists.k}; }
    MERCER_PORTABLE void operator()(Index j, Index /*col*/) const {
        for (NeighbourHeap heap = lists.of(j); heap.size > 0;) {
            const Neighbour found = heap.pop_farthest();
            results.write(j, heap.size, found, lists.stretch);
        }
    }
};

}  // namespace tasks
}  // namespace mercer
