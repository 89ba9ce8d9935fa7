#pragma once

#include "core/memory_budget.hpp"
#include "mercer/context.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// What a call asks of a device's memory.
struct Claim {
    const ContextOptions& options;  ///< With `threads` resolved.
    int ranks = 1;                  ///< Those that use the device, and so divide it.
    int failed_allocations = 0;
};

MemoryBudget host_budget(DeviceMemory memory, int usable_cpus, const Claim& claim);
MemoryBudget gpu_budget(DeviceMemory memory, const Claim& claim);

/// One of those two, from the memory that is available now.
MemoryBudget budget_on(MemorySpace space, const Claim& claim);

/// Throws `AllocationFailure` if a GPU has so little free memory that rows of this many features would pass through it
/// in tiny pieces, more slowly than on the CPU.
void require_useful_room(MemorySpace gpu, Index features);

}  // namespace mercer
