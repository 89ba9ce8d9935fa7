#pragma once

#include <array>
#include <cmath>

#include "core/numeric.hpp"
#include "math/portable.hpp"

namespace mercer {

/// Decides which pairs may take their distance from a product, as s = n_a + n_b - <a, b> with n = |a|²/2.
/// A pair whose s is below threshold(n_a) + threshold(n_b) is computed again, by differences.
struct Guard {
    /// Points beyond this have no packed coordinates, since float16 could not hold them.
    static constexpr double largest_norm = 0x1p29;
    static constexpr int steps = 66;

    double error = 0;  ///< Of s, over n_a + n_b.
    /// Where s is this fraction of the norms, little cancels, and a product is as accurate as differences.
    double separation = 0.5;
    double half_support = infinity;  ///< The profile is 0 beyond twice this.
    /// Up to this norm, the profile is flat enough from s = edge(i) on for the error not to matter. Ascending.
    std::array<float, steps> harmless_norms = {};

    MERCER_PORTABLE static double edge(int i) { return i == 0 ? 0 : std::ldexp(4 * largest_norm, i - steps); }

    MERCER_PORTABLE double threshold(double norm) const {
        if (!(norm <= largest_norm)) return infinity;
        if (norm <= harmless_norms[0]) return 0;
        int high = steps;
        for (int low = 0; high - low > 1;) {
            const int middle = (low + high) / 2;
            (norm <= harmless_norms[middle] ? high : low) = middle;
        }
        const double harmless = high < steps ? edge(high) : half_support;
        return (harmless < separation * norm ? harmless : separation * norm) + 2 * error * norm;
    }
};

}  // namespace mercer
