#include "backends/cuda/device/gpu.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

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
        } else if (gpu.major < 8) {
            found.problem = fmt::format("the {} has compute capability {}.{}, and Mercer needs 8.0 or later", gpu.name,
                                        gpu.major, gpu.minor);
        } else {
            int slowdown = 2;
            cudaDeviceGetAttribute(&slowdown, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal);
            found.gpus.push_back({ordinal, gpu.name, gpu.major, gpu.minor, gpu.multiProcessorCount,
                                  static_cast<int>(gpu.sharedMemPerBlockOptin), static_cast<Index>(gpu.totalGlobalMem),
                                  std::max(slowdown, 2)});
        }
    }
    if (!found.gpus.empty()) found.problem.clear();
    return found;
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
