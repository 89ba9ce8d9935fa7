#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/device/backend.hpp"
#include "backends/cuda/device/gpu.hpp"
#include "backends/cuda/device/installation.hpp"
#include "backends/cuda/device/speed.hpp"
#include "mercer/error.hpp"
#include "runtime/gpu.hpp"

namespace mercer {

GpuSurvey survey_gpus() {
    GpuSurvey survey;
    const cuda::Inventory& inventory = cuda::inventory();
    survey.problem = inventory.problem;
    for (const cuda::Gpu& gpu : inventory.gpus) {
        survey.ordinals.push_back(gpu.ordinal);
        survey.devices.push_back({fmt::format("cuda:{}", gpu.ordinal),
                                  fmt::format("{}, compute capability {}.{}", gpu.model, gpu.major, gpu.minor),
                                  gpu.memory});
    }
    return survey;
}

AutomaticGpus automatic_gpus() {
    const auto none_since = [](const std::string& problem) {
        return AutomaticGpus{{}, "using the CPU, since " + problem};
    };
    const GpuSurvey survey = survey_gpus();
    if (survey.ordinals.empty()) return cuda::may_have_gpu() ? none_since(survey.problem) : AutomaticGpus{};
    static const std::string missing = cuda::missing_library();
    if (!missing.empty()) return none_since(fmt::format("the GPU needs {}; {}", missing, cuda::library_advice));
    return {survey.ordinals, ""};
}

std::string why_gpu_does_not_start(int ordinal) {
    try {
        cuda::started_gpu(ordinal);
        return "";
    } catch (const Error& error) {  // Also from a GPU that is too full to start.
        return error.what();
    }
}

std::shared_ptr<const Backend> make_gpu_backend(int ordinal, int threads, const MemoryBudget& budget) {
    return cuda::make_backend(ordinal, threads, budget);
}

DeviceMemory gpu_memory(int ordinal) { return cuda::memory_of(ordinal); }

DeviceSpeed gpu_speed(int ordinal) {
    const cuda::Speed speed(*std::ranges::find(cuda::inventory().gpus, ordinal, &cuda::Gpu::ordinal));
    return {speed.operations_per_slice * speed.float64_slowdown, speed.operations_per_slice};
}

}  // namespace mercer
