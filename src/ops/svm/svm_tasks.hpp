#pragma once

#include <atomic>

#include "ops/device/matrix_tasks.hpp"
#include "ops/svm/dual_batch.hpp"

namespace mercer::tasks {

/// Reads the decisions at held-out rows off the gradient of solved problems, as p - g + intercept.
///
/// A lone machine writes the decision. In one-vs-one, a row is a variable only of the machines that involve its true
/// class. If that class wins them all, no other can have as many votes. So a machine only marks the rows that lose, and
/// keeps its coefficients for a full vote on those later.
struct RecordHeldOut {
    struct Problem {
        const Index* slots;  ///< For each training row: its place in `results`, or -1.
        double intercept;
        /// The rows of LIBSVM's table of coefficients for each side; null for a lone machine.
        std::array<double*, 2> coefficients;
    };

    DualBatch batch;
    const Problem* problems;
    double* results;

    static constexpr double contested = 1;

    MERCER_PORTABLE Shape shape() const { return {batch.listed_count, batch.most_variables, 32}; }
    MERCER_PORTABLE void operator()(Index place, Index variable) const {
        const DualView problem(batch, place);
        const Problem& target = problems[problem.index];
        const auto v = static_cast<int>(variable);
        if (v >= problem.layout.distinct_rows()) return;
        const Index row = problem.layout.row(v);
        const int side = problem.layout.side(v);
        if (target.coefficients[side] != nullptr) target.coefficients[side][row] = problem.coefficients[v];
        if (target.slots[row] < 0) return;
        const double decision = problem.linear[v] - problem.gradient[v] + target.intercept;
        if (target.coefficients[side] == nullptr) {
            results[target.slots[row]] = decision;
        } else if ((decision > 0) != (side == 0)) {
            // Several machines may mark one row, all alike.
#ifdef __CUDA_ARCH__
            results[target.slots[row]] = contested;
#else
            std::atomic_ref(results[target.slots[row]]).store(contested, std::memory_order_relaxed);
#endif
        }
    }
};

/// Multiplies every bound of the listed problems by `factor`, and the coefficients of problem p by scales[p].
struct RescaleDual {
    DualBatch batch;
    double factor;
    const double* scales;

    MERCER_PORTABLE Shape shape() const { return {batch.listed_count, batch.most_variables, 8}; }
    MERCER_PORTABLE void operator()(Index place, Index v) const {
        const DualView problem(batch, place);
        if (v >= problem.layout.variables()) return;
        const double scale = scales[problem.index];
        problem.bounds[v] *= factor;
        problem.coefficients[v] *= scale;
        problem.gradient[v] += (scale - 1) * (problem.gradient[v] - problem.linear[v]);
    }
};

}  // namespace mercer::tasks
