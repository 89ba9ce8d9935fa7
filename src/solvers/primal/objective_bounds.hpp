#pragma once

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {

inline void require_no_overflow(double number) {
    require(std::isfinite(number), "the objective overflows: scale down X, y, C or the weights");
}

/// What is known of the minimum of an objective that is not negative, as a solver's steps go by.
class ObjectiveBounds {
public:
    /// At the solver's present point.
    double value() const { return value_; }
    /// How far that may be above the minimum, as a fraction of it.
    double gap() const { return value_ > dual_ ? (value_ - dual_) / value_ : 0; }
    Index steps() const { return steps_; }
    /// Whether many steps in a row have gained no more than rounding could.
    bool has_stalled() const { return steps_ > last_gain_ + patience; }

    void set_value(double value) {
        require_no_overflow(value);
        value_ = value;
        note_gain(lowest_value_ - value);
        lowest_value_ = std::min(lowest_value_, value);
    }
    void add_lower_bound(double dual) {
        require_no_overflow(dual);
        note_gain(dual - dual_);
        dual_ = std::max(dual_, dual);
    }
    /// `decrease` may be that of a smoothed objective.
    void count_step(double decrease) {
        ++steps_;
        note_gain(decrease);
    }

private:
    static constexpr Index patience = 30;

    void note_gain(double gain) {
        if (gain > 1e-14 * value_) last_gain_ = steps_;
    }

    double value_ = 0;
    double lowest_value_ = infinity;
    double dual_ = 0;
    Index steps_ = 0;
    Index last_gain_ = 0;
};

}  // namespace mercer
