#include "solvers/primal/newton_system.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

constexpr Index most_steps = 1000;
/// A solve ends at this relative residual, or by Nash and Sofer's rule, at a step that gains this fraction of the mean.
constexpr double residual_tol = 0.01;
constexpr double gain_tol = 0.1;
/// The moments cost about a step, and change slowly.
constexpr Index steps_between_moments = 16;

}  // namespace

NewtonSystem::NewtonSystem(const DesignMatrix& x, Index problems, bool has_room_for_factors)
    : x_(x),
      vectors_(Vectors::in_step(x.backend(), x.ranks())),
      has_room_for_factors_(has_room_for_factors),
      factors_(problems),
      diagonal_(x, problems),
      residual_(x.backend(), x.cols(), problems),
      preconditioned_(x.backend(), x.cols(), problems),
      search_(x.backend(), x.cols(), problems),
      product_(x.backend(), x.cols(), problems) {}

bool NewtonSystem::charge_step(const Hessians& hessians, Index k) {
    // Costs are counted in a product's multiply-adds. Those of BLAS run about ten times as fast.
    constexpr double blas_speedup = 10;
    constexpr double least_cost = 1e6;
    const auto d = static_cast<double>(x_.cols());
    const double entries = x_.entries_per_row();
    const double rows = hessians.curved_rows[k];
    spent_[k] += 2 * rows * entries + x_.total_rows() + 20 * d + (factors_[k] ? d * d : 0) + least_cost / 10;
    const double per_row = std::min(entries * entries / 2, d * d / 2 / blas_speedup) + 4 * entries;
    const double cost = rows * per_row + d * d * d / 6 / blas_speedup + 10 * d * d + least_cost;
    if (!has_room_for_factors_ || spent_[k] < cost) return false;

    spent_[k] = 0;
    Matrix hessian = x_.normal_matrix(hessians.curvatures.col_range(k, 1));
    // Rounding could make the matrix indefinite, so its diagonal is raised a little.
    constexpr double jitter = 1e-12;
    vectors_.combine(1, hessians.ridge.col_range(k, 1), 1 + jitter, diagonal_of(hessian.mutable_view()));
    std::optional<Cholesky> factor = Cholesky::of(vectors_, std::move(hessian), [&](double) { x_.poll(); });
    if (x_.ranks().any(!factor)) return false;
    factors_[k] = std::move(factor);
    return true;
}

Problems NewtonSystem::without_factors(Problems live) const {
    for (Index k = 0; k < std::ssize(factors_); ++k) live[k] = live[k] && !factors_[k];
    return live;
}

std::vector<double> NewtonSystem::precondition(Problems live) const {
    if (without_factors(live).any()) diagonal_.apply(residual_, preconditioned_);
    for (Index k = 0; k < residual_.cols(); ++k) {
        const std::optional<Cholesky>& factor = factors_[k];
        if (!live[k] || !factor) continue;
        const MutableMatrixView column = preconditioned_.view().col_range(k, 1);
        vectors_.combine(1, residual_.view().col_range(k, 1), 0, column);
        factor->solve(column, [](double) {});
    }
    return vectors_.dots(residual_, preconditioned_);
}

void NewtonSystem::solve(const Hessians& hessians, MatrixView gradient, Problems live, const ColumnMatrix& direction) {
    const Index problems = direction.cols();
    const std::vector<double> ones(problems, 1);
    if (without_factors(live).any()) {
        if (steps_until_moments_ <= 0) {
            diagonal_.measure(hessians.curvatures);
            steps_until_moments_ = steps_between_moments;
        }
        diagonal_.prepare(hessians);
    }
    vectors_.combine(-1, gradient, 0, residual_);
    direction.clear(x_.backend());

    // Even a solve with a factor takes a few steps, so what they would cost does not count toward one.
    const double with_a_factor = 4 * std::pow(x_.cols(), 2);
    for (double& spent : spent_) spent = std::max(spent - with_a_factor, 0.0);

    Problems restarts = live;
    PerProblem first_norms{};
    PerProblem last_norms{};
    PerProblem decreases{};  // Of the quadratic model.
    for (Index step = 1; step <= most_steps; ++step) {
        const std::vector<double> norms = precondition(live);
        PerProblem keeps{};
        for (Index k = 0; k < problems; ++k) {
            if (restarts[k]) first_norms[k] = norms[k];
            if (!(norms[k] > residual_tol * residual_tol * first_norms[k])) live.reset(k);
            if (live[k] && !restarts[k]) keeps[k] = norms[k] / last_norms[k];
            last_norms[k] = norms[k];
        }
        if (live.none()) break;
        --steps_until_moments_;
        vectors_.combine_columns(ones, preconditioned_, keeps, search_);
        x_.multiply_normal(hessians.curvatures, search_, live, product_);
        vectors_.apply(Rule::product, hessians.ridge, search_, product_, 1);
        const std::vector<double> curvatures = vectors_.dots(search_, product_);

        PerProblem lengths{};
        restarts.reset();
        for (Index k = 0; k < problems; ++k) {
            if (!(curvatures[k] > 0)) live.reset(k);
            if (!live[k]) continue;
            lengths[k] = norms[k] / curvatures[k];
            const double decrease = lengths[k] * norms[k] / 2;
            decreases[k] += decrease;
            restarts[k] = charge_step(hessians, k);
            if (!restarts[k] && static_cast<double>(step) * decrease <= gain_tol * decreases[k]) live.reset(k);
        }
        vectors_.combine_columns(lengths, search_, ones, direction);
        if (live.none()) break;
        std::ranges::transform(lengths, lengths.begin(), std::negate());
        vectors_.combine_columns(lengths, product_, ones, residual_);
    }
}

}  // namespace mercer
