#pragma once

#include <string_view>

namespace mercer::io {

/// Throws `OutOfMemory` with both sizes if the machine, the container or `ulimit -v` allows fewer than `bytes`.
void require_memory(double bytes, std::string_view what);

}  // namespace mercer::io
