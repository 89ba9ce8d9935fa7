#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "mercer/svm.hpp"
#include "solvers/smo/dual_solver.hpp"

namespace mercer {

/// A kind of SVM as an adapter onto the dual solver. It has a *machine*, one dual problem, per decision function.
/// Its rows are this rank's. With other ranks, all of them describe a machine at the same time.
class Formulation {
public:
    virtual ~Formulation() = default;

    /// `row_weights` stands in for `weights`, with 0 for the rows that are held out.
    virtual void describe(Index machine, std::span<const double> row_weights, const DualTerms& terms) const = 0;
    /// What multiplies the solution's coefficients and intercept.
    virtual double scale(const DualSolution& /*solution*/) const { return 1; }
    /// See `FitSummary::equivalents`. Asked only with two groups.
    virtual double equivalent(const DualSolution& /*solution*/) const { return 0; }

    const Communicator* ranks = nullptr;
    std::vector<Index> order;                  ///< The training rows, in the order that the solver takes them.
    std::vector<double> weights;               ///< Of those rows.
    std::vector<Range> segments;               ///< Of those rows.
    std::vector<std::array<int, 2>> machines;  ///< The segments of each.
    std::vector<Label> classes;                ///< For a classifier: that of each segment.
    double cost = 1;                           ///< A row's bound is this times its weight.
    DualOptions options;
};

// Each checks its arguments.

std::unique_ptr<Formulation> classification(const Communicator& ranks, Index rows, std::span<const Label> labels,
                                            const SvcOptions& options, std::span<const double> sample_weight);
/// `targets` must outlive the result.
std::unique_ptr<Formulation> regression(const Communicator& ranks, Index rows, std::span<const double> targets,
                                        const SvrOptions& options, std::span<const double> sample_weight);
std::unique_ptr<Formulation> novelty_detection(const Communicator& ranks, Index rows, const OneClassOptions& options,
                                               std::span<const double> sample_weight);

}  // namespace mercer
