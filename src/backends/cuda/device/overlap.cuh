#pragma once

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pairs/pairs.hpp"

// On Hopper a kernel can start before the last one on its stream has ended, which hides the time of its launch.

namespace mercer::cuda {

/// Until this returns, the kernel must write nothing, and read nothing that the last one writes.
__device__ inline void await_last_kernel() {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Code for older GPUs does not wait, even where a newer one runs it.
inline bool can_launch_early(const Gpu& gpu) {
    if (gpu.architecture != 90) return false;
    static const bool answer = hopper_code_is_loaded();
    return answer;
}

/// For a kernel that calls `await_last_kernel`.
template <class... Parameters, class... Arguments>
void launch_early(const Gpu& gpu, void (*kernel)(Parameters...), Index blocks, int threads,
                  const Arguments&... arguments) {
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, stream(), &early, can_launch_early(gpu) ? 1U : 0U};
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace mercer::cuda
