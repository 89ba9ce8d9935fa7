#pragma once

#include <functional>

#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// Runs work(i, ·) on a host thread for each of the back ends, so that each has its own queue, and waits for them.
/// A lone worker runs on the calling thread, and may leave work in its queue.
///
/// `progress` is called on the calling thread alone, with the mean fraction that the workers have done. If it or a
/// worker throws, the others stop at their next report, and the first exception is rethrown.
void run_workers(const Backends& backends, const std::function<void(int, const ProgressCallback&)>& work,
                 const ProgressCallback& progress);

/// Appends `ways` workers, which divide the device's budget among them.
inline void add_workers(Backends& workers, const std::shared_ptr<const Backend>& device, int ways) {
    workers.insert(workers.end(), ways, ways == 1 ? device : device->shared_among(ways));
}

}  // namespace mercer
