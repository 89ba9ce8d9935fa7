#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {

std::shared_ptr<void> allocate_host(Index bytes) {
    constexpr Index cache_line = 64;
    constexpr Index huge_page = Index{2} << 20;
    const bool large = bytes >= 2 * huge_page;
    const Index alignment = large ? huge_page : cache_line;
    const Index size = round_up(std::max<Index>(bytes, 1), alignment);

    void* memory = size <= total_host_memory() ? std::aligned_alloc(alignment, size) : nullptr;
    if (memory == nullptr) {
        throw OutOfMemory(fmt::format("cannot allocate {} on a machine with {} of memory", readable_size(bytes),
                                      readable_size(total_host_memory())));
    }
#ifdef MADV_HUGEPAGE
    // Faulting in small pages takes longer than computing the kernel values that fill them.
    if (large) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return {memory, std::free};
}

Index total_host_memory() {
    static const Index total = [] {
        Index bytes = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
        for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
            if (Index limit = 0; std::ifstream(path) >> limit && limit > 0) bytes = std::min(bytes, limit);
        }
        return bytes;
    }();
    rlimit space{};
    return getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < static_cast<rlim_t>(total)
               ? static_cast<Index>(space.rlim_cur)
               : total;
}

}  // namespace mercer
