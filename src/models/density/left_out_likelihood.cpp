#include "models/density/left_out_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "models/density/column.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/left_out_sums.hpp"
#include "ops/pairs/kernel_product.hpp"

namespace mercer {

LeftOutLikelihood::LeftOutLikelihood(const Context::Impl& context, std::shared_ptr<const Backend> backend,
                                     DensityKernel kernel, MatrixView points, std::span<const double> weights,
                                     std::span<const double> bandwidth)
    : context_(context),
      backend_(std::move(backend)),
      kernel_(kernel),
      points_(DType::float64, points.rows(), points.cols()),
      weights_(weights.begin(), weights.end()) {
    weights_.resize(points.rows(), 1);
    for (Index k = 0; k < points.cols(); ++k) {
        const Column column(points, k);
        varying_features_ += column.deviation > 0 ? 1 : 0;
        for (Index i = 0; i < points.rows(); ++i) {
            points_.mutable_view().at<double>(i, k) = (column.values[i] - column.mean) / bandwidth[k];
        }
    }
}

double LeftOutLikelihood::best_multiple() {
    // Doubling or halving finds three places of which the middle one is highest. A compact kernel that leaves some
    // point alone has the likelihood -∞, and must grow.
    constexpr int most_doublings = 40;
    constexpr double stride = std::numbers::ln2;
    double best = 0;
    double highest = at(best);
    for (const double step : {stride, -stride}) {
        int doublings = 0;
        double next = at(best + step);
        while (next > highest || highest == -infinity) {
            require(++doublings < most_doublings,
                    "the leave-one-out likelihood has no maximum, as happens when nearly every row repeats: "
                    "choose another bandwidth rule");
            best += step;
            highest = next;
            next = at(best + step);
        }
        if (doublings > 0) break;
    }

    // Golden sections.
    constexpr double tolerance = 1e-3;
    double near = best - stride;
    double far = best + stride;
    while (std::abs(far - near) > tolerance) {
        if (std::abs(far - best) < std::abs(near - best)) std::swap(near, far);
        const double trial = std::lerp(best, far, 2 - std::numbers::phi);
        if (const double value = at(trial); value > highest) {
            near = best;
            best = trial;
            highest = value;
        } else {
            far = trial;
        }
    }
    return std::exp(best);
}

double LeftOutLikelihood::at(double log_multiple) {
    const Index count = points_.rows();
    const Kernel kernel = peaked_kernel(kernel_, {std::exp(log_multiple)});
    std::vector<double> sums(count);
    KernelProduct(kernel, points_, points_, false)
        .reduce({backend_}, Reduction::sum, {weights_.data(), count, 1}, {sums.data(), count, 1},
                [&](double fraction) { report(fraction); });

    // Subtracting a point's own term leaves six digits or more of these.
    constexpr double least_fraction = 1e6 * promised_accuracy(DType::float64);
    constexpr double least_sum = 1e-12;
    double total = 0;
    std::vector<Index> isolated;
    for (Index j = 0; j < count; ++j) {
        if (const double others = sums[j] - weights_[j]; others > std::max(least_fraction * sums[j], least_sum)) {
            total += weights_[j] * std::log(others);
        } else {
            isolated.push_back(j);
        }
    }
    const std::vector<double> logs =
        left_out_log_sums(*backend_, kernel, points_, weights_, isolated, [&](double) { report(1); });
    for (std::size_t i = 0; i < logs.size(); ++i) total += weights_[isolated[i]] * logs[i];
    ++evaluations_;
    // A constant feature would reward any narrowing, so it does not count in the volume.
    return total / std::accumulate(weights_.begin(), weights_.end(), 0.0) -
           static_cast<double>(varying_features_) * log_multiple;
}

void LeftOutLikelihood::report(double fraction_of_evaluation) const {
    context_.report("choosing the bandwidth",
                    std::min((evaluations_ + fraction_of_evaluation) / usual_evaluations, 1.0));
}

}  // namespace mercer
