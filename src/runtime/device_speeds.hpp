#pragma once

#include "core/context_impl.hpp"

namespace mercer {

/// The multiply-adds that a device does in a slice of time.
struct DeviceSpeed {
    double float32 = 0;
    double float64 = 0;

    double slices_for(const Workload& work) const {
        return work.operations * (work.float64_fraction / float64 + (1 - work.float64_fraction) / float32);
    }
};

/// Whether a GPU ends the work sooner than the CPU, though starting CUDA takes about a slice. The work's count is too
/// rough to hold against a GPU that is as fast in both types.
inline bool gpu_ends_sooner(const Workload& work, DeviceSpeed gpu, DeviceSpeed cpu) {
    return gpu.float64 == gpu.float32 || 1 + gpu.slices_for(work) < cpu.slices_for(work);
}

}  // namespace mercer
