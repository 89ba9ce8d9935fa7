#pragma once

#include <functional>
#include <span>
#include <vector>

#include "solvers/smo/dual_rounds.hpp"

namespace mercer {

/// The stopping rule. It takes a batch from a fresh gradient to one that meets the tolerance, or that no more steps
/// can improve.
class DualConvergence {
public:
    using Progress = std::function<void(double, const CatchUp&)>;

    /// The last two are of the kernel values.
    DualConvergence(DualRounds& solver, DualState& state, const DualOptions& options, double largest_value, DType dtype)
        : solver_(solver), state_(state), options_(options), largest_value_(largest_value), dtype_(dtype) {}

    /// `steps_taken` has what each problem has already spent of `max_steps`.
    std::vector<DualSolution> run(std::span<const Index> steps_taken, const Progress& progress);
    /// Of those solutions.
    std::span<const DualSums> sums() const { return sums_; }

private:
    void start(std::span<const Index> steps_taken);
    bool any_misses() const;
    void meet_tolerances(const DualRounds::Observer& observe);
    bool tighten(std::span<const DualSolution> solutions);

    DualRounds& solver_;
    DualState& state_;
    const DualOptions& options_;
    double largest_value_;
    DType dtype_;
    std::vector<double> tolerances_;  ///< For each problem, in the gradient's own units.
    std::vector<DualSums> sums_;
};

}  // namespace mercer
