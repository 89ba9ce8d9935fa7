#pragma once

#include <vector>

#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// Sums whose targets are their sources, prepared once. Each kernel value is computed once and used twice.
class SymmetricSum {
public:
    /// Whether the points are many enough to repay it, and few enough to stay on the device.
    static bool suits(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype);

    SymmetricSum(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype);

    /// For one column of weights. The views may live anywhere.
    void apply(const Backend& backend, MatrixView weights, MutableMatrixView out,
               const ProgressCallback& progress) const;

private:
    struct Term {
        PointSet set;
        KernelPlan plan;
        std::vector<PackedPoints> blocks;
    };

    Matrix points_;
    std::vector<Range> blocks_;  ///< A pair of them is one slice of time.
    std::vector<Term> terms_;
};

}  // namespace mercer
