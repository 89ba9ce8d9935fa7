#include "core/retry.hpp"

#include <fmt/core.h>

#include "core/memory_budget.hpp"

namespace mercer {
namespace {

constexpr int most_failed_allocations = 3;

Context with_first_attempt(Context::Impl context) {
    context.attempt = std::make_shared<Attempt>();
    context.communicator = std::make_shared<const Communicator>(context.communicator->for_retries());
    return Context(std::make_shared<const Context::Impl>(std::move(context)));
}

}  // namespace

Retries::Retries(const Context& context) : context_(with_first_attempt(context.impl())) {}

bool Retries::recover_from(const OutOfMemory& error) const {
    const Context::Impl& context = context_.impl();
    Attempt& attempt = *context.attempt;
    const bool allocation_failed = dynamic_cast<const AllocationFailure*>(&error) != nullptr;
    if (allocation_failed && attempt.failed_allocations < most_failed_allocations) {
        ++attempt.failed_allocations;
        return true;
    }
    // A job beyond `max_memory` is beyond it on any device.
    if (!attempt.took_gpu_by_choice || (!allocation_failed && context.options.max_memory > 0)) return false;
    attempt = {.avoids_gpu = true};
    if (context.options.on_warning) context.options.on_warning(fmt::format("using the CPU, since {}", error.what()));
    return true;
}

}  // namespace mercer
