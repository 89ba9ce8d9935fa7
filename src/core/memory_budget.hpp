#pragma once

#include "core/numeric.hpp"
#include "mercer/error.hpp"

namespace mercer {

struct DeviceMemory {
    Index total = 0;
    Index available = 0;  ///< To this process, now.
};

/// The bytes that a call may hold on one device, with cache ≤ working ≤ limit.
struct MemoryBudget {
    Index limit = 0;        ///< For what cannot be cut into pieces. A job that needs more is refused.
    Index working = 0;      ///< What a plan aims at, where it has a choice.
    Index cache = 0;        ///< For an SVM's stored kernel values.
    bool is_given = false;  ///< Whether `max_memory` set the limit.

    static MemoryBudget of(Index bytes) { return {bytes, bytes, bytes, true}; }

    MemoryBudget shared_among(int ways) const {
        return {divide_up(limit, ways), divide_up(working, ways), divide_up(cache, ways), is_given};
    }
};

/// A device refused memory that the plan counted on, so a smaller plan may succeed.
class AllocationFailure : public OutOfMemory {
public:
    using OutOfMemory::OutOfMemory;
};

}  // namespace mercer
