#include "ops/device/workers.hpp"

#include <gtest/gtest.h>

#include "mercer/error.hpp"
#include "runtime/gpu.hpp"

namespace mercer::simulated {
namespace {

TEST(SimulatedCard, WorkersThatFailLeaveNoWorkQueued) {
    const std::shared_ptr<const Backend> gpu = make_gpu_backend(0, 1, MemoryBudget::of(1 << 20));
    Matrix shared = gpu->scratch_matrix(DType::float64, 2, 1);
    gpu->finish();
    const auto work = [&](int worker, const ProgressCallback&) {
        gpu->fill(shared.mutable_view().row_range(worker, 1), worker + 1);
        throw Cancelled();
    };
    EXPECT_THROW(run_workers({gpu, gpu}, work, [](double) {}), Cancelled);

    Matrix on_host(DType::float64, 2, 1);
    gpu->copy(shared, on_host.mutable_view());
    EXPECT_EQ(on_host(0, 0), 1);
    EXPECT_EQ(on_host(1, 0), 2);
}

}  // namespace
}  // namespace mercer::simulated
