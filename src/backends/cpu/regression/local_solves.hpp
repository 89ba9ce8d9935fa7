#pragma once

#include "ops/neighbours/regression_tasks.hpp"

namespace mercer::cpu {

/// The task by LAPACK, which is faster from this many neighbours on. Where a matrix is not positive definite, its
/// variance is NaN.
inline constexpr Index fewest_for_lapack = 32;
void solve_by_lapack(int threads, const tasks::SolveLocalMatrices& task);

}  // namespace mercer::cpu
