#pragma once

#include <memory>

#include "ops/device/matrix_tasks.hpp"
#include "ops/sparse_grid/basis_plan.hpp"

namespace mercer {
namespace tasks {

/// Column j of `packed` = the features of row j, each mapped to [0, 1], and then scales[j], or 1 if `scales` is null.
struct PackRows {
    MatrixView rows;
    const FeatureRange* ranges;
    const double* scales;
    MutableMatrixView packed;

    MERCER_PORTABLE Shape shape() const { return {rows.rows(), 1, rows.cols()}; }
    MERCER_PORTABLE void operator()(Index j, Index /*col*/) const {
        for (Index k = 0; k < rows.cols(); ++k) set_element(packed, k, j, ranges[k].to_unit(rows(j, k)));
        set_element(packed, rows.cols(), j, scales == nullptr ? 1 : scales[j]);
    }
};

}  // namespace tasks

/// A plan in the form that one device needs.
class PreparedBasis {
public:
    virtual ~PreparedBasis() = default;
};

/// Products with B_pj = scale_j × gain_p × φ_p(x_j), for the points p of a sparse grid and rows j.
/// Views are on the device and not empty. Packed rows come from `tasks::PackRows`, and have a column stride of 1.
class BasisOps {
public:
    virtual ~BasisOps() = default;

    /// For packed rows of this type. Any thread may use the result.
    virtual std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan, DType dtype) const = 0;

    /// values = Bᵀ coefficients
    virtual void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                          MutableMatrixView values) const = 0;
    /// sums += factor × B values, with the same bits each time. The sums are float64.
    virtual void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                            MutableMatrixView sums) const = 0;
};

}  // namespace mercer
