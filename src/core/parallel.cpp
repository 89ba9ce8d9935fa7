#include "core/parallel.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>

namespace mercer {
namespace {

// OpenMP's threads do not survive a fork, and a child that waits for them hangs. Another library
// may have started them, so the handler is in place from load time.
std::atomic<bool> in_forked_child = false;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });

}  // namespace

int default_thread_count() { return omp_get_max_threads(); }

void parallel_for(int threads, Index count, const std::function<void(Index)>& task) {
    if (threads <= 1 || count <= 1 || in_forked_child) {
        for (Index i = 0; i < count; ++i) task(i);
        return;
    }
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (Index i = 0; i < count; ++i) {
        if (failed) continue;
        try {
            task(i);
        } catch (...) {
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace mercer
