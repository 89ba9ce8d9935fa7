#pragma once

#include "ops/pairs/block_ops.hpp"

namespace mercer::cpu {

class CpuBlockOps final : public BlockOps {
public:
    explicit CpuBlockOps(int threads) : threads_(threads) {}

    void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                      MutableMatrixView out) const override;
    void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const override;
    void multiply_values(MatrixView from, MutableMatrixView to) const override;
    void add_log_sums_of_products(const PlainFactor* factors, Index count, double scale, MatrixView weights,
                                  MutableMatrixView out) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
