#pragma once

#include <functional>

#include "ops/pair_operator.hpp"

namespace mercer {

/// Runs work(0, ·), ..., work(count - 1, ·) on a host thread each, so that each has its own queue on its device.
///
/// `progress` is called on the calling thread alone, with the workers' mean share. If it or a worker throws, the
/// others stop at their next report, and the first exception is rethrown.
void run_workers(int count, const std::function<void(int, const ProgressCallback&)>& work,
                 const ProgressCallback& progress);

}  // namespace mercer
