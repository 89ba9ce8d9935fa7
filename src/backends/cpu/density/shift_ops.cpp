#include "backends/cpu/density/shift_ops.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "core/parallel.hpp"
#include "core/selection.hpp"

namespace mercer::cpu {

Index CpuShiftOps::advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const {
    Index count = 0;
    for (Index j = 0; j < sums.rows(); ++j) {
        if (climbers.step(active[j], sums, j)) still_active[count++] = active[j];
    }
    return count;
}

void CpuShiftOps::nearest(MatrixView points, MatrixView centres, Neighbour* neighbours) const {
    parallel_ranges(threads_, points.rows(), rows_per_task(centres.rows() * centres.cols()), [&](Range rows) {
        for (Index j = rows.first; j < rows.end(); ++j) neighbours[j] = nearest_of(centres, points, j);
    });
}

void CpuShiftOps::ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const {
    parallel_ranges(threads_, rows.count, divide_up(rows.count, Index{4} * threads_), [&](Range own) {
        std::vector<double> squares(points.rows());
        for (Index r = own.first; r < own.end(); ++r) {
            std::ranges::fill(squares, 0);
            for (Index k = 0; k < points.cols(); ++k) {
                const double* column = &points.at<double>(0, k);
                const double centre = column[rows.first + r];
                for (Index i = 0; i < points.rows(); ++i) squares[i] += (column[i] - centre) * (column[i] - centre);
            }
            distances[r] = std::sqrt(values_at_rank(squares, rank).value);
        }
    });
}

}  // namespace mercer::cpu
