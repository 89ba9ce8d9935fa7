#pragma once

// What the code that is being compiled may use. For device code only: the host reads `Gpu::architecture`.

namespace mercer::cuda {

/// Compute capability 7.5 has no asynchronous copies, and its tensor cores take no TF32 or float64.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool turing_code = true;
#else
inline constexpr bool turing_code = false;
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool hopper_code = true;
#else
inline constexpr bool hopper_code = false;
#endif

}  // namespace mercer::cuda
