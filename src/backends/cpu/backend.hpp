#pragma once

#include <memory>
#include <string>

#include "mercer/context.hpp"
#include "ops/backend.hpp"

namespace mercer::cpu {

std::shared_ptr<const Backend> make_backend(const ContextOptions& options);

/// See `Backend::operations_per_slice`.
constexpr double operations_per_slice(int threads) { return 6e9 * threads; }

/// The processor, its threads, and the vector instructions in use.
std::string describe();

}  // namespace mercer::cpu
