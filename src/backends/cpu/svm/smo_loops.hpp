#pragma once

#include <span>

#include "ops/svm/dual_batch.hpp"

// The vector loops of the dual solver, each for one thread.

namespace mercer::cpu {

/// The highest is NaN if any gradient is not finite.
smo::Extremes find_extremes(const DualView& problem, int group);

/// bins[v] = the bin of `smo::Urgency`, for the variables of a group.
void find_urgency_bins(const DualView& problem, int group, smo::Urgency urgency, int* bins);

/// Takes SMO steps within the working set, on a copy of its coefficients, and returns their number.
/// The set's block is aligned, with finite values up to its capacity.
int run_smo(const DualView& problem, std::span<double> coefficients);

/// gradient[j] += Σ_m weights[m] rows[m][j] for j in `columns`, in float64 whatever the rows' type.
void add_weighted_rows(DType dtype, std::span<const void* const> rows, const double* weights, Range columns,
                       double* gradient);

}  // namespace mercer::cpu
