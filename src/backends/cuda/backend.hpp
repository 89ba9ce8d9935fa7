#pragma once

#include <memory>

#include "mercer/context.hpp"
#include "ops/backend.hpp"

namespace mercer::cuda {

/// `ordinal` is that of a card in `inventory()`.
std::shared_ptr<const Backend> make_backend(int ordinal, const ContextOptions& options);

}  // namespace mercer::cuda
