#include "mercer/context.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "backends/cpu/device/backend.hpp"
#include "backends/mpi/transport.hpp"
#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/system/cpus.hpp"
#include "core/system/host_memory.hpp"
#include "runtime/budget.hpp"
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

/// This process among the ranks of its machine.
struct Neighbours {
    explicit Neighbours(const Transport* transport) {
        if (transport == nullptr || transport->size() == 1) return;
        has_ranks = true;
        place = transport->local_rank();
        count = transport->local_size();
        require(place >= 0 && place < count, "the transport gives local rank {} of {}", place, count);
    }

    /// How many of them take the same GPU as this one, when they take `gpus` in turn.
    int on_same_gpu(int gpus) const { return static_cast<int>(divide_up(count - place % gpus, gpus)); }

    bool has_ranks = false;
    int place = 0;
    int count = 1;
};

/// A `device` option, read and checked.
class DeviceChoice {
public:
    DeviceChoice(const ContextOptions& options, const Neighbours& neighbours)
        : request_(fmt::format("device '{}'", options.device)), on_warning_(options.on_warning) {
        std::string name = options.device;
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
        if (neighbours.has_ranks) take_rank_gpu(neighbours);
    }

    /// How many ranks use this one's GPU.
    int ranks_on_gpu() const { return ranks_on_gpu_; }

    std::vector<MemorySpace> spaces_for(const Workload& work, int threads, Attempt& attempt) const {
        if (!work.space.is_host()) {
            // Input on a GPU stays there, whatever other GPUs are listed.
            const auto listed = std::ranges::count(spaces_, work.space);
            require(automatic_ || any_gpu_ || listed > 0,
                    "the input is on cuda:{}, which conflicts with {}; move the input or change the device",
                    work.space.gpu(), request_);
            find_gpu(work.space.gpu(), "input in GPU memory");
            std::vector<MemorySpace> where_it_is(std::max<Index>(listed, 1), work.space);
            return where_it_is;
        }
        if (automatic_ && (work.prefers_cpu || attempt.avoids_gpu)) return {MemorySpace()};
        // Starting CUDA takes about as long as one slice of the CPU's work.
        if (!automatic_ || has_rank_gpu_ || work.operations < cpu::operations_per_slice(threads)) return spaces_;
        const std::vector<int> ordinals = automatic_ordinals();
        const DeviceSpeed cpu{cpu::operations_per_slice(threads), cpu::operations_per_slice(threads) / 2};
        if (ordinals.empty() || !gpu_ends_sooner(work, gpu_speed(ordinals.front()), cpu)) return spaces_;
        const MemorySpace gpu = MemorySpace::cuda(ordinals.front());
        if (!starts(gpu)) return spaces_;
        try {
            require_useful_room(gpu, work.features);
        } catch (const AllocationFailure& error) {
            warn_once(fmt::format("using the CPU, since {}", error.what()));
            return spaces_;
        }
        attempt.took_gpu_by_choice = true;
        return {gpu};
    }

private:
    /// Ranks take the GPUs in turn, however small the job: they work in step, so all need the same kind of device.
    void take_rank_gpu(const Neighbours& neighbours) {
        if (automatic_ || any_gpu_) {
            spaces_.clear();
            for (const int ordinal : automatic_ ? automatic_ordinals() : survey_gpus().ordinals)
                spaces_.push_back(MemorySpace::cuda(ordinal));
            if (spaces_.empty()) spaces_.emplace_back();
        }
        const auto gpus = static_cast<int>(spaces_.size());
        ranks_on_gpu_ = neighbours.on_same_gpu(gpus);
        spaces_ = {spaces_[neighbours.place % gpus]};
        if (automatic_ && !spaces_[0].is_host() && !starts(spaces_[0])) spaces_ = {MemorySpace()};
        has_rank_gpu_ = true;
    }

    /// Warns if it does not.
    bool starts(MemorySpace gpu) const {
        const std::string problem = why_gpu_does_not_start(gpu.gpu());
        if (!problem.empty()) warn_once("using the CPU, since " + problem);
        return problem.empty();
    }

    std::vector<int> automatic_ordinals() const {
        const AutomaticGpus gpus = automatic_gpus();
        if (!gpus.warning.empty()) warn_once(gpus.warning);
        return gpus.ordinals;
    }

    void warn_once(std::string_view message) const {
        if (on_warning_ && !warned_->test_and_set()) on_warning_(message);
    }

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
    std::function<void(std::string_view)> on_warning_;
    std::shared_ptr<std::atomic_flag> warned_ = std::make_shared<std::atomic_flag>();
    bool automatic_ = false;
    bool any_gpu_ = false;
    bool has_rank_gpu_ = false;
    int ranks_on_gpu_ = 1;
    std::vector<MemorySpace> spaces_ = {MemorySpace()};
};

std::shared_ptr<const Backend> backend_on(MemorySpace space, const Claim& claim) {
    const MemoryBudget budget = budget_on(space, claim);
    const int threads = claim.options.threads;
    return space.is_host() ? cpu::make_backend(threads, budget) : make_gpu_backend(space.gpu(), threads, budget);
}

}  // namespace

Context::Context(ContextOptions options) {
    constexpr int most_threads = 4096;
    require(options.threads >= 0 && options.threads <= most_threads, "threads must be between 0 and {}, not {}",
            most_threads, options.threads);
    require(options.max_memory >= 0, "max_memory must not be negative, not {}", options.max_memory);
    require(options.max_cache >= 0, "max_cache must not be negative, not {}", options.max_cache);
    require(options.checkpoint_seconds >= 0, "the time between checkpoints must not be negative, not {}",
            options.checkpoint_seconds);
    const Neighbours neighbours(options.transport.get());
    if (options.threads == 0) options.threads = default_thread_count(neighbours.count);

    auto make_backends = [choice = DeviceChoice(options, neighbours), options, neighbours](const Workload& work,
                                                                                           Attempt& attempt) {
        const std::vector<MemorySpace> spaces = choice.spaces_for(work, options.threads, attempt);
        Backends backends;
        for (const MemorySpace space : spaces) {
            const int ranks = space.is_host() ? neighbours.count : choice.ranks_on_gpu();
            auto backend = backend_on(space, {options, ranks, attempt.failed_allocations});
            const auto ways = static_cast<int>(std::ranges::count(spaces, space));
            backends.push_back(ways == 1 ? backend : backend->shared_among(ways));
        }
        return backends;
    };
    auto communicator = std::make_shared<const Communicator>(options.transport);
    impl_ = std::make_shared<const Impl>(Impl{std::move(options), std::move(communicator), std::move(make_backends)});
}

std::shared_ptr<const Transport> mpi_transport() { return mpi::make_transport(std::nullopt); }

std::shared_ptr<const Transport> mpi_transport(int communicator) { return mpi::make_transport(communicator); }

Context Context::alone() const { return impl_->alone(); }

std::vector<DeviceInfo> devices() {
    std::vector<DeviceInfo> all = survey_gpus().devices;
    all.insert(all.begin(), {"cpu", cpu::describe(), total_host_memory()});
    return all;
}

std::string why_no_gpu() { return survey_gpus().problem; }

std::string_view version() { return MERCER_VERSION; }

}  // namespace mercer
