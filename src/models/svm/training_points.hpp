#pragma once

#include <memory>
#include <span>
#include <string>

#include "ops/point_set.hpp"
#include "solvers/dual_solver.hpp"

namespace mercer {

/// The rows of an SVM fit, checked, reordered and placed on the device that suits the job.
class TrainingPoints {
public:
    /// Row i of the set is row order[i] of `x`.
    TrainingPoints(const Context& context, const Kernel& kernel, MatrixView x, std::span<const Index> order,
                   DType dtype);

    void solve(std::span<const Range> segments, DualProblems& problems, const DualOptions& options) const;

    /// About how far one kernel value may be off.
    double rounding() const;

    /// A host copy of these rows of `x`, in the set's precision.
    Matrix rows_on_host(std::span<const Index> rows) const;
    std::string device() const { return backend_->name(); }

private:
    const Context::Impl& context_;
    MatrixView x_;
    DType dtype_;
    std::shared_ptr<const Backend> backend_;
    PointSet set_;
};

}  // namespace mercer
