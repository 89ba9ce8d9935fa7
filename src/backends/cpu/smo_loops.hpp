#pragma once

#include <span>

#include "ops/smo_ops.hpp"

// The vector loops of the dual solver, each for one thread.

namespace mercer::cpu {

struct Variables {
    int count = 0;
    const double* bounds = nullptr;
    const double* coefficients = nullptr;
    const double* gradient = nullptr;
};

/// Sets `highest` and `lowest`.
void find_extremes(const Variables& variables, DualStatus& status);

/// bins[v] = smo::urgency_bin of variable v.
void find_urgency_bins(const Variables& variables, const Round& round, std::int16_t* bins);

/// A working set's own small problem.
struct SetProblem {
    DType dtype = DType::float64;
    const void* block = nullptr;  ///< Aligned, with finite values up to `stride`.
    Index stride = 0;
    std::span<const double> bounds;
    std::span<const double> gradient;
    std::span<double> coefficients;
};

/// Takes SMO steps until the set meets the round's tolerance or its steps are spent, and returns their number.
int run_smo(const SetProblem& problem, const Round& round);

/// gradient[j] += Σ_m weights[m] rows[m][j] for j in `columns`, in float64 whatever the rows' type.
void add_weighted_rows(DType dtype, std::span<const void* const> rows, const double* weights, Range columns,
                       double* gradient);

}  // namespace mercer::cpu
