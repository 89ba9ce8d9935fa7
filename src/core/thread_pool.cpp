#include "core/thread_pool.hpp"

#include <chrono>
#include <system_error>

#include "core/system/cpus.hpp"

namespace mercer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t one_slot = std::uint64_t{1} << 32;

// Waking a thread takes tens of microseconds, so each side first polls for a while.
constexpr auto helper_patience = std::chrono::microseconds(500);
constexpr auto caller_patience = std::chrono::microseconds(100);

}  // namespace

ThreadPool::~ThreadPool() {
    {
        const std::scoped_lock lock(mutex_);
        ending_ = true;
    }
    slot_offered_.notify_all();
    for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(int helpers, const std::function<void()>& work) {
    grow_to(helpers);
    work_ = &work;
    state_ = helpers * one_slot;
    const int awake = static_cast<int>(threads_.size()) - sleeping_helpers_;
    if (helpers > awake) {
        {
            const std::scoped_lock lock(mutex_);
        }  // A helper that has seen no slot is now waiting.
        for (int i = awake; i < helpers; ++i) slot_offered_.notify_one();
    }
    work();
    close_slots();
    await_helpers();
}

void ThreadPool::grow_to(int helpers) {
    if (std::ssize(threads_) >= helpers) return;
    const cpu_set_t cpus = allowed_cpus();
    try {
        while (std::ssize(threads_) < helpers) {
            std::thread& thread = threads_.emplace_back([this] { help(); });
            pthread_setaffinity_np(thread.native_handle(), sizeof cpus, &cpus);  // The caller may be pinned to one.
        }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): at a limit on threads, fewer do the work.
    }
}

void ThreadPool::help() {
    while (!ending_) {
        if (!take_slot()) {
            await_slot();
            continue;
        }
        (*work_)();
        close_slots();
        if (--state_ == 0 && caller_sleeps_) {
            const std::scoped_lock lock(mutex_);
            helpers_left_.notify_one();
        }
    }
}

bool ThreadPool::take_slot() {
    for (std::uint64_t state = state_; state >= one_slot;) {
        if (state_.compare_exchange_weak(state, state - one_slot + 1)) return true;
    }
    return false;
}

void ThreadPool::close_slots() { state_ &= one_slot - 1; }

void ThreadPool::await_slot() {
    const auto is_called = [this] { return state_ >= one_slot || ending_; };
    for (const auto end = Clock::now() + helper_patience; Clock::now() < end; std::this_thread::yield()) {
        if (is_called()) return;
    }
    std::unique_lock lock(mutex_);
    ++sleeping_helpers_;
    slot_offered_.wait(lock, is_called);
    --sleeping_helpers_;
}

void ThreadPool::await_helpers() {
    for (const auto end = Clock::now() + caller_patience; Clock::now() < end;) {
        if (state_ == 0) return;
    }
    // Sleeping frees this core for a helper that has lost its own.
    std::unique_lock lock(mutex_);
    caller_sleeps_ = true;
    helpers_left_.wait(lock, [this] { return state_ == 0; });
    caller_sleeps_ = false;
}

}  // namespace mercer
