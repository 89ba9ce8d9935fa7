#pragma once

#include <cstdint>

namespace mercer {

/// A class, or a cluster.
using Label = std::int64_t;

}  // namespace mercer
