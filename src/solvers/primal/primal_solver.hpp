#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/linear/design_matrix.hpp"

// Minimises penalty(w) + C Σ_i weight_i f_i(w·x_i), where f_i is the distance to an interval or its square, and the
// penalty is |w|²/2 or Σ |w_j|. The loss or the penalty must be squared.
//
// A semismooth Newton method with an exact line search (as Keerthi and DeCoste's) minimises the squared terms. A term
// that is not squared is smoothed by the method of multipliers, whose σ grows as it goes. The loss's derivatives a give
// the dual bound -loss*(a) - penalty*(-Xᵀa), and a problem ends when its objective, computed afresh, is close to that.

namespace mercer {

/// Spans are on the host, with a number for each of this rank's rows.
struct PrimalProblems {
    /// What a regression aims at. With `classes`, each row's class, counted from 0.
    std::span<const double> targets;
    double epsilon = 0;
    /// A problem for each of these against the rest. None for a regression.
    Range classes = {};
    double c = 1;
    std::span<const double> weights = {};  ///< 1 if empty.
    std::span<const double> positive_weights =
        {};  ///< In their place, where a row's own class stands against the rest.
    bool is_loss_squared = true;
    bool is_penalty_squared = true;
};

struct PrimalOptions {
    double tol = 1e-4;  ///< On the duality gap over the objective.
    Index max_steps = 1000;
    bool has_room_for_factors = true;  ///< A square matrix over the features for each problem, on every rank.
    std::function<void(double)> progress = [](double) {};
};

struct PrimalSolution {
    std::vector<double> weights;  ///< Those of one problem after another.
    Index steps = 0;              ///< The most of any problem.
    double gap = 0;               ///< The largest.
};

/// The device's memory that the solver needs for each problem, beside the rows and the factors.
Index primal_bytes(Index local_rows, Index cols);

/// For at most `tasks::most_problems`. Throws `InvalidArgument` if the objective overflows.
PrimalSolution solve_primal(const DesignMatrix& x, const PrimalProblems& problems, const PrimalOptions& options);

}  // namespace mercer
