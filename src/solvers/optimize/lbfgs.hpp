#pragma once

#include <deque>
#include <functional>

#include "core/numeric.hpp"
#include "ops/device/vectors.hpp"

namespace mercer {

struct Evaluation {
    double value = 0;  ///< Infinite or NaN where the function is undefined: the search backs away from there.
    double error = 0;  ///< How far rounding or sampling may have moved the value.
};

/// Sets the gradient at x. Both are one contiguous float64 column on the device, which every rank holds whole.
using Objective = std::function<Evaluation(MatrixView x, MutableMatrixView gradient)>;

struct LbfgsOptions {
    Index max_iterations = 500;
    /// The search has converged once the gradient's norm is at most this,
    double gradient_tol = 0;
    /// or once the last step gained, and the next one promises, at most this. If it is positive, so it has too once
    /// three steps together gain no more than the error of a value.
    double gain_tol = 0;
    /// Whether, by the curvature from an earlier search, the first step's promise alone may end this one.
    bool trusts_curvature = false;
    double longest_step = infinity;
    /// Bounds on x: two columns on the device, or empty.
    MatrixView lower = {};
    MatrixView upper = {};
    /// Called after each step, counted from 1, with the value reached. It may throw.
    std::function<void(Index iteration, double value)> on_step = {};
};

struct LbfgsResult {
    Evaluation reached;
    Index iterations = 0;
    double gradient_norm = 0;  ///< Without the variables that their bounds hold.
    bool converged = false;
};

/// Minimises a smooth function by limited-memory BFGS, projected onto bounds. The curvature that one search learns is
/// kept for the next, which pays if their functions are alike.
class Lbfgs {
public:
    /// For `size` variables. It keeps the last `memory` steps.
    Lbfgs(const Vectors& vectors, Index size, Index memory = 10);

    /// From and into `x`, which must lie within the bounds.
    LbfgsResult minimise(const Objective& objective, MutableMatrixView x, const LbfgsOptions& options);

private:
    struct Point;
    struct Direction;

    Direction direction_from(const Point& point, const LbfgsOptions& options) const;
    bool search_line(const Objective& objective, const Point& from, const Direction& direction,
                     const LbfgsOptions& options, Point& to) const;
    void remember(const Point& from, const Point& to);

    Vectors vectors_;
    Index memory_;
    /// Row 0 is the gradient. Rows 1 + 2k and 2 + 2k are a step s and the change y that it made to the gradient.
    mutable Matrix basis_;
    std::deque<Index> pairs_;  ///< The values of k in use, oldest first.
};

}  // namespace mercer
