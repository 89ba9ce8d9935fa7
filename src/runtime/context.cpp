#include "mercer/context.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "backends/cpu/backend.hpp"
#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/host_memory.hpp"
#include "core/parallel.hpp"
#include "runtime/gpu.hpp"

namespace mercer {
namespace {

/// The ordinal of a GPU that is there, or a `DeviceError` that says what is missing.
int find_gpu(std::optional<int> wanted, std::string_view request) {
    const GpuSurvey survey = survey_gpus();
    if (survey.ordinals.empty()) throw DeviceError(fmt::format("{} needs a GPU, but {}", request, survey.problem));
    if (!wanted) return survey.ordinals.front();
    if (std::ranges::count(survey.ordinals, *wanted) == 0) {
        throw DeviceError(fmt::format("{} names a GPU that is not there or not usable; choose from cuda:{}", request,
                                      fmt::join(survey.ordinals, ", cuda:")));
    }
    return *wanted;
}

/// A `device` option, read and checked.
class DeviceChoice {
public:
    explicit DeviceChoice(std::string name) : request_(fmt::format("device '{}'", name)) {
        if (const char* setting = std::getenv("MERCER_DEVICE"); name == "auto" && setting != nullptr && *setting != 0) {
            name = setting;
            request_ = fmt::format("MERCER_DEVICE={}", name);
        }
        automatic_ = name == "auto";
        any_gpu_ = name == "cuda";
        if (automatic_ || name == "cpu") return;
        space_ = MemorySpace::cuda(find_gpu(any_gpu_ ? std::nullopt : std::optional(ordinal_in(name)), request_));
    }

    MemorySpace space_for(const Workload& work, int threads) const {
        if (!work.space.is_host()) {
            require(automatic_ || any_gpu_ || work.space == space_,
                    "the input is on cuda:{}, which conflicts with {}; move the input or change the device",
                    work.space.gpu(), request_);
            return MemorySpace::cuda(find_gpu(work.space.gpu(), "input in GPU memory"));
        }
        // Starting CUDA takes about as long as one slice of the CPU's work.
        if (!automatic_ || work.operations < cpu::operations_per_slice(threads)) return space_;
        const GpuSurvey survey = survey_gpus();
        return survey.ordinals.empty() ? space_ : MemorySpace::cuda(survey.ordinals.front());
    }

private:
    int ordinal_in(std::string_view name) const {
        constexpr std::string_view prefix = "cuda:";
        const std::string_view digits = name.starts_with(prefix) ? name.substr(prefix.size()) : "";
        int ordinal = -1;
        const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), ordinal).ptr;
        require(ordinal >= 0 && end == digits.data() + digits.size(), "{} is not one of auto, cpu, cuda and cuda:N",
                request_);
        return ordinal;
    }

    std::string request_;  ///< How the user asked, for messages.
    bool automatic_ = false;
    bool any_gpu_ = false;
    MemorySpace space_;
};

}  // namespace

Context::Context(ContextOptions options) {
    constexpr int most_threads = 4096;
    require(options.threads >= 0 && options.threads <= most_threads, "threads must be between 0 and {}, not {}",
            most_threads, options.threads);
    require(options.max_memory >= 0, "max_memory must not be negative, not {}", options.max_memory);
    if (options.threads == 0) options.threads = default_thread_count();

    auto backend_for = [choice = DeviceChoice(options.device), options](const Workload& work) {
        const MemorySpace space = choice.space_for(work, options.threads);
        return space.is_host() ? cpu::make_backend(options) : make_gpu_backend(space.gpu(), options);
    };
    impl_ = std::make_shared<const Impl>(
        Impl{std::move(options), std::make_shared<const SingleProcess>(), std::move(backend_for)});
}

std::vector<DeviceInfo> devices() {
    std::vector<DeviceInfo> all = survey_gpus().devices;
    all.insert(all.begin(), {"cpu", cpu::describe(), total_host_memory()});
    return all;
}

std::string why_no_gpu() { return survey_gpus().problem; }

std::string_view version() { return MERCER_VERSION; }

}  // namespace mercer
