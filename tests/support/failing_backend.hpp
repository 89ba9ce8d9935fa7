#pragma once

#include <atomic>

#include "core/context_impl.hpp"
#include "support/forwarding_backend.hpp"

namespace mercer::test {

/// Counts a device's allocations, and says which of them fail.
struct AllocationLedger {
    std::atomic<Index> requests = 0;
    std::atomic<Index> live = 0;
    Range failing = {};  ///< By their numbers among the requests.

    void start(Range numbers) {
        requests = 0;
        failing = numbers;
    }
};

/// A back end whose allocations fail as a ledger says. The ledger must outlive all that it allocates.
class FailingBackend final : public ForwardingBackend {
public:
    FailingBackend(const std::shared_ptr<const Backend>& to, AllocationLedger& ledger)
        : ForwardingBackend(to), ledger_(ledger) {}

    /// `context`, with each of its back ends wrapped in one of these.
    static Context around(const Context& context, AllocationLedger& ledger) {
        Context::Impl impl = context.impl();
        impl.make_backends = [make = impl.make_backends, &ledger](const Workload& work, Attempt& attempt) {
            Backends backends = make(work, attempt);
            for (auto& backend : backends) backend = std::make_shared<const FailingBackend>(backend, ledger);
            return backends;
        };
        return Context(std::make_shared<const Context::Impl>(std::move(impl)));
    }

    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return std::make_shared<const FailingBackend>(ForwardingBackend::shared_among(ways), ledger_);
    }

    std::shared_ptr<void> allocate(Index bytes) const override {
        request();
        const std::shared_ptr<void> memory = ForwardingBackend::allocate(bytes);
        ++ledger_.live;
        return {memory.get(), [memory, &live = ledger_.live](void*) { --live; }};
    }

    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        request();
        return ForwardingBackend::allocate_result(dtype, rows, cols);
    }

private:
    void request() const {
        const Index number = ledger_.requests++;
        if (number >= ledger_.failing.first && number < ledger_.failing.end())
            throw AllocationFailure("the device is full");
    }

    AllocationLedger& ledger_;
};

}  // namespace mercer::test
