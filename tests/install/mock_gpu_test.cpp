// The choice of a device on machines that this one is not. The linker's --wrap sends the library's calls of the CUDA
// runtime and of dlopen here. CTest gives each test a process of its own.

#include <cublas_api.h>
#include <cuda_runtime_api.h>
#include <cusolver_common.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "backends/cuda/device/gpu.hpp"
#include "core/retry.hpp"
#include "ops/device/backend.hpp"
#include "ops/device/dense_ops.hpp"

namespace {

namespace fs = std::filesystem;

int driver_version = CUDART_VERSION;
cudaError_t start_status = cudaSuccess;
std::size_t free_bytes = std::size_t{8} << 30;
int allocations = 0;
int compute_capability = 80;
int loaded_architecture = 80;
cudaError_t load_status = cudaSuccess;

/// The only place that has NVIDIA's libraries.
fs::path package_folder() { return fs::temp_directory_path() / fmt::format("mercer-mock-{}", getpid()); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names.
extern "C" {

cudaError_t __wrap_cudaDriverGetVersion(int* version) {
    *version = driver_version;
    return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceCount(int* count) {
    *count = start_status == cudaSuccess ? 1 : 0;
    return start_status;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* gpu, int /*ordinal*/) {
    gpu->major = compute_capability / 10;
    gpu->minor = compute_capability % 10;
    gpu->sharedMemPerBlockOptin = compute_capability == 86 ? 99 << 10 : 227 << 10;
    gpu->maxThreadsPerMultiProcessor = compute_capability == 86 ? 1536 : 2048;
    gpu->multiProcessorCount = 100;
    gpu->totalGlobalMem = std::size_t{8} << 30;
    return cudaSuccess;
}

cudaError_t __wrap_cudaGetDeviceProperties_v2(cudaDeviceProp* gpu, int ordinal) {  // CUDA 12's name.
    return __wrap_cudaGetDeviceProperties(gpu, ordinal);
}

cudaError_t __wrap_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
    attributes->ptxVersion = loaded_architecture;
    return load_status;
}

cudaError_t __wrap_cudaSetDevice(int /*ordinal*/) { return cudaSuccess; }
cudaError_t __wrap_cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    *free = free_bytes;
    *total = std::size_t{8} << 30;
    return cudaSuccess;
}

/// The driver has no memory pools.
cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*ordinal*/) {
    *value = 0;
    return cudaSuccess;
}

cudaError_t __wrap_cudaMalloc(void** /*memory*/, std::size_t /*bytes*/) {
    ++allocations;
    return cudaErrorMemoryAllocation;
}

void* __real_dlopen(const char* file, int mode);
void* __wrap_dlopen(const char* file, int mode) {
    const fs::path path = file == nullptr ? "" : file;
    const bool hidden = path.filename().string().starts_with("libcu") && path.parent_path() != package_folder();
    return __real_dlopen(hidden ? (package_folder() / "hidden" / path.filename()).c_str() : file, mode);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace mercer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

const std::string cublas = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
const std::string cusolver = fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR);

class MockGpu : public testing::Test {
protected:
    void SetUp() override {
        fs::create_directories(package_folder());
        setenv("MERCER_LIBRARY_PATH", ("/absent::" + package_folder().string()).c_str(), 1);
        unsetenv("MERCER_DEVICE");
    }
    void TearDown() override { fs::remove_all(package_folder()); }

    static void install(const std::string& file) { fs::copy_file(MOCK_LIBRARY, package_folder() / file); }

    /// Asks twice, as a fit and its predictions do.
    std::shared_ptr<const Backend> choose(const std::string& device = "auto", double operations = 1e18) {
        const Context context(
            {.device = device, .on_warning = [this](std::string_view message) { warnings.emplace_back(message); }});
        context.impl().backend_for({operations, {}});
        return context.impl().backend_for({operations, {}});
    }

    static void factorise_on(const Backend& backend) {
        double entry = 1;
        backend.dense().factorise({&entry, 1, 1});
    }

    std::vector<std::string> warnings;
};

TEST_F(MockGpu, AnOldDriverDrawsOneWarningAndOnlyFromALargeJob) {
    driver_version = 11040;
    start_status = cudaErrorInsufficientDriver;
    EXPECT_EQ(choose("auto", 1)->name(), "cpu");
    EXPECT_EQ(choose("cpu")->name(), "cpu");
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("supports CUDA 11.4"), HasSubstr("update the driver"))));
    EXPECT_THAT([&] { choose("cuda"); }, ThrowsMessage<DeviceError>(HasSubstr("update the driver")));
}

TEST_F(MockGpu, VoltaIsTooOld) {
    compute_capability = 70;
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("capability 7.0"), HasSubstr("needs 7.5"))));
}

TEST_F(MockGpu, TuringServes) {
    compute_capability = loaded_architecture = 75;
    EXPECT_EQ(choose("cuda")->name(), "cuda:0");
}

TEST_F(MockGpu, CodeThatCannotLoadDrawsOneWarningOrAnError) {
    install(cublas);
    install(cusolver);
    compute_capability = 120;
    load_status = cudaErrorNoKernelImageForDevice;
    const auto names_cause_and_fix = AllOf(HasSubstr("capability 12.0) cannot load"), HasSubstr("from source"));
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("using the CPU"), names_cause_and_fix)));
    EXPECT_THAT([&] { choose("cuda"); }, ThrowsMessage<DeviceError>(names_cause_and_fix));
    load_status = cudaErrorUnsupportedPtxVersion;
    EXPECT_THAT([&] { choose("cuda"); }, ThrowsMessage<DeviceError>(HasSubstr("update the driver")));
}

/// Whether the code is Turing's, the kilobytes of shared memory, and the resident threads.
std::tuple<bool, int, int> limits_of(int device, int code) {
    compute_capability = device;
    loaded_architecture = code;
    const cuda::Gpu& gpu = cuda::started_gpu(0);
    return {gpu.runs_turing_code(), gpu.shared_bytes >> 10, gpu.resident_threads};
}

TEST_F(MockGpu, OlderCodeBringsItsOwnLimits) { EXPECT_EQ(limits_of(90, 75), std::tuple(true, 64, 1024)); }

TEST_F(MockGpu, OlderCodeNeverRaisesALimit) { EXPECT_EQ(limits_of(86, 80), std::tuple(false, 99, 1536)); }

TEST_F(MockGpu, NoDriverDrawsNoWarning) {
    driver_version = 0;
    start_status = cudaErrorInsufficientDriver;
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(MockGpu, HiddenGpusDrawNoWarning) {
    start_status = cudaErrorNoDevice;
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(MockGpu, AMissingLibraryDrawsOneWarning) {
    install(cublas);
    EXPECT_EQ(choose()->name(), "cpu");
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(cusolver), HasSubstr("mercer[cuda]"))));
}

TEST_F(MockGpu, AGpuThatIsAskedForServesUntilALibraryIsNeeded) {
    const auto backend = choose("cuda");
    EXPECT_EQ(backend->name(), "cuda:0");
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_THAT([&] { factorise_on(*backend); }, ThrowsMessage<DeviceError>(HasSubstr("mercer[cuda]")));
}

TEST_F(MockGpu, LibrariesAreTakenFromTheLibraryPath) {
    install(cublas);
    install(cusolver);
    const auto backend = choose();
    EXPECT_EQ(backend->name(), "cuda:0");
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_THAT([&] { factorise_on(*backend); },
                ThrowsMessage<DeviceError>(HasSubstr((package_folder() / cusolver).string() + " lacks the function")));
}

TEST_F(MockGpu, AFullGpuIsAnErrorThatNamesTheSizeAndTheFix) {
    EXPECT_THAT([&] { choose("cuda")->allocate(3'000'000'000); },
                ThrowsMessage<OutOfMemory>(AllOf(HasSubstr("allocating 3.0 GB"), HasSubstr("lower max_memory"))));
}

TEST_F(MockGpu, WithoutPoolsSmallArraysComeFromPlainAllocations) {
    const auto backend = choose("cuda");
    EXPECT_THROW(backend->allocate(100), OutOfMemory);
    EXPECT_EQ(allocations, 1);
}

TEST_F(MockGpu, ThePlanFollowsTheMemoryThatIsFree) {
    free_bytes = std::size_t{1} << 30;
    EXPECT_EQ(choose("cuda")->memory_budget(), Index{768} << 20);
    free_bytes = std::size_t{7} << 30;
    EXPECT_EQ(choose("cuda")->memory_budget(), Index{4} << 30);
}

TEST_F(MockGpu, AutoPassesOverAGpuWithNoRoomForAUsefulPiece) {
    install(cublas);
    install(cusolver);
    const Context context({.on_warning = [this](std::string_view message) { warnings.emplace_back(message); }});
    const auto device_for = [&](Index features) {
        return context.impl().backend_for({1e18, {}, false, features})->name();
    };
    free_bytes = 200'000'000;
    EXPECT_EQ(device_for(784), "cuda:0");
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(device_for(100'000), "cpu");
    free_bytes = 20'000'000;
    EXPECT_EQ(device_for(3), "cpu");
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("using the CPU"), HasSubstr("MB of free memory"))));
    EXPECT_EQ(choose("cuda")->name(), "cuda:0");
    free_bytes = std::size_t{8} << 30;
    EXPECT_EQ(device_for(100'000), "cuda:0");
}

TEST_F(MockGpu, AutoTriesSmallerPlansAndThenTheCpu) {
    install(cublas);
    install(cusolver);
    const Context context({.on_warning = [this](std::string_view message) { warnings.emplace_back(message); }});
    std::vector<Index> budgets;
    const std::string device = with_retries(context, [&](const Context& attempt) {
        const auto backend = attempt.impl().backend_for({1e18, {}});
        if (!backend->space().is_host()) budgets.push_back(backend->memory_budget() >> 20);
        backend->allocate(100);
        return backend->name();
    });
    EXPECT_EQ(device, "cpu");
    EXPECT_THAT(budgets, ElementsAre(4096, 2048, 512, 64));
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("using the CPU"), HasSubstr("out of memory"))));
}

}  // namespace
}  // namespace mercer
