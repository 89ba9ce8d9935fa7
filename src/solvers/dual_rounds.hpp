#pragma once

#include <functional>
#include <span>

#include "solvers/dual_state.hpp"

namespace mercer {

/// A way to advance the problems of a `DualState`.
class DualRounds {
public:
    /// Called between rounds with the status of the problems that are being worked on. It may throw to stop them.
    using Observer = std::function<void(std::span<const DualStatus>)>;

    virtual ~DualRounds() = default;

    /// Brings the status up to date with the gradient.
    virtual void measure() = 0;
    /// Runs until no problem is working.
    virtual void advance(const Observer& observe) = 0;
    /// g = p - Kβ, computed afresh.
    virtual void refresh_gradient() = 0;
};

}  // namespace mercer
