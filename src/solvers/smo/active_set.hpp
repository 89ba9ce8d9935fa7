#pragma once

#include <array>
#include <vector>

#include "solvers/smo/dual_state.hpp"

namespace mercer {

/// The variables of a lone problem that may still move, as a problem of their own: the shrinking of Joachims and
/// LIBSVM.
struct ActiveSet {
    /// The rounds of a smaller problem cost too little to be worth cutting down.
    static constexpr int fewest_worth_shrinking = 4096;

    explicit ActiveSet(const DualState& state);

    /// The status that the shrunk problem starts with.
    static DualStatus status_within(const DualStatus& whole);

    std::vector<double> coefficients;  ///< Of the whole problem.
    std::vector<int> variables;
    std::vector<Index> rows;
    std::array<Range, 2> segments;
    Matrix terms;  ///< With the gradient as the linear term: the gradient is all that rounds need of it.
};

}  // namespace mercer
