#include "models/density/left_out_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "models/density/column.hpp"
#include "models/density/density_kernel.hpp"
#include "models/host_rows.hpp"
#include "ops/density_ops.hpp"
#include "ops/kernel_product.hpp"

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
        for (double next = at(best + step); next > highest || highest == -infinity; next = at(best + step)) {
            require(++doublings < most_doublings,
                    "the leave-one-out likelihood has no maximum, as happens when nearly every row repeats: "
                    "choose another bandwidth rule");
            best += step;
            highest = next;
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
                [&](double share) { report(share); });

    // Subtracting a point's own term leaves six digits or more of these.
    constexpr double least_share = 1e6 * promised_accuracy(DType::float64);
    constexpr double least_sum = 1e-12;
    double total = 0;
    std::vector<Index> isolated;
    for (Index j = 0; j < count; ++j) {
        if (const double others = sums[j] - weights_[j]; others > std::max(least_share * sums[j], least_sum)) {
            total += weights_[j] * std::log(others);
        } else {
            isolated.push_back(j);
        }
    }
    if (!isolated.empty()) total += isolated_part(kernel, isolated);
    ++evaluations_;
    // A constant feature would reward any narrowing, so it does not count in the volume.
    return total / std::accumulate(weights_.begin(), weights_.end(), 0.0) -
           static_cast<double>(varying_features_) * log_multiple;
}

double LeftOutLikelihood::isolated_part(const Kernel& kernel, std::span<const Index> rows) const {
    const Backend& backend = *backend_;
    require_room(backend, points_.rows() * (points_.cols() + 1) * Index{sizeof(double)}, "cross-validation");
    const Matrix points = backend.resident(points_, DType::float64);
    const DeviceArray<double> weights(backend, weights_);
    const Profile profile = PointSet(backend, kernel.impl().terms.front(), points, {"X"}).profile();

    constexpr double slowdown = 16;  // Of a pair, against one in a kernel sum.
    const Index step = rows_at_once(backend, 2 * sizeof(double),
                                    slowdown * static_cast<double>(points.rows()) * operations_per_pair(points.cols()));
    double total = 0;
    for (Index first = 0; first < std::ssize(rows) && total > -infinity; first += step) {
        const std::span own = rows.subspan(first, piece_at(first, step, std::ssize(rows)).count);
        const DeviceArray<double> logs(backend, std::ssize(own));
        backend.densities().leave_one_out(profile, points, weights.data(), own, logs.data());
        const std::vector<double> values = logs.download(backend);
        for (std::size_t r = 0; r < own.size(); ++r) total += weights_[own[r]] * values[r];
        report(1);
    }
    return total;
}

void LeftOutLikelihood::report(double share_of_evaluation) const {
    context_.report("choosing the bandwidth", std::min((evaluations_ + share_of_evaluation) / usual_evaluations, 1.0));
}

}  // namespace mercer
