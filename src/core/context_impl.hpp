#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "core/communicator.hpp"
#include "mercer/context.hpp"
#include "mercer/error.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

class Backend;

/// What `device="auto"` needs to know of a call.
struct Workload {
    double operations = 0;     ///< Multiply-adds, roughly.
    MemorySpace space;         ///< The GPU that holds an input, if one does.
    bool prefers_cpu = false;  ///< However large it is, and on any number of ranks.
    Index features = 0;        ///< Of the dense rows that it pairs, if it does.
    /// The fraction of the operations that are in float64, at which most GPUs are slow.
    double float64_fraction = 1;

    /// The same work, all in this type.
    Workload in(DType dtype) const {
        Workload work = *this;
        work.float64_fraction = dtype == DType::float64 ? 1 : 0;
        return work;
    }
};

/// One try at a call, of those that core/retry.hpp makes.
struct Attempt {
    int failed_allocations = 0;  ///< So far on this device. Each one shrinks the budget.
    bool avoids_gpu = false;
    bool took_gpu_by_choice = false;  ///< Set by the runtime, where `device="auto"` could have taken the CPU.
};

class Context::Impl {
public:
    using Backends = std::vector<std::shared_ptr<const Backend>>;

    ContextOptions options;  ///< With `threads` resolved.
    std::shared_ptr<const Communicator> communicator;
    std::function<Backends(const Workload&, Attempt&)> make_backends;
    std::shared_ptr<Attempt> attempt = {};  ///< Set within a call.
    /// Those of the running fit that a checkpoint must agree on.
    std::string parameters = {};

    /// One back end for each device that may share the work.
    Backends backends_for(const Workload& work) const {
        Attempt only;
        return make_backends(work, attempt ? *attempt : only);
    }
    std::shared_ptr<const Backend> backend_for(const Workload& work) const { return backends_for(work).front(); }

    /// The same devices and callbacks, for work that this rank does by itself.
    Context alone() const {
        Impl copy = *this;
        copy.options.transport = nullptr;
        copy.communicator = std::make_shared<const Communicator>();
        return Context(std::make_shared<const Impl>(std::move(copy)));
    }

    /// For the many short calls within one long one.
    Context without_progress() const {
        Impl quiet = *this;
        quiet.options.on_progress = nullptr;
        return Context(std::make_shared<const Impl>(std::move(quiet)));
    }

    /// Throws `Cancelled` if the caller wants to stop.
    void poll() const {
        if (options.should_stop && options.should_stop()) throw Cancelled();
    }

    void report(std::string_view stage, double fraction) const {
        poll();
        if (options.on_progress) options.on_progress({stage, fraction});
    }
};

}  // namespace mercer
