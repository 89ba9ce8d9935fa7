#pragma once

#include <memory>
#include <vector>

#include "core/context_impl.hpp"
#include "mercer/density.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// As the public function, for finite rows on the host.
std::vector<double> sheather_jones(const Context::Impl& context, const Backend& backend, MatrixView x,
                                   const SheatherJonesOptions& options);

/// The multiply-adds that it takes on a device, roughly.
double sheather_jones_operations(Index rows, Index cols, const SheatherJonesOptions& options);

}  // namespace mercer
