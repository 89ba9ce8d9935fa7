// Each fault that the simulated GPU is there to catch, made on purpose.

#include <gtest/gtest.h>

#include <thread>

#include "ops/density/shift_ops.hpp"
#include "runtime/gpu.hpp"
#include "simulated_card/memory.hpp"

namespace mercer::simulated {
namespace {

class SimulatedCardDeathTest : public testing::Test {
protected:
    void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

    void fill_from_another_thread() {
        std::jthread([&] {
            gpu->fill(matrix.mutable_view(), 1);
            gpu->finish();
        }).join();
    }

    std::shared_ptr<const Backend> gpu = make_gpu_backend(0, 1, MemoryBudget::of(1 << 20));
    Matrix matrix = gpu->scratch_matrix(DType::float64, 2, 3);
};

TEST_F(SimulatedCardDeathTest, TheHostReadsTheGpu) {
    gpu->fill(matrix.mutable_view(), 1);
    EXPECT_DEATH(std::exit(matrix(0, 0) > 0), "the host touches");
}

TEST_F(SimulatedCardDeathTest, AnOperatorIsGivenTheHostsMemory) {
    EXPECT_DEATH(gpu->fill(Matrix(DType::float64, 2, 3).mutable_view(), 1), "not the GPU's");
}

TEST_F(SimulatedCardDeathTest, AViewRunsPastItsMemory) {
    EXPECT_DEATH(gpu->fill(matrix.mutable_view().row_range(1, 2), 1), "past the end");
}

TEST_F(SimulatedCardDeathTest, ALaunchHasNoBlocks) {
    EXPECT_DEATH(gpu->shifts().ranked_distances(matrix, {}, 0, nullptr), "no blocks");
}

TEST_F(SimulatedCardDeathTest, AThreadMeetsWorkThatAnotherHasNotWaitedFor) {
    EXPECT_DEATH(fill_from_another_thread(), "has not waited");
    gpu->finish();
    fill_from_another_thread();
}

}  // namespace
}  // namespace mercer::simulated
