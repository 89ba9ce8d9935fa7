#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "ops/device/backend.hpp"
#include "runtime/device_speeds.hpp"

// The build compiles one of two definitions of these: gpu_cuda.cpp or gpu_absent.cpp.

namespace mercer {

struct GpuSurvey {
    std::vector<int> ordinals;        ///< Of the usable GPUs.
    std::vector<DeviceInfo> devices;  ///< One for each ordinal.
    std::string problem;              ///< Why there is none.
};

/// Loads the driver on first use.
GpuSurvey survey_gpus();

/// What `device="auto"` may take: the usable GPUs, if the libraries that some models need are installed.
struct AutomaticGpus {
    std::vector<int> ordinals;
    std::string warning;  ///< Why there is none, unless the machine has no GPU.
};

AutomaticGpus automatic_gpus();

/// Starts a usable GPU and loads this build's code on it. Empty if that works.
std::string why_gpu_does_not_start(int ordinal);

std::shared_ptr<const Backend> make_gpu_backend(int ordinal, int threads, const MemoryBudget& budget);

DeviceMemory gpu_memory(int ordinal);

/// Of a usable GPU, which it does not start.
DeviceSpeed gpu_speed(int ordinal);

}  // namespace mercer
