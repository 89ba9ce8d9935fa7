#pragma once

#include <memory>
#include <string>

#include "ops/device/backend.hpp"

namespace mercer::cpu {

std::shared_ptr<const Backend> make_backend(int threads, const MemoryBudget& budget);

/// See `Backend::operations_per_slice`.
constexpr double operations_per_slice(int threads) { return 6e9 * threads; }

/// The processor, its threads, and the vector instructions in use.
std::string describe();

}  // namespace mercer::cpu
