#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/preconditioner_choice.hpp"

namespace mercer {
namespace {

constexpr Index most_steps = 2000;

class IterativeInverse final : public KernelInverse {
public:
    IterativeInverse(std::shared_ptr<const KernelSystem> system, Index columns, const ProgressCallback& progress)
        : system_(std::move(system)),
          vectors_(system_->vectors()),
          preconditioner_(choose_preconditioner(*system_, columns, progress)),
          low_precision_(system_->suits_float32(staying_at(progress, 1))) {}

    bool is_direct() const override { return false; }

    SolveReport solve(MatrixView b, MutableMatrixView x, double tol, const Resumption& resumption,
                      const ProgressCallback& progress) const override {
        const CgResult result =
            iterate(b, x, {.tol = tol, .warm_start = resumption.warm_start}, progress, resumption.after_step);
        return {result.steps, result.residual};
    }

    // log det A = log det P + tr log(P⁻¹A). For Hutchinson probes z of covariance P, the trace is the mean of z·P⁻¹z
    // times a Lanczos quadrature (stochastic Lanczos quadrature; Ubaru, Chen and Saad), and A⁻¹ the mean of
    // (A⁻¹z)(P⁻¹z)ᵀ.
    Determinant determinant(MatrixView b, MutableMatrixView x, double wanted_error,
                            const ProgressCallback& progress) const override {
        constexpr Index columns_per_pass = 16;
        constexpr Index fewest_probes = 12;
        constexpr Index most_passes = 16;
        const Index n = system_->size();
        // The error of a quadratic form is at most |residual|² / noise.
        const double mean_noise = vectors_.sums(system_->noise()).front() / static_cast<double>(n);
        const double tol = 0.01 * std::sqrt(system_->least_noise() / (system_->amplitude() + mean_noise));
        std::vector<double> traces;
        Determinant found{.standard_error = infinity, .inverse_strip = {}};
        for (Index pass = 0; pass == 0 || (pass < most_passes && found.standard_error > wanted_error); ++pass) {
            const Index targets = pass == 0 ? b.cols() : 0;
            const Index count = round_up(targets + fewest_probes, columns_per_pass) - targets;
            Index seed = 2 * pass;
            const Matrix probes = preconditioner_->draws(
                [&](Index rows) { return random_signs(vectors_, rows, count, seed++); }, staying_at(progress, 0));
            Matrix sides = vectors_.empty(n, count + targets);
            Matrix solved = vectors_.empty(n, count + targets);
            vectors_.combine(1, probes, 0, sides.mutable_view().col_range(0, count));
            if (pass == 0) vectors_.combine(1, b, 0, sides.mutable_view().col_range(count, targets));
            const CgResult result = iterate(sides, solved.mutable_view(), {.tol = tol}, progress);
            require_convergence(result);

            Matrix whitened = vectors_.empty(n, count);
            preconditioner_->solve(probes, whitened.mutable_view(), staying_at(progress, 1));
            const std::vector<double> norms = vectors_.dots(probes, whitened);
            for (Index r = 0; r < count; ++r) traces.push_back(norms[r] * result.lanczos[r].log_quadrature());
            summarise(traces, found);
            if (pass > 0) continue;
            vectors_.combine(1, solved.view().col_range(count, targets), 0, x);
            found.inverse_strip = outer_products(solved.mutable_view().col_range(0, count), whitened);
        }
        return found;
    }

    // For any v with residual r = k - A v, k·v + v·r falls short of k·A⁻¹k by r·A⁻¹r. That is at most r·P⁻¹r for any
    // P that does not exceed A, such as the noise. It is quadratic in r, so few steps bring it within the tolerance.
    void condition(MutableMatrixView rows, MutableMatrixView prior, double tol,
                   const ProgressCallback& progress) const override {
        const Matrix k = vectors_.copy_of(transposed(rows));
        Matrix v = vectors_.filled(k.rows(), k.cols(), 0);
        const std::vector<double> before = vectors_.values_of(prior.cols() == 1 ? prior : diagonal_of(prior));
        const auto root_of_relative_error = [&](MatrixView r, std::span<const double> rho) {
            std::vector<double> errors(rho.begin(), rho.end());
            if (!preconditioner_->is_lower_bound()) {
                vectors_.apply(Rule::quotient, transposed(r), transposed(system_->noise()), rows);
                errors = vectors_.dots(r, transposed(rows));
            }
            const std::vector<double> explained = vectors_.dots(k, v);
            const std::vector<double> corrections = vectors_.dots(r, v);
            for (Index c = 0; c < k.cols(); ++c) {
                const double left = std::max(before[c] - explained[c] - corrections[c], 1e-12 * before[c]);
                errors[c] = errors[c] > 0 ? std::sqrt(errors[c] / left) : 0;
            }
            return errors;
        };
        // An error of tol / (1 + tol) of what is left is one of tol in the true variance.
        const CgResult result = iterate(
            k, v.mutable_view(), {.tol = std::sqrt(tol / (1 + tol)), .measure = root_of_relative_error}, progress);
        require_convergence(result);
        subtract_products(vectors_, k, v, prior, staying_at(progress, 1));
        subtract_products(vectors_, v, result.residuals, prior, staying_at(progress, 1));
    }

private:
    CgResult iterate(
        MatrixView b, MutableMatrixView x, CgOptions options, const ProgressCallback& progress,
        const std::function<void()>& after_step = [] {}) const {
        double done = 0;
        const ProgressCallback poll = [&](double) { progress(done); };
        // The far tiles of the final check take a hundredth of the tolerance. A solution is up to b over the noise.
        const double far_part = options.measure ? 0 : options.tol / 100;
        const double least_b = std::sqrt(std::ranges::min(vectors_.dots(b, b)) / static_cast<double>(b.rows()));
        const auto product_in = [&](DType dtype, double far) -> LinearMap {
            const bool skips = system_->far_tiles_pay(dtype, far * system_->least_noise(), b.cols(), poll);
            if (skips) options.tol -= far;
            return [&, dtype, far_error = skips ? std::optional(far * least_b) : std::nullopt](
                       MatrixView in, MutableMatrixView out) { system_->apply(dtype, in, out, poll, far_error); };
        };
        const LinearSystem system{product_in(DType::float64, far_part),
                                  low_precision_ ? product_in(DType::float32, 0) : nullptr,
                                  [&](MatrixView in, MutableMatrixView out) { preconditioner_->solve(in, out, poll); }};
        options.max_steps = most_steps;
        options.on_step = [&](Index, std::span<const double> residuals) {
            done = std::max(done, fraction_done(residuals, options.tol));
            after_step();
        };
        CgResult result = conjugate_gradients(vectors_, system, b, x, options);
        if (result.indefinite) throw IllConditioned("the kernel matrix plus its diagonal is not positive definite");
        return result;
    }

    static void require_convergence(const CgResult& result) {
        if (result.converged) return;
        throw IllConditioned(fmt::format("conjugate gradients got no further than a residual of {:.2g} in {} steps",
                                         result.residual, result.steps));
    }

    void summarise(std::span<const double> traces, Determinant& found) const {
        const auto count = static_cast<double>(traces.size());
        const double mean = std::accumulate(traces.begin(), traces.end(), 0.0) / count;
        double squares = 0;
        for (const double trace : traces) squares += (trace - mean) * (trace - mean);
        found.logarithm = preconditioner_->log_determinant() + mean;
        found.standard_error = std::sqrt(squares / (count - 1) / count);
    }

    /// Strips of the mean of (u vᵀ + v uᵀ) / 2 over the columns. Where P is close to A, the probes estimate only
    /// A⁻¹ - P⁻¹, which takes away nearly all their noise.
    decltype(Determinant::inverse_strip) outer_products(MutableMatrixView u, MatrixView v) const {
        const Preconditioner::AddInverseStrip add_known_part = preconditioner_->control_variate();
        if (add_known_part) vectors_.combine(-1, v, 1, u);
        const auto side_by_side = [&](MatrixView first, MatrixView second) {
            Matrix both = vectors_.empty(u.rows(), 2 * u.cols());
            vectors_.combine(1, first, 0, both.mutable_view().col_range(0, u.cols()));
            vectors_.combine(1, second, 0, both.mutable_view().col_range(u.cols(), u.cols()));
            return both;
        };
        return [this, add_known_part, left = side_by_side(u, v), right = side_by_side(v, u)](
                   Range rows, double factor, MutableMatrixView out, const ProgressCallback& /*progress*/) {
            vectors_.dense().multiply(factor / static_cast<double>(left.cols()),
                                      left.view().row_range(rows.first, rows.count),
                                      transposed(right.view().row_range(rows.first, out.cols())), 0, out);
            if (add_known_part) add_known_part(rows, factor, out);
        };
    }

    std::shared_ptr<const KernelSystem> system_;
    const Vectors& vectors_;
    std::unique_ptr<const Preconditioner> preconditioner_;
    bool low_precision_;
};

}  // namespace

std::unique_ptr<KernelInverse> iterative_inverse(std::shared_ptr<const KernelSystem> system, Index columns,
                                                 const ProgressCallback& progress) {
    if (system->least_noise() <= 0) throw IllConditioned("conjugate gradients need more than 0 on the diagonal");
    return std::make_unique<IterativeInverse>(std::move(system), columns, progress);
}

}  // namespace mercer
