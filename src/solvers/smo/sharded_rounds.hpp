#pragma once

#include <cstdint>
#include <functional>

#include "solvers/smo/dual_rounds.hpp"
#include "solvers/smo/shared_working_set.hpp"

namespace mercer {

/// Advances one problem whose variables and rows are sharded. A round has one exchange:
///
/// 1. Each rank chooses its part of the working set, and sends it with its rows, gradients and extremes.
/// 2. All run the same SMO within the whole set.
/// 3. Each updates its own gradient, from the rows that moved.
///
/// It shrinks as `WorkingSetSolver` does. The status in `state` is that of the whole problem, on every rank.
class ShardedRounds final : public DualRounds {
public:
    /// The gradient starts as the linear term.
    ShardedRounds(const ShardedSource& source, DualShard shard, SharedWorkingSet& working_set,
                  const DualOptions& options);

    DualState& state() { return state_; }

    void measure() override;
    void advance(const Observer& observe) override;
    void refresh_gradient() override;

private:
    /// What a rank sends beside its part of the working set.
    struct Note {
        std::array<smo::Extremes, 2> extremes;
        Index active = 0;
        std::uint64_t last_result = 0;  ///< A hash of what the round before gave on this rank.
    };

    std::vector<int> nominate(const DualStatus& last, int capacity, Note& note);
    DualPart with_gradients(std::span<const int> chosen) const;
    /// Sets the extremes in `whole`, and returns the size of the active set.
    Index read_notes(std::span<const std::string> notes, DualStatus& whole) const;
    /// Returns whether any variable of the set moved.
    bool apply(const DualPart& set, std::span<const int> nominees, std::span<const double> coefficients);
    void set_status(const DualStatus& whole);
    void solve_active_set(const Observer& observe);
    /// gradient -= K weights, with a weight for each variable of each rank.
    void subtract_product(std::span<const double> weights);
    void add_to_gradient(const RowBundle& sources, std::span<const double> weights);

    const ShardedSource& source_;
    DualShard shard_;  ///< Its coefficients mirror those on the device.
    SharedWorkingSet& working_set_;
    const DualOptions& options_;
    Index all_variables_;
    DualState state_;
    bool shrinking_;
    std::uint64_t last_result_ = 0;
};

}  // namespace mercer
