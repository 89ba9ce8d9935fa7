#include "models/gp/profile_derivatives.hpp"

#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "kernels/kernel_families.hpp"
#include "ops/regression/loss_ops.hpp"

namespace mercer {

bool ProfileDerivatives::suits(const KernelTerm& term) {
    const Profile profile = row_of(term.family()).profile(term.parts.front()).profile;
    return term.family() != Family::constant && profile.metric == Metric::squared && has_tail(profile.shape);
}

ProfileDerivatives::ProfileDerivatives(const Vectors& vectors, const KernelTerm& term, MatrixView points)
    : vectors_(vectors), term_(term), points_(points) {
    const Backend& backend = vectors.backend();
    means_ = backend.kernels().column_means(points);
    geometry_ = geometry_of(backend, term, points);
    maps_ = centred_features(term, means_, 1);
    const Matrix values = mapped(backend, DeviceArray<Feature>(backend, maps_), points);
    ones_and_features_ = vectors.filled(points.rows(), 1 + values.cols(), 1);
    vectors.combine(1, values, 0, ones_and_features_.mutable_view().col_range(1, values.cols()));
    by_feature_ = vectors.copy_of(transposed(values.view()));
    sums_ = vectors.filled(points.rows(), 1 + values.cols(), 0);
}

void ProfileDerivatives::add_strip(Range rows, MatrixView weights, MutableMatrixView scratch) {
    const Backend& backend = vectors_.backend();
    const auto strip_of = [&](auto view) { return view.row_range(rows.first, rows.count); };
    const auto onwards = [&](auto view) { return view.row_range(rows.first, weights.cols()); };
    by_factor_ +=
        term_.factor * backend.losses().weigh_by_derivatives(geometry_.profile, strip_of(features()),
                                                             onwards(transposed(by_feature_.view())), weights, scratch);
    vectors_.dense().multiply(1, scratch, onwards(ones_and_features_.view()), 1, strip_of(sums_.mutable_view()));
    vectors_.dense().multiply(1, transposed(scratch), strip_of(ones_and_features_.view()), 1,
                              onwards(sums_.mutable_view()));
}

// The derivative by φ_i is 2 gain Σ_j (M + Mᵀ)_ij (φ_i - φ_j). By the logarithm of its scale, φ changes as -φ. By that
// of a period, (cos, sin) changes as angle × (sin, -cos).
void ProfileDerivatives::finish() {
    const Index d = points_.cols();
    const MutableMatrixView derivatives = sums_.mutable_view().col_range(1, features().cols());
    vectors_.apply(Rule::product, sums_.view().col_range(0, 1), features(), derivatives, -1);
    vectors_.combine(2 * geometry_.profile.gain * term_.factor, derivatives, 0, derivatives);
    const std::vector<double> stretches = vectors_.dots(derivatives, features());

    Index first = 0;
    for (const BasicKernel& part : term_.parts) {
        const bool periodic = part.family == Family::periodic;
        std::vector<double>& by_scale = by_scale_.emplace_back(d);
        for (Index k = 0; k < d; ++k) by_scale[k] = -stretches[first + k] - (periodic ? stretches[first + d + k] : 0);
        by_period_.emplace_back();
        if (periodic) {
            std::vector<Feature> angles(d);
            for (Index k = 0; k < d; ++k) {
                const double period = maps_[first + k].parameter;
                angles[k] = {Feature::Map::scaled, k, 2 * std::numbers::pi / period, means_[k]};
            }
            Matrix turns = vectors_.empty(points_.rows(), d);
            vectors_.apply(Rule::product, derivatives.col_range(first + d, d), features().col_range(first, d),
                           turns.mutable_view());
            vectors_.apply(Rule::product, derivatives.col_range(first, d), features().col_range(first + d, d),
                           turns.mutable_view(), -1);
            const Backend& backend = vectors_.backend();
            by_period_.back() = vectors_.dots(turns, mapped(backend, DeviceArray<Feature>(backend, angles), points_));
        }
        first += periodic ? 2 * d : d;
    }
}

double ProfileDerivatives::by(FreeParameter::Role role, Index part, Index feature) const {
    if (role == FreeParameter::Role::factor) return by_factor_;
    const std::vector<double>& derivatives = (role == FreeParameter::Role::scale ? by_scale_ : by_period_).at(part);
    return feature == FreeParameter::all_features ? std::accumulate(derivatives.begin(), derivatives.end(), 0.0)
                                                  : derivatives.at(feature);
}

}  // namespace mercer
