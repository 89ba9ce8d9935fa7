#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/communicator.hpp"
#include "ops/svm/smo_ops.hpp"

// Solves many problems of the form
//
//     minimise ½ βᵀKβ - pᵀβ   over β_v between 0 and bound_v,   with Σ β_v held at its starting value,
//
// where K(v, w) is the kernel of the rows that the variables v and w stand for. The sign of a bound plays the
// part of LIBSVM's y_v: β = yα. With the gradient g = p - Kβ, a problem is solved when its violation,
//
//     max {g_v : β_v can rise} - min {g_v : β_v can fall},
//
// is at most the tolerance times the problem's unit. With a unit of 1 that is LIBSVM's rule. The decision function is
// Σ_v β_v k(x_v, x) + intercept.
//
// The rows come in segments, and a problem covers two of them: two classes for a classifier, the same rows
// twice for regression, one segment and an empty one for novelty detection. In the nu formulations each of the two
// sides is a group that holds its own sum, and has its own violation. A row that a fold holds out has the bound 0, so
// it never moves while its gradient still follows its decision value.

namespace mercer {

struct ShardedSource;

/// One problem's arrays, a value per variable, for a formulation to fill.
struct DualTerms {
    std::span<double> bounds;
    std::span<double> linear;  ///< p.
    std::span<double> start;   ///< A feasible β; zero unless written.
};

struct DualSolution {
    /// The gradient of each group's free variables, or of the only group's twice. The intercept is their mean.
    std::array<double, 2> levels = {};
    double objective = 0;
    double amplitude = 0;  ///< ‖β‖ times the largest kernel value: about how much Kβ can vary.
    double unit = 1;       ///< What the tolerance is relative to.
    double violation = 0;  ///< In that unit, from a gradient computed afresh.
    Index steps = 0;

    double intercept() const { return (levels[0] + levels[1]) / 2; }
};

/// Some problems, solved for one of the factors. Their coefficients and gradients are still on the device.
struct SolvedWave {
    const Backend& backend;
    const DualBatch& batch;  ///< With all the problems listed.
    Index factor = 0;        ///< Its place in `DualOptions::bound_factors`.
    std::span<const Index> problems;
    std::span<const DualLayout> layouts;
    std::span<const DualSolution> solutions;

    /// One of the batch's arrays with a value per variable.
    std::vector<double> download(const double* values) const {
        std::vector<double> copy(layouts.back().offset + layouts.back().variables());
        backend.download(values, copy.data(), std::ssize(copy) * Index{sizeof(double)});
        return copy;
    }
};

/// Brings a batch's coefficients up to date with a shrunk problem that is being solved in its place.
using CatchUp = std::function<void()>;

/// What is known of a start that an earlier solve of the same problem left.
struct EarlierSolve {
    Index steps = 0;  ///< They count against `DualOptions::max_steps`.
    /// Its nonzero coefficients, if it is expected to meet the tolerance as it is.
    std::optional<Index> support = {};
};

/// Describes its problems one at a time, as they are needed, and takes their solutions.
class DualProblems {
public:
    virtual ~DualProblems() = default;

    virtual Index count() const = 0;
    virtual std::array<int, 2> segments(Index problem) const = 0;
    /// Called from several threads at once, for different problems.
    virtual void describe(Index problem, const DualTerms& terms) const = 0;
    virtual EarlierSolve earlier_solve(Index /*problem*/) const { return {}; }
    virtual void take(const SolvedWave& wave) = 0;
    /// Called between rounds. The wave has feasible coefficients, and no solutions yet.
    virtual void observe(const SolvedWave& /*wave*/, const CatchUp& /*catch_up*/) {}
};

struct DualOptions {
    double tolerance = 1e-3;
    /// A problem's unit is `largest_unit`, or the size that `size_of` finds in its solution if that is less.
    double largest_unit = 1;
    double (*size_of)(const DualSolution&) = nullptr;
    Index max_steps = -1;  ///< Per problem and factor. Negative: max(1e7, 100 × its variables).
    int groups = 1;
    bool shrinking = true;
    /// Each problem is solved with its bounds times each of these in turn, starting from the solution before. They
    /// ascend from 1. With two groups, their sums grow by the same factors.
    std::vector<double> bound_factors = {1};
};

/// Solves the problems in as few batches as fit the memory budget. Those of a batch share kernel values.
/// `progress` gets the fraction that is done, and may throw to stop the work.
void solve_duals(const KernelSource& source, DualProblems& problems, const DualOptions& options,
                 const std::function<void(double)>& progress);

/// The same for rows that are sharded: one problem at a time, and for the first factor alone. Every rank describes and
/// takes its own variables, and all get the same solutions.
void solve_sharded_duals(const ShardedSource& source, DualProblems& problems, const DualOptions& options,
                         const std::function<void(double)>& progress);

}  // namespace mercer
