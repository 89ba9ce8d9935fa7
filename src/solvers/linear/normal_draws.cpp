#include "solvers/linear/normal_draws.hpp"

#include <cmath>
#include <numbers>

#include "core/checks.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/preconditioner_choice.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {
namespace {

/// Of the polynomial p that equals √((1 + t) / 2) at the Chebyshev points t = cos(π j / degree), which include both
/// ends. p² is within 0.8 / degree² of (1 + t) / 2 throughout.
std::vector<double> root_series(Index degree) {
    const double step = std::numbers::pi / static_cast<double>(degree);
    const auto weight = [&](Index j) { return j == 0 || j == degree ? 0.5 : 1.0; };
    std::vector<double> series(degree + 1);
    for (Index k = 0; k <= degree; ++k) {
        for (Index j = 0; j <= degree; ++j) {
            const double angle = step * static_cast<double>(j);
            series[k] += weight(j) * std::cos(angle / 2) * std::cos(angle * static_cast<double>(k));
        }
        series[k] *= 2 * weight(k) / static_cast<double>(degree);
    }
    return series;
}

}  // namespace

NormalDraws::NormalDraws(const KernelSystem& system, MatrixView excess, double tol, const ProgressCallback& progress)
    : system_(system),
      vectors_(system.vectors()),
      excess_(excess),
      preconditioner_(choose_preconditioner(system, 16, progress)) {
    const ProgressCallback poll = staying_at(progress, 1);
    if (system.far_tiles_pay(DType::float64, 0, 1, poll)) far_error_ = 0;

    // A solve gives the spectrum of P⁻¹A. Each eigenvector holds about 1/√n of the probe, so this one misses none.
    RandomBits bits;
    const Matrix probe =
        preconditioner_->draws([&](Index rows) { return random_normals(vectors_, rows, 1, bits); }, poll);
    Matrix solved = vectors_.empty(system.size(), 1);
    const LinearSystem products{
        .product = [&](MatrixView in,
                       MutableMatrixView out) { system.apply(DType::float64, in, out, poll, far_error_); },
        .preconditioner = [&](MatrixView in, MutableMatrixView out) { preconditioner_->solve(in, out, poll); }};
    double first_rho = 0;
    const auto in_preconditioners_norm = [&](MatrixView /*r*/, std::span<const double> rho) {
        if (first_rho == 0) first_rho = rho.front();
        return std::vector{std::sqrt(std::abs(rho.front()) / first_rho)};
    };
    const CgResult result = conjugate_gradients(
        vectors_, products, probe, solved.mutable_view(),
        {.tol = 0.01 / std::sqrt(static_cast<double>(system.size())), .measure = in_preconditioners_norm});
    if (!result.converged) {
        throw IllConditioned(fmt::format("conjugate gradients got no further than a residual of {:.2g} in {} steps",
                                         result.residual, result.steps));
    }
    const auto [least, greatest] = result.lanczos.front().extreme_eigenvalues();
    largest_ = 1.1 * greatest;
    series_ = root_series(static_cast<Index>(std::ceil(std::sqrt(0.8 * largest_ / least / tol))));
}

// With M = 2 C P⁻¹ / largest - I, the terms are t₀ = z, t₁ = M z and t_k = 2 M t_(k-1) - t_(k-2).
Matrix NormalDraws::next(Index count, RandomBits& bits, const ProgressCallback& progress) const {
    Matrix term = preconditioner_->draws([&](Index rows) { return random_normals(vectors_, rows, count, bits); },
                                         staying_at(progress, 0));
    Matrix before = vectors_.filled(system_.size(), count, 0);
    Matrix solved = vectors_.empty(system_.size(), count);
    Matrix image = vectors_.empty(system_.size(), count);
    Matrix draws = vectors_.empty(system_.size(), count);
    vectors_.combine(std::sqrt(largest_) * series_.front(), term, 0, draws.mutable_view());
    for (Index k = 1; k < std::ssize(series_); ++k) {
        const ProgressCallback poll =
            staying_at(progress, static_cast<double>(k) / static_cast<double>(series_.size()));
        preconditioner_->solve(term, solved.mutable_view(), poll);
        system_.apply(DType::float64, solved, image.mutable_view(), poll, far_error_);
        vectors_.apply(Rule::product, excess_, solved, image.mutable_view(), -1);  // -C P⁻¹ t
        const double twice = k == 1 ? 1 : 2;
        vectors_.combine(-2 * twice / largest_, image, -1, before.mutable_view());
        vectors_.combine(-twice, term, 1, before.mutable_view());
        std::swap(term, before);
        vectors_.combine(std::sqrt(largest_) * series_[k], term, 1, draws.mutable_view());
    }
    return draws;
}

}  // namespace mercer
