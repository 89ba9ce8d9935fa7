#pragma once

#include <memory>
#include <string_view>

#include "mercer/matrix.hpp"

// The memory of a GPU that the CPU plays. It ends the process on what would go wrong on a real one: the host touches
// it, an operator is given the host's memory, or a thread meets work that another has not waited for.

namespace mercer::simulated {

inline constexpr Index gpu_bytes = Index{4} << 30;

[[noreturn]] void fail(std::string_view reason);

/// Filled with NaN. If `pooled`, taking it and giving it back are queued work of the calling thread.
/// Throws `OutOfMemory` beyond `gpu_bytes`, or beyond the ration.
std::shared_ptr<void> allocate(Index bytes, bool pooled);
/// Host memory that stands for the GPU's, such as the CPU's packed points. Its use is followed, but not protected.
std::shared_ptr<void> adopt(std::shared_ptr<void> memory);

/// Lets only so many more allocations succeed, or all if it is negative. Returns what was left of the last ration.
Index ration(Index allocations);
Index bytes_in_use();
bool is_on_gpu(const void* pointer);

/// Notes that the calling thread has queued work on these bytes.
void queue_use(const void* first, Index bytes, bool writes);
/// Marks the calling thread's work as done.
void wait();

/// Lets the calling thread touch the GPU's memory for a scope.
class OnGpu {
public:
    OnGpu();
    ~OnGpu();
    OnGpu(const OnGpu&) = delete;
    OnGpu& operator=(const OnGpu&) = delete;

    /// What the CPU's operators ask of each other is not checked.
    bool is_nested() const { return nested_; }

private:
    bool nested_;
};

}  // namespace mercer::simulated
