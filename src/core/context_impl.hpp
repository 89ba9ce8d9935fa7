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
};

class Context::Impl {
public:
    ContextOptions options;  ///< With `threads` resolved.
    std::shared_ptr<const Communicator> communicator;
    /// One back end for each device that may share the work.
    std::function<std::vector<std::shared_ptr<const Backend>>(const Workload&)> backends_for;

    std::shared_ptr<const Backend> backend_for(const Workload& work) const { return backends_for(work).front(); }

    /// The same devices and callbacks, for work that this rank does by itself.
    Context alone() const {
        Impl own = *this;
        own.options.transport = nullptr;
        own.communicator = std::make_shared<const Communicator>();
        return Context(std::make_shared<const Impl>(std::move(own)));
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
