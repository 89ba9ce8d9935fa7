#include "core/system/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "core/checks.hpp"
#include "core/memory_budget.hpp"
#include "core/numeric.hpp"
#include "core/system/cgroup.hpp"
#include "mercer/context.hpp"

namespace mercer {
namespace {

constexpr Index no_limit = std::numeric_limits<Index>::max();

Index limit_on(int resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 ? static_cast<Index>(std::min<rlim_t>(limit.rlim_cur, no_limit)) : no_limit;
}

}  // namespace

std::shared_ptr<void> allocate_host(Index bytes) {
    constexpr Index cache_line = 64;
    constexpr Index huge_page = Index{2} << 20;
    const bool large = bytes >= 2 * huge_page;
    const Index alignment = large ? huge_page : cache_line;
    const Index size = round_up(std::max<Index>(bytes, 1), alignment);

    void* memory = size <= total_host_memory() ? std::aligned_alloc(alignment, size) : nullptr;
    if (memory == nullptr) {
        throw AllocationFailure(fmt::format("cannot allocate {} on a machine with {} of memory", readable_size(bytes),
                                            readable_size(total_host_memory())));
    }
#ifdef MADV_HUGEPAGE
    // Faulting in small pages takes longer than computing the kernel values that fill them.
    if (large) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return {memory, std::free};
}

Index total_host_memory() {
    static const Index total = std::min(Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
                                        process_cgroup().memory_limit().value_or(no_limit));
    return std::min({total, limit_on(RLIMIT_AS), limit_on(RLIMIT_DATA)});
}

Index available_host_memory() {
    constexpr Index kilobyte = 1024;
    Index bytes = std::min(total_host_memory(), process_cgroup().available_memory().value_or(no_limit));
    if (const auto free = sum_of_fields("/proc/meminfo", {"MemAvailable:"})) bytes = std::min(bytes, *free * kilobyte);
    for (const auto& [limit, field] : {std::pair{limit_on(RLIMIT_AS), "VmSize:"}, {limit_on(RLIMIT_DATA), "VmData:"}}) {
        if (limit == no_limit) continue;
        bytes = std::min(bytes, limit - sum_of_fields("/proc/self/status", {field}).value_or(0) * kilobyte);
    }
    return std::max<Index>(bytes, 0);
}

}  // namespace mercer
