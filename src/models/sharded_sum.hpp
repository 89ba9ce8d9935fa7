#pragma once

#include <functional>
#include <optional>

#include "core/context_impl.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// A reduction at this rank's targets, over the sources and weights that it is given.
using LocalSum = std::function<Matrix(const Context&, MatrixView sources, std::optional<MatrixView> weights)>;

/// The same over the sources of all the ranks. They visit in as many turns as there are ranks, so that a rank never
/// holds more than about one share beside its own. `space` is where the inputs are.
Matrix sum_over_ranks(const Context& context, Reduction reduction, MatrixView sources,
                      std::optional<MatrixView> weights, MemorySpace space, const LocalSum& local_sum);

}  // namespace mercer
