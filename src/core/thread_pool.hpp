#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mercer {

/// Threads that help one caller with its loops.
///
/// An OpenMP loop waits for every thread of its team, and so stalls whenever another program has the core of one. Here
/// the caller opens a number of slots, starts at once, and waits only for the helpers that took one. Idle
/// helpers yield their cores.
class ThreadPool {
public:
    ThreadPool() = default;
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool();

    /// Runs `work` on this thread and on up to `helpers` others. It must not throw, and once it has returned on any
    /// thread there must be nothing left for another to start.
    void run(int helpers, const std::function<void()>& work);

private:
    void grow_to(int helpers);
    void help();
    bool take_slot();
    void close_slots();
    void await_slot();
    void await_helpers();

    /// The free slots in the high half, and the helpers at work in the low half.
    alignas(64) std::atomic<std::uint64_t> state_ = 0;
    const std::function<void()>* work_ = nullptr;

    alignas(64) std::atomic<int> sleeping_helpers_ = 0;
    std::atomic<bool> caller_sleeps_ = false;
    std::atomic<bool> ending_ = false;
    std::mutex mutex_;
    std::condition_variable slot_offered_;
    std::condition_variable helpers_left_;
    std::vector<std::thread> threads_;
};

}  // namespace mercer
