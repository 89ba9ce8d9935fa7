#pragma once

#include "backends/cuda/device/speed.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer::cuda {

class CudaDenseOps final : public DenseOps {
public:
    explicit CudaDenseOps(const Gpu& gpu) : gpu_(gpu) {}

    void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const override;

    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override;
    void add_gram(double factor, MatrixView a, MutableMatrixView out) const override;
    bool factorise(MutableMatrixView matrix) const override;
    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const override;
    std::vector<double> diagonalise(MutableMatrixView matrix) const override;
    Index panel_width() const override { return speed_.float64_slowdown > 1 ? 4096 : 24576; }

    /// a b as `parts` terms, each over an equal run of a's columns, one below another in `out`. All are contiguous.
    void multiply_in_parts(MatrixView a, MatrixView b, int parts, MutableMatrixView out) const;

private:
    /// How many of the rows or columns of `out`'s operands one launch takes, at this many operations for each.
    Index per_launch(MatrixView out, Index operations) const;

    const Gpu& gpu_;
    Speed speed_{gpu_};
};

}  // namespace mercer::cuda
