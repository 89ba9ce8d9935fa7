#pragma once

#include <algorithm>
#include <array>

#include "ops/svm/dual_batch.hpp"

namespace mercer {

/// Chooses between rounds of SMO and wide ones, for a lone problem that has room for both.
///
/// SMO moves few rows, and suffers neither from the kernel's few large eigenvalues nor from repeated rows, so it goes
/// first. Once it crawls, each round is of the kind that last gained more for its cost. Gains fall as the solution
/// nears, so the other kind gets its turn again. Costs are counted, not timed, so that a fit repeats to the bit.
class RoundMethod {
public:
    /// Where moving a row is cheap, wide rounds are tried sooner.
    RoundMethod(int capacity, Index variables, bool are_rows_cheap)
        : capacity_(capacity), variables_(static_cast<double>(variables)), are_rows_cheap_(are_rows_cheap) {}

    bool has_choice(const DualStatus& status) const {
        constexpr Index fewest_steps = 8192;
        constexpr Index steps_per_variable = 6;
        return capacity_ > DualBatch::smo_capacity &&
               status.steps >= std::max(fewest_steps, are_rows_cheap_ ? 0 : steps_per_variable * status.active);
    }

    /// Of the next round's working set.
    int capacity(const DualStatus& status) const {
        // After a wide round SMO finds easy gains, which the next wide round would have had for nothing.
        constexpr double handicap = 4;
        const bool is_wide = has_choice(status) && handicap * rates_[1] >= std::max(rates_[0], 0.0);
        return is_wide ? capacity_ : std::min(capacity_, DualBatch::smo_capacity);
    }

    /// Takes the status before and after a round.
    void observe(const DualStatus& before, const DualStatus& after) {
        if (!has_choice(before)) return;
        // In SMO steps, as measured on an H200.
        const bool was_wide = capacity(before) > DualBatch::smo_capacity;
        const auto steps = static_cast<double>(after.steps - before.steps);
        const double cost =
            (was_wide ? 400 + steps * (4 + after.set_size / 400.0) : 150 + steps) + 1.5e-6 * after.moved * variables_;
        rates_[was_wide ? 1 : 0] = after.moved > 0 ? std::max(after.gain, 0.0) / cost : -1;
        rates_[was_wide ? 0 : 1] *= 1.03;  // One unlucky round must not rule its kind out for long.
    }

private:
    int capacity_;
    double variables_;
    bool are_rows_cheap_;
    std::array<double, 2> rates_ = {infinity, infinity};  ///< Of SMO, and of wide rounds. Negative after a stall.
};

}  // namespace mercer
