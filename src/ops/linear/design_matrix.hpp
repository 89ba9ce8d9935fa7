#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ops/device/vectors.hpp"
#include "ops/linear/row_block.hpp"

namespace mercer {

/// The rows X of a linear model, of which each rank has some, with one more feature whose value is `bias`. They are cut
/// into blocks. Those that fit the budget stay on the device, and the others stream through it in every product.
///
/// A matrix with a row for each feature is the same on all ranks. One with a row for each row of X is this rank's own.
class DesignMatrix {
public:
    struct Plan {
        Index problems = 1;  ///< The most columns of a product.
        Index bytes = 0;     ///< For the rows.
    };

    /// `x` must outlive this. `poll` is called before each block's work, and may throw.
    DesignMatrix(const Backend& backend, const Communicator& ranks, const Samples& x, double bias, const Plan& plan,
                 std::function<void()> poll);

    const Backend& backend() const { return backend_; }
    const Communicator& ranks() const { return ranks_; }
    void poll() const { poll_(); }

    Index local_rows() const { return x_.rows(); }
    Index cols() const { return x_.cols() + 1; }
    double bias() const { return bias_; }
    /// Over all the ranks.
    double total_rows() const { return total_rows_; }
    double entries_per_row() const { return entries_per_row_; }

    /// out = X w in the live columns, and 0 in the others.
    void multiply(MatrixView w, Problems live, MutableMatrixView out) const;
    /// out = Xᵀ r.
    void multiply_transposed(MatrixView r, const ColumnMatrix& out) const;

    // These are about H_k = Xᵀ diag(weights(:, k)) X.

    /// out(:, k) = H_k v(:, k) in the live columns, and 0 in the others.
    void multiply_normal(MatrixView weights, MatrixView v, Problems live, const ColumnMatrix& out) const;
    /// out(:, k) is the diagonal of H_k.
    void normal_diagonal(MatrixView weights, const ColumnMatrix& out) const;
    /// The upper triangle of H, for one column of weights.
    Matrix normal_matrix(MatrixView weights) const;

private:
    struct Block {
        Range rows;
        std::unique_ptr<const RowBlock> kept;  ///< Null if it streams.
    };

    /// Calls visit(block, its part of `per_row`) for each block.
    template <class View, class Visit>
    void for_blocks(View per_row, const Visit& visit) const;
    template <class Visit>
    void sum_blocks(MatrixView per_row, const ColumnMatrix& out, const Visit& visit) const;

    const Backend& backend_;
    const Communicator& ranks_;
    Samples x_;
    double bias_;
    std::function<void()> poll_;
    double total_rows_;
    double entries_per_row_;
    std::vector<Block> blocks_;
};

}  // namespace mercer
