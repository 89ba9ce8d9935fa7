#include "backends/cuda/device/gpu.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "backends/cuda/device/installation.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "core/memory_budget.hpp"
#include "mercer/error.hpp"

namespace mercer::cuda {
namespace {

/// 0 if there is no driver.
int driver_version() {
    int version = 0;
    return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

std::string explain_missing(cudaError_t status) {
    const int driver = driver_version();
    if (driver == 0) return "no NVIDIA driver is installed";
    if (status == cudaErrorInsufficientDriver) {
        return fmt::format("the NVIDIA driver supports CUDA {}.{}, and this build needs CUDA {}; update the driver",
                           driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    }
    if (status == cudaErrorNoDevice) return "the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES";
    return fmt::format("CUDA did not start: {}", cudaGetErrorString(status));
}

Inventory take_inventory() {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
        return {{}, explain_missing(status == cudaSuccess ? cudaErrorNoDevice : status)};
    }
    Inventory found;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        cudaDeviceProp gpu{};
        if (const cudaError_t status = cudaGetDeviceProperties(&gpu, ordinal); status != cudaSuccess) {
            found.problem = explain_missing(status);
        } else if (10 * gpu.major + gpu.minor < 75) {
            found.problem = fmt::format("the {} has compute capability {}.{}, and Mercer needs 7.5 or later", gpu.name,
                                        gpu.major, gpu.minor);
        } else {
            int slowdown = 2;
            cudaDeviceGetAttribute(&slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal);
            found.gpus.push_back({ordinal, gpu.name, gpu.major, gpu.minor, gpu.multiProcessorCount,
                                  static_cast<int>(gpu.sharedMemPerBlockOptin), static_cast<Index>(gpu.totalGlobalMem),
                                  std::max(slowdown, 2), gpu.maxThreadsPerMultiProcessor});
        }
    }
    if (!found.gpus.empty()) found.problem.clear();
    return found;
}

/// Why the probe did not load, and the fix.
std::string explain_unloadable(const Gpu& gpu, cudaError_t status) {
    const char* fix = status == cudaErrorUnsupportedPtxVersion ? "update the driver, or " : "";
    return fmt::format(
        "the {} (compute capability {}.{}) cannot load this build's GPU code, which is for {}: {}; {}build Mercer from "
        "source on this machine",
        gpu.model, gpu.major, gpu.minor, MERCER_CUDA_ARCHITECTURES, cudaGetErrorString(status), fix);
}

/// The limits are those of the CUDA Programming Guide's table of compute capabilities.
Gpu with_code_loaded(Gpu gpu) {
    const OnGpu current(gpu);
    cudaFuncAttributes probe{};
    const cudaError_t status = cudaFuncGetAttributes(&probe, probe_kernel());
    if (status != cudaSuccess && status != cudaErrorMemoryAllocation) {
        cudaGetLastError();
        throw DeviceError(explain_unloadable(gpu, status));
    }
    check(status, "loading its code");
    gpu.architecture = probe.ptxVersion;
    const auto keep_within = [&](int shared_kilobytes, int resident_threads) {
        gpu.shared_bytes = std::min(gpu.shared_bytes, shared_kilobytes << 10);
        gpu.resident_threads = std::min(gpu.resident_threads, resident_threads);
    };
    if (gpu.architecture == 75) keep_within(64, 1024);
    if (gpu.architecture == 80) keep_within(163, 2048);
    if (gpu.architecture == 86 || gpu.architecture == 89) keep_within(99, 1536);
    return gpu;
}

/// One of the driver's functions, once the runtime has loaded it.
template <class Function>
Function* driver_function(const char* name) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return driver == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(driver, name));
}

}  // namespace

KeptContext::KeptContext() {
    static auto* const get = driver_function<int(void**)>("cuCtxGetCurrent");
    known_ = get != nullptr && get(&context_) == 0;
}

KeptContext::~KeptContext() {
    static auto* const set = driver_function<int(void*)>("cuCtxSetCurrent");
    if (known_ && set != nullptr) set(context_);
}

const Inventory& inventory() {
    static const pid_t owner = getpid();
    static const Inventory found = take_inventory();
    static const Inventory forked{{}, "CUDA does not work in a process forked after it started; use spawn instead"};
    return getpid() == owner || found.gpus.empty() ? found : forked;
}

const Gpu& started_gpu(int ordinal) {
    static std::mutex mutex;
    static std::map<int, Gpu> started;
    const std::scoped_lock lock(mutex);
    if (!started.contains(ordinal))
        started[ordinal] = with_code_loaded(*std::ranges::find(inventory().gpus, ordinal, &Gpu::ordinal));
    return started[ordinal];
}

bool may_have_gpu() {
    static const bool answer = [] {
        int count = 0;
        const cudaError_t status = cudaGetDeviceCount(&count);
        return status == cudaSuccess ? count > 0 : status != cudaErrorNoDevice && driver_version() != 0;
    }();
    return answer;
}

void check(cudaError_t status, const char* action) {
    if (status == cudaSuccess) return;
    cudaGetLastError();  // Clears the error, so that the next call starts clean.
    if (status == cudaErrorMemoryAllocation) {
        throw AllocationFailure(
            fmt::format("the GPU ran out of memory while {}; lower max_memory or free some", action));
    }
    throw DeviceError(fmt::format("the GPU failed while {}: {}", action, cudaGetErrorString(status)));
}

}  // namespace mercer::cuda
