#include "kernels/profile_guard.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

/// The largest |d ln k / ds| between two distances, from a few secants and a margin for what lies between them.
double steepest(const Profile& profile, double from, double to) {
    constexpr int secants = 4;
    constexpr double margin = 1.1;
    const double width = (to - from) / secants;
    double largest = 0;
    double before = decaying_logarithm(profile, from);
    for (int i = 1; i <= secants; ++i) {
        const double next = decaying_logarithm(profile, from + i * width);
        // Past the end of a table the values have underflowed.
        if (next > -infinity) largest = std::max(largest, std::abs(next - before) / width);
        before = next;
    }
    return margin * largest;
}

}  // namespace

Guard guard_for(const Profile& profile, double support, double error, double tolerance) {
    Guard guard{.error = error};
    if (!has_tail(profile.shape)) {
        // No error is small beside a value near 0. Points on a grid lie exactly on a step, and differences keep them
        // so.
        guard.harmless_norms.fill(-1);
        guard.half_support = (profile.shape == ProfileShape::step ? profile.offset : support / profile.gain) / 2;
        if (profile.shape == ProfileShape::step) guard.separation = infinity;
        return guard;
    }
    double derivative = 0;
    for (int i = Guard::steps - 1; i >= 0; --i) {
        derivative = std::max(derivative, steepest(profile, Guard::edge(i), Guard::edge(i + 1)));
        guard.harmless_norms[i] =
            static_cast<float>(std::min(tolerance / (2 * error * derivative), Guard::largest_norm));
    }
    return guard;
}

}  // namespace mercer
