#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "math/portable.hpp"

// The scalar rules of sequential minimal optimisation, for the signed dual of solvers/smo/dual_solver.hpp.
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

/// The largest gradient among the variables of a group that can rise, and the smallest among those that can fall.
struct Extremes {
    double highest = -std::numeric_limits<double>::infinity();
    double lowest = std::numeric_limits<double>::infinity();

    MERCER_PORTABLE double gap() const { return highest - lowest; }
    /// Measured from here, the gradients that matter keep their digits in float32.
    /// With no free coefficient it is also LIBSVM's intercept.
    MERCER_PORTABLE double middle() const {
        if (std::isinf(highest)) return std::isinf(lowest) ? 0 : lowest;
        return std::isinf(lowest) ? highest : (highest + lowest) / 2;
    }
};

/// How much work a round does. For a lone problem with a large working set, a round's overhead is small beside its SMO
/// steps.
struct Pace {
    float reduction;  ///< A working set is solved until its violation is this fraction of the problem's.
    float blur;       ///< See `Blur`.

    static constexpr Pace of(std::int64_t problems, int capacity) {
        return problems == 1 && capacity >= 512 ? Pace{0.25F, 0.25F} : Pace{0.1F, 0.03F};
    }
};

/// When SMO within a working set ends.
struct Run {
    int most_steps = 0;
    double tolerance = 0;
};

/// Polishing a part of the problem is wasted once the rest moves. A whole problem goes as far as its float32 gradient
/// can be trusted, in runs short enough to interrupt.
MERCER_PORTABLE Run plan_run(double violation, double goal, std::int64_t steps_left, bool whole, int capacity,
                             double reduction) {
    const int run = whole ? 20'000 : 4 * capacity;
    const double reduced = (whole ? 1e-4 : reduction) * violation;
    return {static_cast<int>(steps_left < run ? steps_left : run), reduced > 0.95 * goal ? reduced : 0.95 * goal};
}

// A working set takes the variables that most want to rise and those that most want to fall. A histogram finds them in
// linear time. Its bins are shared among queues, one for each group and direction, with the most urgent bin first.

inline constexpr int bins = 1024;
inline constexpr int no_bin = bins;
inline constexpr int most_queues = 4;

/// How far a variable is from being the worst violator of its group, in units of the problem's violation.
struct Depth {
    float value;
    int direction;  ///< 0 for rising, 1 for falling.

    /// Past a depth of 1, variables meet the KKT conditions now, but may not after a few steps. Past this depth they
    /// leave the active set.
    static constexpr float settled = 2;

    MERCER_PORTABLE Depth(double gradient, double coefficient, double bound, Extremes group, double per_violation) {
        const double rising = can_rise(coefficient, bound) ? (group.highest - gradient) * per_violation : settled;
        const double falling = can_fall(coefficient, bound) ? (gradient - group.lowest) * per_violation : settled;
        direction = rising <= falling ? 0 : 1;
        value = static_cast<float>(rising <= falling ? rising : falling);
    }
};

/// The very worst violators are often neighbours, and a step on one of them removes the others' violations too. So the
/// depth is blurred by a hash, which makes the chance of being chosen halve with every `width` of depth.
class Blur {
public:
    /// `steps` tells the rounds apart.
    MERCER_PORTABLE Blur(std::int64_t steps, float width)
        : salt_(static_cast<std::uint32_t>(steps) * 0x85EBCA6BU), width_(width) {}

    /// From 0 for the worst variable to `grades` - 1, for a depth under `Depth::settled`.
    MERCER_PORTABLE int grade(int variable, float depth, int grades) const {
        std::uint32_t hash = (static_cast<std::uint32_t>(variable) + salt_) * 0x9E3779B1U;
        hash = (hash ^ hash >> 15) * 0x2C1B3C6DU;
        // The bits of a float are about its logarithm: here from 0 to `octaves`.
        const auto uniform = static_cast<float>(static_cast<int>(hash >> (32 - octaves)) + 1);
        const float noise = static_cast<float>(std::bit_cast<int>(uniform) - std::bit_cast<int>(1.0F)) * 0x1p-23F;
        const float blurred = (depth + width_ * noise) / (Depth::settled + width_ * octaves);
        return static_cast<int>(depth > 0 ? 1 + blurred * static_cast<float>(grades - 2) : 0);
    }

private:
    static constexpr int octaves = 16;

    std::uint32_t salt_;
    float width_;
};

/// Sorts the variables of one problem into bins, in one round. Where free variables fill the working set, a step helps
/// few other variables, and the blur falls to a tenth.
class Urgency {
public:
    MERCER_PORTABLE Urgency(int groups, std::int64_t steps, int retained, int capacity, float most_blur)
        : grades_(bins / (2 * groups)),
          blur_(steps, most_blur * (1 - 1.8F * static_cast<float>(retained) / static_cast<float>(capacity))) {}

    MERCER_PORTABLE int bin(int variable, int group, Depth depth) const {
        const int grade = blur_.grade(variable, depth.value < Depth::settled ? depth.value : 0, grades_);
        return depth.value < Depth::settled ? (2 * group + depth.direction) * grades_ + grade : no_bin;
    }

private:
    int grades_;
    Blur blur_;
};

/// The most of `places` that a queue may take: an equal share, and a share of what the shorter queues cannot fill.
MERCER_PORTABLE int share(int places, const int* lengths, int queues) {
    // Each pass finds at least one more queue that fits whole, or changes nothing.
    int most = places / queues;
    for (int pass = 1; pass < queues; ++pass) {
        int left = places;
        int longer = 0;
        for (int q = 0; q < queues; ++q) {
            left -= lengths[q] <= most ? lengths[q] : 0;
            longer += lengths[q] <= most ? 0 : 1;
        }
        if (longer > 0) most = left / longer;
    }
    return most;
}

}  // namespace mercer::smo
