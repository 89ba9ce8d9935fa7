#pragma once

#include <string_view>

namespace mercer::io {

/// Throws `OutOfMemory` with both sizes if the machine, the container or `ulimit -v` allows fewer than `bytes`.
void require_memory(double bytes, std::string_view what);

/// Hands freed memory back to the system, where the allocator would keep it.
void release_free_memory();

}  // namespace mercer::io
