#pragma once

#include <array>

#include "ops/svm/smo_ops.hpp"

namespace mercer {

/// Kernel values for one problem, none of them stored: each update of the gradient is a kernel sum over the rows that
/// moved.
class RecomputedValues : public KernelValues {
public:
    RecomputedValues(const KernelSource& source, const DualLayout& layout);

    static double bytes_needed(const BatchShape& shape);

    void fill_blocks(const DualBatch& batch) override;
    void update_gradient(const DualBatch& batch) override;
    void subtract_product(const DualBatch& batch) override;

protected:
    const DualLayout& layout() const { return layout_; }
    /// The values of some rows with the problem's distinct rows, in the first columns of `out`.
    void compute_rows(RowChoice rows, MutableMatrixView out) const;
    /// gradient[v] += Σ_m weights[m] k(rows[m], row of v), for arrays on the device.
    virtual void add_sums(const DualBatch& batch, RowChoice rows, const double* weights);

private:
    DualLayout layout_;
    RowCosts costs_;
    /// Runs of variables whose rows are consecutive. If both sides are the same rows, only the first side's.
    std::vector<KernelRows::Choice> targets_;
};

}  // namespace mercer
