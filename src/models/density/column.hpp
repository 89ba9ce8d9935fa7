#pragma once

#include <span>

#include "mercer/matrix.hpp"

namespace mercer {

/// One feature of some finite rows on the host.
struct Column {
    /// `weights` are at most 1, or empty for equal weights. The variance is unbiased: over n - 1 for equal weights.
    Column(MatrixView rows, Index index, std::span<const double> weights = {});

    Matrix copy;  ///< Empty if the rows hold the values as they are needed. They must then outlive this.
    std::span<const double> values;
    double mean = 0;
    double deviation = 0;  ///< 0 only if the values are all equal.
};

/// (Σw)² / Σw²: the number of equal weights that would give a mean of the same variance.
double effective_count(std::span<const double> weights, Index rows);

}  // namespace mercer
