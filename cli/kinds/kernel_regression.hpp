#pragma once

#include <string>
#include <vector>

#include "kinds/regressor.hpp"
#include "mercer/kernel_regression.hpp"

// What gp, kernel-ridge and rbf share.

namespace mercer::cli {

/// A regressor that is a weighted sum of kernels. Of several targets, the program takes none.
class ExpansionPredictor : public Regressor {
public:
    ExpansionPredictor(KernelExpansion expansion, const io::Schema& schema);

    std::string device(const Context& context, const Table& table) const override;
    void warn_of_poor_fit(const Context& context, const Table& training) const override;

private:
    KernelExpansion expansion_;
};

/// --solver and --tol.
void add_solver_options(Command& command, LinearSolver& solver, double& tol);
void add_summary(Report& report, const SolveSummary& summary);
void warn_unless_solved(const SolveSummary& summary);

/// Of the band that holds 95% of a normal distribution, in deviations.
inline constexpr double half_width_95 = 1.959964;

std::string plot_band(const Context& context, const io::StoredModel& stored, const Table& training);

}  // namespace mercer::cli
