#pragma once

#include "core/numeric.hpp"
#include "math/portable.hpp"

namespace mercer {

/// A point has come to rest once its step is at most this many bandwidths.
inline constexpr double resting_step = 1e-3;

/// Between rows of two float64 matrices.
MERCER_PORTABLE double squared_distance(const MatrixView& a, Index i, const MatrixView& b, Index j) {
    double sum = 0;
    for (Index k = 0; k < a.cols(); ++k) {
        const double difference = a.at<double>(i, k) - b.at<double>(j, k);
        sum += difference * difference;
    }
    return sum;
}

/// Points on their way to the modes of a density.
struct Climbers {
    MutableMatrixView positions;  ///< Float64.
    double* masses = nullptr;     ///< The sum of the kernel at each one's last step, or 0 if it is lost.
    double bandwidth = 1;
    double least_mass = 0;  ///< With less around it, a climber is lost.

    /// Moves a climber to the mean that row `row` of `sums` gives as Σ k (x, 1). Returns whether it goes on.
    MERCER_PORTABLE bool step(Index climber, const MatrixView& sums, Index row) const {
        const double mass = sums(row, positions.cols());
        masses[climber] = mass >= least_mass ? mass : 0;
        if (masses[climber] == 0) return false;
        double squared_step = 0;
        for (Index k = 0; k < positions.cols(); ++k) {
            const double mean = sums(row, k) / mass;
            const double moved = (mean - positions.at<double>(climber, k)) / bandwidth;
            squared_step += moved * moved;
            positions.at<double>(climber, k) = mean;
        }
        return squared_step > resting_step * resting_step;
    }
};

}  // namespace mercer
