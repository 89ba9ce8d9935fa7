#pragma once

#include <optional>

#include "core/communicator.hpp"
#include "mercer/kernel.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// Float32 rows with nearly the kernel matrix of this rank's float64 rows `x`, on which a solver can take its steps.
/// If the kernel depends only on differences, the rows are centred before they are rounded.
///
/// There are none, on any rank, if a row is not finite or if float32 lacks the range or the digits for them.
std::optional<Matrix> float32_copy(const Backend& backend, const Communicator& ranks, const Kernel& kernel,
                                   MatrixView x);

}  // namespace mercer
