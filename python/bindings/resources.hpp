#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "bindings.hpp"
#include "core/communicator.hpp"
#include "mercer/context.hpp"
#include "mercer/error.hpp"
#include "ranks.hpp"

namespace mercer::python {

/// What a call may use: `ContextOptions` as Python gives them.
struct Resources {
    std::string device;
    int threads = 0;
    std::int64_t max_memory = 0;
    nb::object on_progress;  ///< None, or a callable that takes a stage and a fraction.
    nb::object ranks;        ///< None, or a `mercer._support.distributed.Ranks`.
    std::optional<std::string> checkpoint;
    double checkpoint_seconds = 0;
};

/// Lets Python run its signal handlers, and the progress callback, during one call that has released the GIL.
class PythonPoller {
public:
    explicit PythonPoller(const Resources& resources)
        : resources_(resources), transport_(transport_over(resources.ranks)) {}

    /// Its callbacks refer to this object, and ask to stop once Python has raised an exception.
    Context make_context();
    void rethrow_if_raised() const;

private:
    using Clock = std::chrono::steady_clock;
    /// Taking the GIL from a busy thread costs its switch interval, 5 ms, so it is done rarely.
    static constexpr auto interval = std::chrono::milliseconds(100);

    void poll();

    const Resources& resources_;
    std::shared_ptr<const Transport> transport_;
    Clock::time_point next_poll_ = Clock::now() + interval;
    std::string stage_;
    double fraction_ = 0;
    std::exception_ptr raised_;
};

/// Returns `work(context)`, which runs without the GIL. Ctrl-C ends it with KeyboardInterrupt.
template <class Work>
auto run(const Resources& resources, const Work& work) {
    PythonPoller poller(resources);
    try {
        auto result = [&] {
            const nb::gil_scoped_release release;
            return work(poller.make_context());
        }();
        poller.rethrow_if_raised();
        return result;
    } catch (const SharedFailure&) {
        mark_failure_as_shared(resources.ranks);
        poller.rethrow_if_raised();
        throw;
    } catch (const Cancelled&) {
        poller.rethrow_if_raised();
        throw;
    }
}

}  // namespace mercer::python
