#include "core/parallel.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

namespace mercer {
namespace {

TEST(ParallelFor, RunsEveryTaskOnceInEveryLoop) {
    for (int loop = 0; loop < 20000; ++loop) {
        std::vector<int> runs(loop % 9);
        parallel_for(1 + loop % 5, std::ssize(runs), [&](Index i) { ++runs[i]; });
        ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
}

TEST(ParallelFor, BringsAsManyThreadsAsAreAskedForAndNoMore) {
    std::latch all_have_come(4);
    parallel_for(4, 4, [&](Index) { all_have_come.arrive_and_wait(); });

    std::mutex mutex;
    std::set<std::thread::id> threads;
    parallel_for(2, 200, [&](Index) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        const std::scoped_lock lock(mutex);
        threads.insert(std::this_thread::get_id());
    });
    EXPECT_LE(threads.size(), 2);
}

TEST(ParallelFor, NestsAndRethrows) {
    std::atomic<int> runs = 0;
    parallel_for(3, 10, [&](Index) { parallel_for(3, 10, [&](Index) { ++runs; }); });
    EXPECT_EQ(runs, 100);

    const auto failing = [](Index i) {
        if (i == 7) throw std::out_of_range("seven");
    };
    EXPECT_THROW(parallel_for(3, 100, failing), std::out_of_range);
    parallel_for(3, 100, [&](Index) { ++runs; });
    EXPECT_EQ(runs, 200);
}

}  // namespace
}  // namespace mercer
