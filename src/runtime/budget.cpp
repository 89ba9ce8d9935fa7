#include "runtime/budget.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <map>

#include "core/checks.hpp"
#include "core/system/host_memory.hpp"
#include "runtime/gpu.hpp"

namespace mercer {
namespace {

/// With an SVM's other arrays, this makes about 1 GB.
constexpr Index cache_per_thread = 950'000'000;
/// A small job is attempted however little memory seems to be free.
constexpr Index least_budget = Index{64} << 20;

/// Rounds down to three bits, so that small changes in the free memory leave a plan, and its results, as they were.
Index coarse(Index bytes) {
    const int dropped = std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bytes))) - 3, 0);
    return bytes >> dropped << dropped;
}

/// The rest is for the libraries' own memory.
Index default_limit(DeviceMemory memory) { return std::max(memory.available / 10 * 9, least_budget); }

bool is_roomy(DeviceMemory memory) { return memory.available / 4 * 3 >= memory.total / 2; }

/// Half of the device, whatever else runs there, until that is over three quarters of what is available.
Index default_working(DeviceMemory memory) {
    return is_roomy(memory) ? memory.total / 2 : std::max(coarse(memory.available / 4 * 3), least_budget);
}

/// To a half, an eighth and a sixty-fourth.
MemoryBudget shrunk(MemoryBudget budget, int failed_allocations) {
    const int halvings = failed_allocations * (failed_allocations + 1) / 2;
    budget.working = std::max(budget.working >> halvings, std::min<Index>(budget.working, least_budget / 8));
    budget.cache = std::min(budget.cache >> halvings, budget.working);
    return budget;
}

/// Measuring takes as long as a small call, so a reading that shows plenty of memory is reused for 100 ms.
DeviceMemory memory_of(MemorySpace space, bool afresh) {
    using Clock = std::chrono::steady_clock;
    struct Reading {
        DeviceMemory memory;
        Clock::time_point expiry;
    };
    thread_local std::map<int, Reading> readings;
    Reading& last = readings[space.is_host() ? -1 : space.gpu()];
    if (afresh || Clock::now() >= last.expiry || !is_roomy(last.memory)) {
        last = {space.is_host() ? DeviceMemory{total_host_memory(), available_host_memory()} : gpu_memory(space.gpu()),
                Clock::now() + std::chrono::milliseconds(100)};
    }
    return last.memory;
}

}  // namespace

MemoryBudget host_budget(DeviceMemory memory, int usable_cpus, const Claim& claim) {
    const ContextOptions& options = claim.options;
    MemoryBudget budget = MemoryBudget::of(options.max_memory);
    if (options.max_memory == 0) {
        // The cores that this call leaves are likely to run others like it, such as joblib's workers.
        const Index whole = default_working(memory);
        const Index by_cores = whole * std::min(options.threads, usable_cpus) / usable_cpus;
        budget = {.limit = default_limit(memory) / claim.ranks};
        budget.working = std::min(std::max(by_cores, 4 * least_budget), whole / claim.ranks);
        budget.cache = std::min(budget.working, cache_per_thread * std::min(options.threads, usable_cpus));
    }
    if (options.max_cache > 0) {
        budget.cache = std::min(options.max_cache, budget.limit);
        budget.working = std::max(budget.working, budget.cache);
    }
    return shrunk(budget, claim.failed_allocations);
}

MemoryBudget gpu_budget(DeviceMemory memory, const Claim& claim) {
    const Index given = claim.options.max_memory;
    const Index limit = default_limit(memory);
    if (given > 0 && given <= limit) return shrunk(MemoryBudget::of(given), claim.failed_allocations);
    const Index working = given > 0 ? coarse(limit) : default_working(memory);
    return shrunk(MemoryBudget{limit, working, working}.shared_among(claim.ranks), claim.failed_allocations);
}

MemoryBudget budget_on(MemorySpace space, const Claim& claim) {
    const DeviceMemory memory = memory_of(space, claim.failed_allocations > 0);
    return space.is_host() ? host_budget(memory, usable_cpu_count(), claim) : gpu_budget(memory, claim);
}

void require_useful_room(MemorySpace gpu, Index features) {
    // A tile of targets and one of sources, each as given and as packed, with room to spare.
    constexpr Index rows = 1024;
    const Index needed = std::max(rows * features * size_of(DType::float32), least_budget);
    const Index available = memory_of(gpu, false).available;
    if (available >= needed) return;
    throw AllocationFailure(fmt::format("the GPU has {} of free memory, and needs {} to be of use for this job",
                                        readable_size(available), readable_size(needed)));
}

}  // namespace mercer
