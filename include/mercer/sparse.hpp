#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

/// Compressed sparse rows in host memory that someone else owns. Row i has the entries from row_starts[i] up to
/// row_starts[i + 1], with ascending columns.
struct SparseView {
    std::span<const Index> row_starts;  ///< One more than the rows.
    std::span<const std::int32_t> columns;
    MatrixView values;  ///< One column, with a row for each entry.
    Index cols = 0;

    Index rows() const { return row_starts.empty() ? 0 : std::ssize(row_starts) - 1; }
};

/// Compressed sparse rows that keep their memory alive. Immutable and cheap to copy.
class SparseMatrix {
public:
    SparseMatrix() = default;
    /// Throws `InvalidArgument` unless the arrays fit together as `SparseView` says.
    SparseMatrix(std::vector<Index> row_starts, std::vector<std::int32_t> columns, Matrix values, Index cols);

    /// The entries of a host view that are not zero.
    static SparseMatrix from_dense(MatrixView dense);

    Index rows() const { return view_.rows(); }
    Index cols() const { return view_.cols; }
    DType dtype() const { return view_.values.dtype(); }
    const SparseView& view() const { return view_; }

private:
    std::shared_ptr<const void> storage_;
    SparseView view_;
};

/// Every entry of `sparse`, zeros too.
Matrix to_dense(const SparseView& sparse);

}  // namespace mercer
