#include "core/parallel.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>

#include "core/thread_pool.hpp"

namespace mercer {
namespace {

thread_local std::unique_ptr<ThreadPool> caller_pool;
/// A loop inside another runs on one thread.
thread_local bool is_in_loop = false;

// Threads do not survive a fork, so the child abandons the pool, and starts another when it needs one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { [[maybe_unused]] const ThreadPool* abandoned = caller_pool.release(); });

}  // namespace

void parallel_for(int threads, Index count, const std::function<void(Index)>& task) {
    if (threads <= 1 || count <= 1 || is_in_loop) {
        for (Index i = 0; i < count; ++i) task(i);
        return;
    }
    std::atomic<Index> next = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    if (!caller_pool) caller_pool = std::make_unique<ThreadPool>();
    caller_pool->run(static_cast<int>(std::min<Index>(threads, count)) - 1, [&] {
        is_in_loop = true;
        try {
            for (Index i = next++; i < count; i = next++) task(i);
        } catch (...) {
            next = count;
            if (!failed.test_and_set()) failure = std::current_exception();
        }
        is_in_loop = false;
    });
    if (failure) std::rethrow_exception(failure);
}

}  // namespace mercer
