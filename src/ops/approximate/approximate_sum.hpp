#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "ops/approximate/sorted_sum.hpp"

namespace mercer {

enum class SumMethod : std::uint8_t {
    exact,            ///< All pairs.
    tiles,            ///< The pairs in nearby tiles, for any decaying kernel.
    gauss_transform,  ///< The fast Gauss transform, for a Gaussian in up to three dimensions.
};

/// out(j, r) = Σ_i weights(i, r) k(sources_i, targets_j), to within `tol`. The views may live on the host or on the
/// device, and `out` has the precision to work in.
///
/// Each term and pair of chunks takes the method that is estimated to be fastest, or the `preferred` one wherever
/// that keeps the bound. Returns those that were used.
std::set<SumMethod> approximate_sum(const Backend& backend, const Kernel& kernel, const PairOperator::Targets& targets,
                                    MatrixView sources, MatrixView weights, MutableMatrixView out, SumTolerance tol,
                                    const ProgressCallback& progress, std::optional<SumMethod> preferred = {});

/// The cost by near tiles over that by all pairs, for a sum of some points on the device with themselves and weights of
/// about 1. It is 1 where tiles cannot be expected to gain. `poll` is called now and then, and may throw.
double near_tile_fraction(const Backend& backend, const Kernel& kernel, MatrixView points, SumTolerance tol,
                          const std::function<void()>& poll);

}  // namespace mercer
