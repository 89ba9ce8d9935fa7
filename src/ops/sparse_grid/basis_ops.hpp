#pragma once

#include <memory>
#include <vector>

#include "ops/sparse_grid/basis_plan.hpp"

namespace mercer {

/// A plan in the form that one device needs.
class PreparedBasis {
public:
    virtual ~PreparedBasis() = default;
};

/// Products with B_pj = scale_j × gain_p × φ_p(x_j), for the points p of a sparse grid and rows j.
///
/// Views and pointers are on the device, and no view is empty. *Packed* rows are (features + 1) × rows with a column
/// stride of 1: each feature in [0, 1], and last the scales.
class BasisOps {
public:
    virtual ~BasisOps() = default;

    virtual std::vector<FeatureRange> survey(MatrixView rows) const = 0;
    /// Null `scales` are 1.
    virtual void pack(MatrixView rows, const FeatureRange* ranges, const double* scales,
                      MutableMatrixView packed) const = 0;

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
