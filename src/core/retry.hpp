#pragma once

#include "core/context_impl.hpp"

// A plan is made from the memory that is free, which another program may take meanwhile. So every public call runs
// through one of the two functions below, and must be safe to start again.

namespace mercer {

/// The attempts at one call.
class Retries {
public:
    explicit Retries(const Context& context);

    const Context& context() const { return context_; }
    /// Prepares another attempt: with a smaller budget after a failed allocation, and then on the CPU if "auto" had
    /// chosen the GPU. Returns false if there is none left to try.
    bool recover_from(const OutOfMemory& error) const;

private:
    Context context_;
};

/// Returns `work(context)`, tried again as `Retries` allows. Of nested calls, the outermost alone tries again.
template <class Work>
auto with_retries(const Context& context, const Work& work) {
    if (context.impl().attempt) return work(context);
    for (const Retries retries(context);;) {
        try {
            return work(retries.context());
        } catch (const OutOfMemory& error) {
            if (!retries.recover_from(error)) throw;
        }
    }
}

/// Returns `work(context, ranks)`, for a call that all the ranks make. They fail and try again together.
template <class Work>
auto together_with_retries(const Context& context, const Work& work) {
    return with_retries(context, [&](const Context& attempt) {
        const Communicator& ranks = *attempt.impl().communicator;
        return ranks.together([&] { return work(attempt, ranks); });
    });
}

}  // namespace mercer
