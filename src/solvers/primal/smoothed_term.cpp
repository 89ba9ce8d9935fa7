#include "solvers/primal/smoothed_term.hpp"

#include <algorithm>

#include "ops/device/tasks.hpp"

namespace mercer {

SmoothedTerm::SmoothedTerm(const Vectors& vectors, const tasks::IntervalTerm& term, double sigma, Index count,
                           Index problems)
    : vectors_(vectors),
      term_(term),
      largest_sigma_(term.is_squared ? infinity : 1e12 * sigma),
      points_(vectors.backend(), count, problems),
      derivatives_(vectors.backend(), count, problems),
      curvatures_(vectors.backend(), count, problems),
      multipliers_(vectors.backend(), term.is_squared ? 0 : count, problems) {
    term_.points = points_;
    term_.sigmas.fill(term.is_squared ? infinity : sigma);
    term_.multipliers = multipliers_;
    partials_ = DeviceArray<double>(vectors.backend(), term_.runs().rows * problems * tasks::MeasureTerm::sums);
}

tasks::IntervalTerm SmoothedTerm::for_problems(Problems live) const {
    tasks::IntervalTerm term = term_;
    term.live = live.to_ullong();
    return term;
}

MutableMatrixView SmoothedTerm::partials(Index sums) const {
    return {partials_.data(), term_.runs().rows, sums * points_.cols(), vectors_.backend().space()};
}

std::vector<TermSums> SmoothedTerm::measure(Problems live) const {
    constexpr Index sums = tasks::MeasureTerm::sums;
    vectors_.backend().run(tasks::MeasureTerm{for_problems(live), derivatives_, curvatures_, partials(sums)});
    const std::vector<double> totals = vectors_.sums(partials(sums));
    std::vector<TermSums> found;
    for (Index k = 0; k < points_.cols(); ++k) {
        const std::span sum = std::span(totals).subspan(k * sums);
        found.push_back(
            {sum[0], sum[1], sum[2], sigma(k) == infinity ? 0 : sum[0] + sum[1] + sum[2] - sum[3], sum[4], sum[5]});
    }
    return found;
}

std::vector<Derivatives> SmoothedTerm::differentiate_along(MatrixView direction, const PerProblem& steps,
                                                           Problems live) const {
    constexpr Index sums = tasks::DifferentiateAlong::sums;
    vectors_.backend().run(tasks::DifferentiateAlong{for_problems(live), direction, steps, partials(sums)});
    const std::vector<double> totals = vectors_.sums(partials(sums));
    std::vector<Derivatives> found;
    for (Index at = 0; at < std::ssize(totals); at += sums) found.push_back({totals[at], totals[at + 1]});
    return found;
}

void SmoothedTerm::move(MatrixView direction, const PerProblem& steps) const {
    vectors_.combine_columns(steps, direction, std::vector(points_.cols(), 1.0), points_);
}

void SmoothedTerm::update_multipliers(Problems which) const {
    if (!term_.multipliers.empty()) vectors_.backend().run(tasks::UpdateMultipliers{for_problems(which), false});
}

void SmoothedTerm::snap_to_kink(Problems which) const {
    vectors_.backend().run(tasks::UpdateMultipliers{for_problems(which), true});
}

void SmoothedTerm::sharpen(Problems which, double factor) {
    for (Index k = 0; k < points_.cols(); ++k) {
        if (which[k]) term_.sigmas[k] = std::min(factor * term_.sigmas[k], largest_sigma_);
    }
}

void SmoothedTerm::soften(Index k, double sigma) {
    if (term_.multipliers.empty()) multipliers_ = ColumnMatrix(vectors_.backend(), points_.rows(), points_.cols());
    term_.multipliers = multipliers_;
    term_.sigmas[k] = sigma;
}

}  // namespace mercer
