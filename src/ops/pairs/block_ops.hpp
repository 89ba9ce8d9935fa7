#pragma once

#include "math/sparse_pairs.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

template <class Void>
BasicMatrixView<Void> transposed(BasicMatrixView<Void> view) {
    return {view.data(), view.dtype(), view.cols(), view.rows(), view.col_stride(), view.row_stride(), view.space()};
}

/// Kernel values that no fused loop makes, and sums over stored ones. Everything is on the device.
class BlockOps {
public:
    virtual ~BlockOps() = default;

    /// out(i, j) = k(a_i, b_j), for `a` listed by point and `b` by feature. `out` is contiguous float64.
    virtual void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                              MutableMatrixView out) const = 0;
    /// out(j, r) += Σ_i weights(i, r) values(i, j), in order. `values` has contiguous rows, and `out` is float64.
    virtual void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const = 0;
};

}  // namespace mercer
