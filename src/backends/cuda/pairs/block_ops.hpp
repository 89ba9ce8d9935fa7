#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/pairs/block_ops.hpp"

namespace mercer::cuda {

class CudaBlockOps final : public BlockOps {
public:
    explicit CudaBlockOps(const Gpu& gpu) : gpu_(gpu) {}

    void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                      MutableMatrixView out) const override;
    void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const override;
    void multiply_values(MatrixView from, MutableMatrixView to) const override;
    void add_log_sums_of_products(const PlainFactor* factors, Index count, double scale, MatrixView weights,
                                  MutableMatrixView out) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
