#pragma once

#include "solvers/smo/dual_batch_planner.hpp"
#include "solvers/smo/dual_rounds.hpp"

namespace mercer {

/// Advances problems in rounds. In each, every working problem picks a working set, optimises within it, and updates
/// its whole gradient. Only a few numbers per problem leave the device.
///
/// A large lone problem shrinks: once most of its variables have settled at a bound, the rest (the active set) become a
/// problem of their own, for another solver like this one. Their changes then update the whole gradient in one sum, and
/// rounds go on from there, so a variable that was set aside wrongly costs only time.
class WorkingSetSolver final : public DualRounds {
public:
    WorkingSetSolver(const KernelSource& source, const BatchPlan& plan, KernelValues& values, DualState& state,
                     bool shrinking);

    void measure() override;
    void advance(const Observer& observe) override;
    void refresh_gradient() override;
    bool may_have_drifted() const override { return values_.may_have_drifted(state_.batch(), state_.layouts()); }

private:
    bool shrinking_pays() const;
    /// False if memory is too short.
    bool solve_active_set(const Observer& observe);

    const KernelSource& source_;
    const BatchPlan& plan_;
    KernelValues& values_;
    DualState& state_;
    bool shrinking_;
};

}  // namespace mercer
