#include "mercer/context.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "core/context_impl.hpp"
#include "ops/device/backend.hpp"
#include "runtime/device_speeds.hpp"

namespace mercer {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string chosen(const std::string& device, double operations) {
    return Context({.device = device}).impl().backend_for(Workload{operations, {}}.in(DType::float32))->name();
}

TEST(Context, AutoWeighsTheRateOfTheJobsType) {
    const DeviceSpeed t4{1e12, 1e12 / 32};
    const auto cpu_of = [](int threads) { return DeviceSpeed{6e9 * threads, 3e9 * threads}; };
    const Workload work{1e13, {}};
    EXPECT_TRUE(gpu_ends_sooner(work.in(DType::float64), t4, cpu_of(2)));
    EXPECT_FALSE(gpu_ends_sooner(work.in(DType::float64), t4, cpu_of(32)));
    EXPECT_TRUE(gpu_ends_sooner(work.in(DType::float32), t4, cpu_of(32)));
    EXPECT_FALSE(gpu_ends_sooner({2.5e10, {}}, t4, cpu_of(8))) << "too short to repay the start";
}

TEST(Context, AutoTakesTheGpuOnlyForJobsThatRepayIt) {
    unsetenv("MERCER_DEVICE");
    EXPECT_EQ(chosen("auto", 1e6), "cpu");
    EXPECT_EQ(chosen("auto", 1e15), why_no_gpu().empty() ? devices()[1].name : "cpu");
}

TEST(Context, TheEnvironmentReplacesOnlyAuto) {
    setenv("MERCER_DEVICE", "cpu", 1);
    EXPECT_EQ(chosen("auto", 1e15), "cpu");
    setenv("MERCER_DEVICE", "tpu", 1);
    EXPECT_THAT([] { chosen("auto", 1); }, ThrowsMessage<InvalidArgument>(HasSubstr("MERCER_DEVICE=tpu")));
    EXPECT_EQ(chosen("cpu", 1), "cpu");
    unsetenv("MERCER_DEVICE");
}

TEST(Context, SaysWhatIsMissing) {
    const std::string cause = why_no_gpu().empty() ? "choose from cuda:" : why_no_gpu();
    EXPECT_THAT([] { chosen("cuda:99", 1); }, ThrowsMessage<DeviceError>(HasSubstr(cause)));
}

TEST(Context, RefusesMalformedOptions) {
    for (const char* device : {"", "gpu", "cuda:", "cuda:-1", "cuda:0x", "cuda:0,", "cuda:0,cuda:1", "CPU"}) {
        EXPECT_THROW(chosen(device, 1), InvalidArgument) << device;
    }
    EXPECT_THROW(Context({.threads = -1}), InvalidArgument);
    EXPECT_THROW(Context({.max_memory = -1}), InvalidArgument);
}

TEST(Context, ListsTheCpuFirst) {
    EXPECT_EQ(devices().front().name, "cpu");
    EXPECT_EQ(devices().size() == 1, !why_no_gpu().empty());
}

}  // namespace
}  // namespace mercer
