#include "io/memory_limit.hpp"

#include <fmt/format.h>

#include "core/checks.hpp"
#include "core/system/host_memory.hpp"
#include "mercer/error.hpp"

namespace mercer::io {

void require_memory(double bytes, std::string_view what) {
    const auto limit = static_cast<double>(total_host_memory());
    if (bytes <= limit) return;
    throw OutOfMemory(fmt::format("{} needs {} of memory, and there is {}; use fewer rows or columns", what,
                                  readable_size(bytes), readable_size(limit)));
}

}  // namespace mercer::io
