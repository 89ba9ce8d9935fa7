#pragma once

#include "ops/device/dense_ops.hpp"

namespace mercer::cpu {

class CpuDenseOps final : public DenseOps {
public:
    explicit CpuDenseOps(int threads) : threads_(threads) {}

    void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const override;
    void combine(std::span<const double> factors, MatrixView x, std::span<const double> keeps,
                 MutableMatrixView out) const override;
    void apply(Rule rule, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override;

    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override;
    void add_gram(double factor, MatrixView a, MutableMatrixView out) const override;
    bool factorise(MutableMatrixView matrix) const override;
    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const override;
    Index panel_width() const override { return 256; }

private:
    int threads_;
};

}  // namespace mercer::cpu
