#include "core/selection.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "core/numeric.hpp"

// Floyd and Rivest's idea: a sample brackets the rank, and one pass without branches keeps only what lies between.

namespace mercer {
namespace {

RankedValues select_in_place(std::span<double> values, Index rank) {
    const auto place = values.begin() + rank;
    std::nth_element(values.begin(), place, values.end());
    return {*place, place + 1 == values.end() ? *place : *std::min_element(place + 1, values.end())};
}

}  // namespace

RankedValues values_at_rank(std::span<const double> values, Index rank) {
    const Index count = std::ssize(values);
    const auto kept = std::make_unique_for_overwrite<double[]>(count);
    constexpr Index fewest_to_sample = 1000;
    if (count >= fewest_to_sample) {
        const auto samples = static_cast<Index>(std::pow(static_cast<double>(count), 2.0 / 3));
        std::vector<double> sample(samples);
        for (Index s = 0; s < samples; ++s) sample[s] = values[s * count / samples];
        // At least three standard deviations of the rank within a random sample.
        const auto margin = static_cast<Index>(1.5 * std::sqrt(static_cast<double>(samples)));
        const Index middle = rank * samples / count;
        const double low = middle < margin ? -infinity : select_in_place(sample, middle - margin).value;
        const double high = middle + margin >= samples ? infinity : select_in_place(sample, middle + margin).value;

        Index below = 0;
        Index between = 0;
        for (const double value : values) {
            kept[between] = value;
            below += static_cast<Index>(value < low);
            between += static_cast<Index>(value <= high) - static_cast<Index>(value < low);
        }
        if (below <= rank && rank + 1 < below + between) {
            return select_in_place(std::span(kept.get(), between), rank - below);
        }
    }
    std::ranges::copy(values, kept.get());
    return select_in_place(std::span(kept.get(), count), rank);
}

double quantile(std::span<const double> values, double fraction) {
    const double place = fraction * static_cast<double>(values.size() - 1);
    const auto [value, next] = values_at_rank(values, static_cast<Index>(place));
    return std::lerp(value, next, place - std::floor(place));
}

double robust_spread(std::span<const double> values) {
    const auto count = static_cast<double>(values.size());
    double mean = 0;
    double variance = 0;
    for (const double value : values) mean += (value - values.front()) / count;
    for (const double value : values) variance += std::pow(value - values.front() - mean, 2) / count;
    const double range = quantile(values, 0.75) - quantile(values, 0.25);
    return range > 0 ? std::min(std::sqrt(variance), range) : std::sqrt(variance);
}

}  // namespace mercer
