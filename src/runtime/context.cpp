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
        if (any_gpu_) {
            spaces_ = {MemorySpace::cuda(find_gpu(std::nullopt, request_))};
        } else if (!automatic_ && name != "cpu") {
            spaces_.clear();
            for (const int ordinal : ordinals_in(name))
                spaces_.push_back(MemorySpace::cuda(find_gpu(ordinal, request_)));
        }
    }

    std::vector<MemorySpace> spaces_for(const Workload& work, int threads) const {
        if (!work.space.is_host()) {
            // Input on a card stays there, whatever other cards are listed.
            const auto listed = std::ranges::count(spaces_, work.space);
            require(automatic_ || any_gpu_ || listed > 0,
                    "the input is on cuda:{}, which conflicts with {}; move the input or change the device",
                    work.space.gpu(), request_);
            find_gpu(work.space.gpu(), "input in GPU memory");
            std::vector<MemorySpace> own(std::max<Index>(listed, 1), work.space);
            return own;
        }
        // Starting CUDA takes about as long as one slice of the CPU's work.
        if (!automatic_ || work.operations < cpu::operations_per_slice(threads)) return spaces_;
        const GpuSurvey survey = survey_gpus();
        return survey.ordinals.empty() ? spaces_ : std::vector{MemorySpace::cuda(survey.ordinals.front())};
    }

private:
    std::vector<int> ordinals_in(std::string_view name) const {
        constexpr std::string_view prefix = "cuda:";
        std::string_view rest = name.starts_with(prefix) ? name.substr(prefix.size()) : "";
        std::vector<int> ordinals;
        for (bool more = true; more;) {
            int ordinal = -1;
            rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), ordinal).ptr - rest.data());
            more = rest.starts_with(',');
            require(ordinal >= 0 && (more || rest.empty()),
                    "{} is not one of auto, cpu, cuda, cuda:N and a list such as cuda:0,1", request_);
            ordinals.push_back(ordinal);
            if (more) rest.remove_prefix(1);
        }
        return ordinals;
    }

    std::string request_;  ///< How the user asked, for messages.
    bool automatic_ = false;
    bool any_gpu_ = false;
    std::vector<MemorySpace> spaces_ = {MemorySpace()};
};

}  // namespace

Context::Context(ContextOptions options) {
    constexpr int most_threads = 4096;
    require(options.threads >= 0 && options.threads <= most_threads, "threads must be between 0 and {}, not {}",
            most_threads, options.threads);
    require(options.max_memory >= 0, "max_memory must not be negative, not {}", options.max_memory);
    if (options.threads == 0) options.threads = default_thread_count();

    auto backends_for = [choice = DeviceChoice(options.device), options](const Workload& work) {
        const std::vector<MemorySpace> spaces = choice.spaces_for(work, options.threads);
        std::vector<std::shared_ptr<const Backend>> backends;
        for (const MemorySpace space : spaces) {
            auto backend = space.is_host() ? cpu::make_backend(options) : make_gpu_backend(space.gpu(), options);
            const auto ways = static_cast<int>(std::ranges::count(spaces, space));
            backends.push_back(ways == 1 ? backend : backend->shared_among(ways));
        }
        return backends;
    };
    impl_ = std::make_shared<const Impl>(
        Impl{std::move(options), std::make_shared<const SingleProcess>(), std::move(backends_for)});
}

std::vector<DeviceInfo> devices() {
    std::vector<DeviceInfo> all = survey_gpus().devices;
    all.insert(all.begin(), {"cpu", cpu::describe(), total_host_memory()});
    return all;
}

std::string why_no_gpu() { return survey_gpus().problem; }

std::string_view version() { return MERCER_VERSION; }

}  // namespace mercer
