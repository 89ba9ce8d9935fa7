#pragma once

#include <functional>

#include "core/numeric.hpp"

namespace mercer {

/// Runs task(0), ..., task(count - 1) on up to `threads` threads, in any order, and rethrows a task's exception.
void parallel_for(int threads, Index count, const std::function<void(Index)>& task);

/// The same over consecutive pieces of 0, ..., count - 1, of at most `grain` each.
inline void parallel_ranges(int threads, Index count, Index grain, const std::function<void(Range)>& task) {
    parallel_for(threads, divide_up(count, grain), [&](Index piece) { task(piece_at(piece * grain, grain, count)); });
}

/// How many rows of `cols` values make a task worth handing to a thread.
constexpr Index rows_per_task(Index cols) { return divide_up(1 << 16, cols + 1); }

}  // namespace mercer
