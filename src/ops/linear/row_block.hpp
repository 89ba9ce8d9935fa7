#pragma once

#include <optional>

#include "mercer/samples.hpp"
#include "ops/linear/column_matrix.hpp"
#include "ops/linear/product_tasks.hpp"

namespace mercer {

Samples rows_of(const Samples& x, Range rows);

/// Some rows X of a linear model on one device, with one more feature whose value is `bias`. The products here are
/// tasks, which suit a GPU. `LossOps::row_block` may give a subclass with a back end's own loops.
///
/// Other matrices are float64 and on the device, with contiguous columns. Sums have a fixed order.
class RowBlock {
public:
    /// `x` must outlive this. Rows that are on the device already, and contiguous, are not copied.
    RowBlock(const Backend& backend, const Samples& x, double bias);
    RowBlock(const RowBlock&) = delete;
    RowBlock& operator=(const RowBlock&) = delete;
    virtual ~RowBlock() = default;

    /// out = X w in the live columns, and 0 in the others.
    virtual void multiply(MatrixView w, Problems live, MutableMatrixView out) const;
    /// out += Xᵀ r, where the entries of X may be squared.
    virtual void add_transposed(MatrixView r, bool squares, MutableMatrixView out) const;
    /// out(:, k) += Xᵀ diag(weights(:, k)) X v(:, k), in the live columns.
    virtual void add_normal(MatrixView weights, MatrixView v, Problems live, MutableMatrixView out) const;
    /// The lower triangle of `out` += Xᵀ diag(weights) X over some rows, for a column of weights that are not negative.
    virtual void add_gram(MatrixView weights, Range some, MutableMatrixView out) const;

protected:
    const Backend& backend() const { return backend_; }
    const tasks::DesignRows& rows() const { return rows_; }

private:
    /// Sparse rows, cut into slabs that are each transposed.
    struct SlabColumns {
        Index slabs;
        DeviceSparse columns;
    };
    const SlabColumns& slab_columns() const;

    const Backend& backend_;
    Samples given_;
    DeviceArray<Index> starts_;
    DeviceArray<std::int32_t> columns_;
    Matrix values_;
    tasks::DesignRows rows_;
    mutable std::optional<SlabColumns> slab_columns_;  ///< Made on first use.
};

}  // namespace mercer
