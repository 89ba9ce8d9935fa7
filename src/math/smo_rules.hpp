#pragma once

#include "math/portable.hpp"

// The scalar rules of sequential minimal optimisation, for the signed dual of solvers/dual_solver.hpp.
// A coefficient lies between 0 and its bound, which may be negative.

namespace mercer::smo {

/// Keeps steps finite where the kernel is indefinite or two rows coincide.
inline constexpr double curvature_floor = 1e-12;

MERCER_PORTABLE double upper_limit(double bound) { return bound > 0 ? bound : 0; }
MERCER_PORTABLE double lower_limit(double bound) { return bound < 0 ? bound : 0; }
MERCER_PORTABLE bool can_rise(double coefficient, double bound) { return coefficient < upper_limit(bound); }
MERCER_PORTABLE bool can_fall(double coefficient, double bound) { return coefficient > lower_limit(bound); }
MERCER_PORTABLE bool is_free(double coefficient, double bound) { return coefficient != 0 && coefficient != bound; }

/// The objective's second derivative along e_i - e_j.
template <class T>
MERCER_PORTABLE T curvature(T k_ii, T k_jj, T k_ij) {
    const T value = (k_ii - k_ij) + (k_jj - k_ij);
    return value > T(curvature_floor) ? value : T(curvature_floor);
}

/// Raises one coefficient and lowers the other by `wanted`, or as far as both may go, and returns that step.
/// A coefficient that reaches its limit lands on it exactly.
MERCER_PORTABLE double take_step(double wanted, double& rising, double rising_bound, double& falling,
                                 double falling_bound) {
    const double top = upper_limit(rising_bound);
    const double bottom = lower_limit(falling_bound);
    const double headroom = top - rising;
    const double depth = falling - bottom;
    const double room = headroom < depth ? headroom : depth;
    const double step = wanted < room ? wanted : room;
    rising = step == headroom ? top : rising + step;
    falling = step == depth ? bottom : falling - step;
    return step;
}

// A working set takes the variables that most want to rise and those that most want to fall. A histogram
// finds them in linear time: `grades` bins for each direction, with the most urgent variables in the first.

inline constexpr int grades = 512;
inline constexpr int no_bin = 2 * grades;

/// The bin of a variable: its grade for rising, `grades` + its grade for falling, or `no_bin`.
/// `highest` and `lowest` are the extreme gradients among the variables that can rise and can fall.
MERCER_PORTABLE int urgency_bin(double gradient, double coefficient, double bound, double highest, double lowest) {
    // Past the gap lie variables that are content now, but may not be after a few steps.
    constexpr double gaps_covered = 2;
    const double grades_per_unit = grades / (gaps_covered * (highest - lowest));
    const double rising = can_rise(coefficient, bound) ? (highest - gradient) * grades_per_unit : grades;
    const double falling = can_fall(coefficient, bound) ? (gradient - lowest) * grades_per_unit : grades;
    const double grade = rising <= falling ? rising : falling;
    const double bin = rising <= falling ? grade : grade + grades;
    return static_cast<int>(grade < grades ? bin : no_bin);
}

/// How many of `places` go to one direction: half, and whatever the other direction cannot fill.
MERCER_PORTABLE int quota(int places, int other_candidates) {
    const int half = places / 2;
    return other_candidates < half ? places - other_candidates : half;
}

}  // namespace mercer::smo
