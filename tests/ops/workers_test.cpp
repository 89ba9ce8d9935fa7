#include "ops/device/workers.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "backends/cpu/device/backend.hpp"
#include "mercer/error.hpp"
#include "support/forwarding_backend.hpp"

namespace mercer {
namespace {

Backends cpus(int count) {
    Backends backends(count, cpu::make_backend(1, MemoryBudget::of(1 << 20)));
    return backends;
}

void report_for_ever(const ProgressCallback& progress) {
    for (;; std::this_thread::yield()) progress(0.5);
}

TEST(Workers, ReportOnTheCallersThread) {
    std::vector<std::thread::id> ids(3);
    double last = 0;
    const std::thread::id caller = std::this_thread::get_id();
    const auto work = [&](int worker, const ProgressCallback& progress) {
        ids[worker] = std::this_thread::get_id();
        progress(1);
    };
    run_workers(cpus(3), work, [&](double fraction) {
        EXPECT_EQ(std::this_thread::get_id(), caller);
        last = fraction;
    });
    EXPECT_EQ(last, 1);
    EXPECT_THAT(ids, testing::Each(testing::AllOf(testing::Ne(caller), testing::Ne(std::thread::id()))));
}

TEST(Workers, OneFailureStopsTheRestAndIsTheOneRethrown) {
    const auto work = [](int worker, const ProgressCallback& progress) {
        if (worker == 1) throw DeviceError("lost");
        report_for_ever(progress);
    };
    EXPECT_THROW(run_workers(cpus(3), work, [](double) {}), DeviceError);
}

// Another thread may free the memory that a failed worker's queued work uses.
TEST(Workers, WaitForTheirDeviceEvenAfterAFailure) {
    struct Counting final : test::ForwardingBackend {
        using ForwardingBackend::ForwardingBackend;
        void finish() const override { ++waits; }
        mutable std::atomic<int> waits = 0;
    };
    const auto device = std::make_shared<const Counting>(cpus(1).front());
    const auto work = [](int, const ProgressCallback&) { throw Cancelled(); };
    EXPECT_THROW(run_workers({device, device}, work, [](double) {}), Cancelled);
    EXPECT_EQ(device->waits, 2);
}

TEST(Workers, StopWhenTheCallerDoes) {
    const auto work = [](int, const ProgressCallback& progress) { report_for_ever(progress); };
    EXPECT_THROW(run_workers(cpus(2), work, [](double) { throw Cancelled(); }), Cancelled);
}

}  // namespace
}  // namespace mercer
