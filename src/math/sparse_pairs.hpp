#pragma once

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"

// Between sparse points, every metric is s(a, b) = s(a, 0) + s(0, b) + a sum over the features that both have.
// Listing one side by feature finds those without a search for each pair.

namespace mercer {

/// Entries in lists: one for each point, keyed by feature, or one for each feature that occurs, keyed by point.
struct SparseLists {
    Index count = 0;
    const Index* starts = nullptr;
    const Index* keys = nullptr;
    const double* values = nullptr;
    const Index* features = nullptr;    ///< If by feature: which each list is for, ascending.
    const double* from_zero = nullptr;  ///< s(x, 0) for each point.

    /// The entries that meet this feature of another point, in lists by feature.
    MERCER_PORTABLE Range partners(Metric metric, Index feature) const {
        if (metric == Metric::crossed) feature ^= 1;
        Index low = 0;
        for (Index high = count; low < high;) {
            const Index middle = (low + high) / 2;
            features[middle] < feature ? low = middle + 1 : high = middle;
        }
        return low < count && features[low] == feature ? Range{starts[low], starts[low + 1] - starts[low]} : Range{};
    }
};

/// What two entries that meet add to s.
MERCER_PORTABLE double shared_term(Metric metric, double a, double b) {
    if (metric == Metric::absolute) return std::abs(a - b) - (std::abs(a) + std::abs(b));
    if (metric == Metric::chi2) return a + b > 0 ? -4 * a * (b / (a + b)) : 0;
    return (metric == Metric::product ? 1 : metric == Metric::crossed ? -1 : -2) * (a * b);
}

/// The kernel value, from the sum of the shared terms.
template <class Shape>
MERCER_PORTABLE double sparse_value(const Shape& phi, double shared, double a_from_zero, double b_from_zero) {
    if (!decays(Shape::shape)) return phi.value(shared);
    const double s = shared + (a_from_zero + b_from_zero);
    return phi.value(s < 0 ? 0 : s);
}

MERCER_EITHER_SIDE
template <class Use>
MERCER_PORTABLE void with_any_profile(const Profile& profile, Use&& use) {
    decays(profile.shape) ? with_decaying_profile<double>(profile, use) : with_product_profile<double>(profile, use);
}

}  // namespace mercer
