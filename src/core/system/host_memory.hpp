#pragma once

#include <memory>

#include "mercer/matrix.hpp"

namespace mercer {

/// Uninitialised memory, aligned for any vector. Pages cost nothing until they are written.
std::shared_ptr<void> allocate_host(Index bytes);

/// Physical memory, or the limit of the cgroup, of `ulimit -v` or of `ulimit -d` if that is less.
Index total_host_memory();

}  // namespace mercer
