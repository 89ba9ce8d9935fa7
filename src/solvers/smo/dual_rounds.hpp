#pragma once

#include <functional>
#include <span>
#include <utility>

#include "solvers/smo/dual_state.hpp"

namespace mercer {

/// A way to advance the problems of a `DualState`.
class DualRounds {
public:
    /// Called between rounds with the status of the problems that are being worked on. It may throw to stop them.
    using Observer = std::function<void(std::span<const DualStatus>, const CatchUp&)>;

    virtual ~DualRounds() = default;

    /// Brings the status up to date with the gradient.
    virtual void measure() = 0;
    /// Runs until no problem is working.
    virtual void advance(const Observer& observe) = 0;
    /// g = p - Kβ, computed afresh.
    virtual void refresh_gradient() = 0;
    /// Whether that could make it much more accurate.
    virtual bool may_have_drifted() const { return true; }

protected:
    /// For a shrunk problem: once it has caught up itself, `hand_up` passes its coefficients to the one above.
    static Observer followed_by(const Observer& observe, CatchUp hand_up) {
        return [&observe, hand_up = std::move(hand_up)](std::span<const DualStatus> status, const CatchUp& below) {
            observe(status, [&] {
                below();
                hand_up();
            });
        };
    }
};

}  // namespace mercer
