#pragma once

#include <algorithm>

#include "backends/cuda/device/architecture.cuh"
#include "backends/cuda/device/runtime.hpp"
#include "core/elements.hpp"
#include "core/numeric.hpp"

namespace mercer::cuda {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = ~0U;
inline constexpr int default_threads = 256;

/// The blocks of `default_threads` for a grid-stride loop over `count` items.
inline unsigned blocks_for(Index count) {
    return static_cast<unsigned>(std::clamp<Index>(divide_up(count, default_threads), 1, 1 << 16));
}

__device__ inline Index grid_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index grid_stride() { return Index{gridDim.x} * blockDim.x; }

/// Starts to bring this address's line to the L2 cache.
__device__ inline void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

/// The sum over runs of `width` lanes, in each of them.
template <class T>
__device__ T lane_sum(T value, int width = warp_size) {
    for (int distance = width / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
    return value;
}

/// The largest of the warp's 32-bit integers, in each lane.
template <class Integer>
__device__ Integer lane_max(Integer value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(all_lanes, value);
#else
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
        value = max(value, __shfl_xor_sync(all_lanes, value, distance));
    return value;
#endif
}

}  // namespace mercer::cuda
