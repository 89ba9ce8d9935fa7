#pragma once

#include <atomic>
#include <cmath>
#include <vector>

#include "ops/device/backend.hpp"
#include "ops/device/matrix_tasks.hpp"
#include "ops/svm/dual_batch.hpp"

namespace mercer {

/// The kernel sums of one-vs-one machines at some rows. Each class's support vectors give one sum per other class, and
/// a decision adds two of those.
struct PairSums {
    const double* sums = nullptr;  ///< Per row: classes × (classes - 1).
    const double* intercepts = nullptr;
    Index rows = 0;
    Index classes = 0;

    MERCER_PORTABLE Index pairs() const { return classes * (classes - 1) / 2; }
    MERCER_PORTABLE Index pair(Index a, Index b) const { return a * (2 * classes - a - 1) / 2 + b - a - 1; }
    /// For a < b. Positive for class a.
    MERCER_PORTABLE double decision(Index row, Index a, Index b) const {
        const double* row_sums = sums + row * classes * (classes - 1);
        return intercepts[pair(a, b)] + (row_sums[a * (classes - 1) + b - 1] + row_sums[b * (classes - 1) + a]);
    }
};

/// The place of the class that each row elects; NaN where a decision is not finite.
std::vector<double> winners(const Backend& backend, const PairSums& sums);

namespace tasks {

/// Writes each class's decisions against the later classes.
struct WriteDecisions {
    PairSums from;
    double* decisions;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 4 * from.classes}; }
    MERCER_PORTABLE void operator()(Index row, Index a) const {
        for (Index b = a + 1; b < from.classes; ++b) {
            decisions[row * from.pairs() + from.pair(a, b)] = from.decision(row, a, b);
        }
    }
};

/// Counts each class's wins; -1 if a decision is not finite.
struct CountVotes {
    PairSums from;
    int* votes;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 4 * from.classes}; }
    MERCER_PORTABLE void operator()(Index row, Index candidate) const {
        int wins = 0;
        bool finite = true;
        for (Index other = 0; other < from.classes; ++other) {
            if (other == candidate) continue;
            const double decision =
                candidate < other ? from.decision(row, candidate, other) : from.decision(row, other, candidate);
            wins += (decision > 0) == (candidate < other) ? 1 : 0;
            finite = finite && std::isfinite(decision);
        }
        votes[row * from.classes + candidate] = finite ? wins : -1;
    }
};

/// Finds each row's first class with the most votes; NaN if any count is negative.
struct Elect {
    const int* votes;
    Index rows;
    Index classes;
    double* winners;

    MERCER_PORTABLE Shape shape() const { return {rows, 1, classes}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const int* row_votes = votes + row * classes;
        Index best = 0;
        bool valid = true;
        for (Index c = 0; c < classes; ++c) {
            best = row_votes[c] > row_votes[best] ? c : best;
            valid = valid && row_votes[c] >= 0;
        }
        winners[row] = valid ? static_cast<double>(best) : std::numeric_limits<double>::quiet_NaN();
    }
};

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

}  // namespace tasks
}  // namespace mercer
