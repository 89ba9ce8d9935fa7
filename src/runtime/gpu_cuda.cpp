#include <fmt/core.h>

#include "backends/cuda/backend.hpp"
#include "backends/cuda/card.hpp"
#include "runtime/gpu.hpp"

namespace mercer {

GpuSurvey survey_gpus() {
    GpuSurvey survey;
    const cuda::Inventory& inventory = cuda::inventory();
    survey.problem = inventory.problem;
    for (const cuda::Card& card : inventory.cards) {
        survey.ordinals.push_back(card.ordinal);
        survey.devices.push_back({fmt::format("cuda:{}", card.ordinal),
                                  fmt::format("{}, compute capability {}.{}", card.model, card.major, card.minor),
                                  card.memory});
    }
    return survey;
}

std::shared_ptr<const Backend> make_gpu_backend(int ordinal, const ContextOptions& options) {
    return cuda::make_backend(ordinal, options);
}

}  // namespace mercer
