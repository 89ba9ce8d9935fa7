#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

namespace mercer {

/// The differences between all pairs of some values, summarised so that a smooth function of them is summed in
/// constant time.
///
/// Values fall into cells, of which only the occupied ones are kept, so an outlier costs one cell and no resolution.
/// For each distance between two cells, the summary holds the moments of what the pairs' differences add to that
/// distance. They are the coefficients of a Taylor series.
class PairMoments {
public:
    static constexpr int terms = 6;
    /// Σ δ^m / m!, for δ in cell widths.
    using Moments = std::array<double, terms>;

    /// Serves this scale, and others down to an eighth of it. `poll` is called now and then, and may throw.
    PairMoments(std::span<const double> values, double scale, const std::function<void()>& poll);

    bool serves(double scale) const;
    /// Σ over all i and j of the derivative of e^(-z²/2) of this order, at z = (x_i - x_j) / scale.
    double hermite_sum(double scale, int order) const;

private:
    double width_;
    std::vector<Moments> by_distance_;
};

}  // namespace mercer
