#pragma once

#include <memory>

#include "ops/device/backend.hpp"

// `ordinal` is that of a GPU in `inventory()`.

namespace mercer::cuda {

std::shared_ptr<const Backend> make_backend(int ordinal, int threads, const MemoryBudget& budget);

DeviceMemory memory_of(int ordinal);

}  // namespace mercer::cuda
