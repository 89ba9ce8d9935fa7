#pragma once

#include <functional>

#include "ops/device/vectors.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// Finite rows of a regression, each view on the host or on the device.
struct WeightedRows {
    MatrixView x;
    MatrixView y;
    MatrixView weights;  ///< One column. Without rows, every weight is 1.

    WeightedRows at(Range rows) const {
        return {x.row_range(rows.first, rows.count), y.row_range(rows.first, rows.count),
                weights.empty() ? weights : weights.row_range(rows.first, rows.count)};
    }
};

/// Products with K(i, j) = k(x_i, centres_j) and W = diag(weights), for any number of rows. The rows pass through the
/// device a chunk at a time, so the working memory does not grow with them. Results are float64, on the device.
class CentreProducts {
public:
    /// The back end and the centres must outlive it.
    CentreProducts(const Backend& backend, const Kernel& kernel, MatrixView centres);

    /// Kᵀ W y.
    Matrix with_targets(const WeightedRows& rows, const ProgressCallback& progress) const;
    /// Kᵀ W K in, with kernel values of this precision.
    Matrix normal(const WeightedRows& rows, DType dtype, MatrixView in, const ProgressCallback& progress) const;
    /// K itself, for a few rows.
    Matrix values(MatrixView x, const ProgressCallback& progress) const;

private:
    /// Sets the rows of u for a chunk, whose x is on the device.
    using Columns = std::function<void(const WeightedRows& chunk, MutableMatrixView u, const ProgressCallback&)>;
    /// Kᵀ W u.
    Matrix transposed_product(const WeightedRows& rows, DType dtype, Index columns, const Columns& set_columns,
                              const ProgressCallback& progress) const;

    Vectors vectors_;
    Kernel kernel_;
    MatrixView centres_;
    PairOperator in_float32_;
    PairOperator in_float64_;
};

}  // namespace mercer
