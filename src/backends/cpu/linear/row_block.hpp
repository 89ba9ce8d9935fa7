#pragma once

#include "ops/linear/row_block.hpp"

namespace mercer::cpu {

/// Reads each row once in a product, where it lies, and skips those of weight 0. Each thread adds into sums of its own,
/// so sparse rows need no transpose.
class CpuRowBlock final : public RowBlock {
public:
    using RowBlock::RowBlock;

    void multiply(MatrixView w, Problems live, MutableMatrixView out) const override;
    void add_transposed(MatrixView r, bool squares, MutableMatrixView out) const override;
    void add_normal(MatrixView weights, MatrixView v, Problems live, MutableMatrixView out) const override;
    void add_gram(MatrixView weights, Range some, MutableMatrixView out) const override;
};

}  // namespace mercer::cpu
