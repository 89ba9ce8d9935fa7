#pragma once

#include <array>
#include <span>

#include "core/context_impl.hpp"
#include "ops/smo_ops.hpp"

// Solves many problems of the form
//
//     minimise ½ βᵀKβ - pᵀβ   over β_v between 0 and bound_v,   with Σ β_v held at its starting value,
//
// where K(v, w) is the kernel of the rows that the variables v and w stand for. The sign of a bound plays the
// part of LIBSVM's y_v: β = yα. With the gradient g = p - Kβ, a problem is solved when its violation,
//
//     max {g_v : β_v can rise} - min {g_v : β_v can fall},
//
// is at most the tolerance, which is LIBSVM's rule. The decision function is Σ_v β_v k(x_v, x) + intercept.
//
// The rows come in segments, and a problem covers two of them: two classes for a classifier, the same rows
// twice for regression, one segment and an empty one for novelty detection. A row that a fold holds out has
// the bound 0, so it never moves while its gradient still follows its decision value.

namespace mercer {

/// One problem's arrays, a value per variable, for a formulation to fill.
struct DualTerms {
    std::span<double> bounds;
    std::span<double> linear;  ///< p.
    std::span<double> start;   ///< A feasible β; zero unless written.
};

struct DualSolution {
    std::span<const double> coefficients;
    double intercept = 0;
    double objective = 0;
    double violation = 0;  ///< From a gradient computed afresh.
    Index steps = 0;
};

/// A formulation: it describes its problems one at a time, as they are needed, and takes their solutions.
/// `describe` and `accept` are called from several threads at once, for different problems.
class DualProblems {
public:
    virtual ~DualProblems() = default;

    virtual Index count() const = 0;
    virtual std::array<int, 2> segments(Index problem) const = 0;
    virtual void describe(Index problem, const DualTerms& terms) const = 0;
    virtual void accept(Index problem, const DualSolution& solution) = 0;
};

struct DualOptions {
    double tolerance = 1e-3;
    Index max_steps = -1;  ///< Per problem. Negative: max(1e7, 100 × its variables).
};

/// Solves the problems in as few batches as fit the memory budget. Those of a batch share kernel values.
void solve_duals(const Context::Impl& context, const Backend& backend, const KernelSource& source,
                 DualProblems& problems, const DualOptions& options);

}  // namespace mercer
