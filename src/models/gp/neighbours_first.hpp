#pragma once

#include "models/gp/checked_variances.hpp"
#include "models/gp/local_variances.hpp"

namespace mercer {

/// Gives what `solves` does, but first tries ever more neighbours, where those cost far less. Only the rows whose error
/// they cannot bound within the tolerance are solved. The arguments must outlive the result.
SolvedVariances neighbours_first(const Vectors& vectors, LocalVariances& local, const SolvedVariances& solves,
                                 const ProgressCallback& progress);

}  // namespace mercer
