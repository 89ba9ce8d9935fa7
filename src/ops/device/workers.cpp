#include "ops/device/workers.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "mercer/error.hpp"

namespace mercer {
namespace {

/// What the workers and their caller tell each other.
class Board {
public:
    explicit Board(int workers) : fractions_(workers), running_(workers) {}

    /// Runs `task`, and keeps its exception if it is the first.
    void guard(const std::function<void()>& task) {
        try {
            task();
        } catch (...) {
            update([&] { failure_ = failure_ ? failure_ : std::current_exception(); });
        }
    }

    void report(int worker, double fraction) {
        update([&] {
            if (failure_) throw Cancelled();
            fractions_[worker] = fraction;
        });
    }

    void leave() {
        update([&] { --running_; });
    }

    /// Reports the workers' progress, until all have ended or something has failed.
    void relay(const ProgressCallback& progress) {
        for (bool finished = false; !finished;) {
            std::unique_lock lock(mutex_);
            changed_.wait(lock, [&] { return has_news_; });
            has_news_ = false;
            if (failure_) return;
            finished = running_ == 0;
            const double fraction =
                std::reduce(fractions_.begin(), fractions_.end()) / static_cast<double>(fractions_.size());
            lock.unlock();
            progress(fraction);
        }
    }

    /// For use once the workers have ended.
    void rethrow() const {
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    void update(const std::function<void()>& change) {
        const std::scoped_lock lock(mutex_);
        change();
        has_news_ = true;
        changed_.notify_one();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<double> fractions_;
    int running_;
    bool has_news_ = false;
    std::exception_ptr failure_;
};

}  // namespace

void run_workers(const Backends& backends, const std::function<void(int, const ProgressCallback&)>& work,
                 const ProgressCallback& progress) {
    const auto count = static_cast<int>(backends.size());
    if (count == 1) {
        work(0, progress);
        return;
    }
    Board board(count);
    std::vector<std::jthread> threads;
    board.guard([&] {
        for (int worker = 0; worker < count; ++worker) {
            threads.emplace_back([&, worker] {
                const auto report = [&](double fraction) { board.report(worker, fraction); };
                board.guard([&] { backends[worker]->finish_after([&] { work(worker, report); }); });
                board.leave();
            });
        }
        board.relay(progress);
    });
    threads.clear();
    board.rethrow();
}

}  // namespace mercer
