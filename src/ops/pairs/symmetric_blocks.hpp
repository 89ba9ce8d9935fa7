#pragma once

#include <vector>

#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// Products of the kernel matrix of some points with many columns, by BLAS on the blocks of its upper triangle. Each
/// block serves both of its places in the matrix.
class SymmetricBlocks {
public:
    /// Whether that is faster than fused sums, and the points fit the budget.
    static bool suits(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype, Index columns);
    /// Of the kept blocks.
    static Index kept_bytes(Index points, DType dtype);

    /// If `keeps`, a block is computed only for the first product.
    SymmetricBlocks(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype, bool keeps);

    /// out = K weights. Both are on the device.
    void apply(const Backend& backend, MatrixView weights, MutableMatrixView out, const ProgressCallback& progress);

private:
    struct PackedFactor {
        KernelPlan plan;
        std::vector<PackedPoints> runs;
    };

    void compute(const Backend& backend, std::size_t a, std::size_t b, MutableMatrixView block) const;

    Matrix points_;
    Factors factors_;
    std::vector<PointSet> sets_;
    std::vector<Range> runs_;  ///< Of points. A block pairs two of them.
    std::vector<PackedFactor> packed_;
    bool keeps_;
    std::vector<Matrix> kept_;
};

}  // namespace mercer
