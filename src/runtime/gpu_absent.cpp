#include "mercer/error.hpp"
#include "runtime/gpu.hpp"

namespace mercer {

GpuSurvey survey_gpus() { return {{}, {}, "this build of Mercer has no GPU code; install nvcc and build it again"}; }

AutomaticGpus automatic_gpus() { return {}; }

std::string why_gpu_does_not_start(int /*ordinal*/) { return survey_gpus().problem; }

std::shared_ptr<const Backend> make_gpu_backend(int /*ordinal*/, int /*threads*/, const MemoryBudget& /*budget*/) {
    throw DeviceError(survey_gpus().problem);
}

DeviceMemory gpu_memory(int /*ordinal*/) { throw DeviceError(survey_gpus().problem); }

DeviceSpeed gpu_speed(int /*ordinal*/) { throw DeviceError(survey_gpus().problem); }

}  // namespace mercer
