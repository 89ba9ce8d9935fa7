#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/device/backend.hpp"

namespace mercer::cuda {

/// What `Backend` tells of a GPU's speed.
struct Speed {
    explicit Speed(const Gpu& gpu) : float64_slowdown(float64_slowdown_for(gpu.float64_slowdown)) {
        // A float32 lane makes about 4e8 multiply-adds in a quarter of a second. Where float64 has half the lanes, its
        // tensor cores make up for that.
        const bool has_64_lanes = gpu.major < 8 || (gpu.major == 8 && gpu.minor == 0);
        operations_per_slice = (has_64_lanes ? 2.5e10 : 5e10) * gpu.multiprocessors / float64_slowdown;
    }

    /// The most that one launch should take on. Where float64 is slow the GPU often drives a display too, whose
    /// watchdog ends a launch of a few seconds. Elsewhere no work that fits in memory is worth cutting up.
    double operations_per_launch(DType dtype) const {
        if (float64_slowdown == 1) return 1e15;
        return 2 * operations_per_slice * (dtype == DType::float32 ? float64_slowdown : 1);
    }

    double float64_slowdown;
    double operations_per_slice;
};

}  // namespace mercer::cuda
