#include "solvers/linear/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"

namespace mercer {
namespace {

/// The recurrence aims at this fraction of the tolerance, which leaves room for its drift from the true residual.
constexpr double margin = 0.8;
/// A low-precision product is trusted to shrink the residual by this much before it is checked.
constexpr double low_precision_gain = 1e-5;

double worst_of(std::span<const double> values) { return values.empty() ? 0 : std::ranges::max(values); }

class Iteration {
public:
    Iteration(const Vectors& vectors, const LinearSystem& system, MatrixView b, MutableMatrixView x,
              const CgOptions& options)
        : vectors_(vectors),
          system_(system),
          options_(options),
          b_(b),
          x_(x),
          squared_norms_(vectors.dots(b, b)),
          ones_(b.cols(), 1),
          r_(vectors.copy_of(b)),
          p_(vectors.empty(b.rows(), b.cols())),
          q_(vectors.empty(b.rows(), b.cols())),
          z_(system.preconditioner ? q_ : r_) {
        require(std::ranges::all_of(squared_norms_, [](double norm) { return std::isfinite(norm); }),
                "the right-hand side contains NaN or infinity, or is too large to square");
    }

    CgResult run() {
        // The solution for a column of zeros is 0, whatever the guess.
        std::vector<double> keeps(b_.cols());
        for (Index r = 0; r < b_.cols(); ++r) keeps[r] = options_.warm_start && squared_norms_[r] > 0 ? 1 : 0;
        vectors_.combine_columns(std::vector(b_.cols(), 0.0), b_, keeps, x_);
        options_.warm_start ? refresh_residual() : measure_residual();

        result_.lanczos.resize(b_.cols());
        bool low_precision = static_cast<bool>(system_.low_precision_product);
        while (worst_of(residuals_) > options_.tol && result_.steps < options_.max_steps) {
            const double before = worst_of(residuals_);
            const double aim = std::max(margin * options_.tol, low_precision ? low_precision_gain * before : 0);
            const bool definite = take_steps(low_precision ? system_.low_precision_product : system_.product, aim);
            refresh_residual();
            if (definite && worst_of(residuals_) < before / 2) continue;
            result_.indefinite = !definite && !low_precision;
            if (!low_precision) break;
            low_precision = false;
        }
        result_.residual = worst_of(residuals_);
        result_.converged = result_.residual <= options_.tol;
        result_.residuals = r_;
        return std::move(result_);
    }

private:
    /// Steps until every column's recurrence reaches `aim`. Returns false if some curvature was not positive.
    bool take_steps(const LinearMap& product, double aim) {
        const bool first_run = result_.steps == 0;
        std::vector<double> rho(b_.cols());
        std::vector<double> alpha(b_.cols());
        std::vector<double> beta(b_.cols());
        while (worst_of(residuals_) > aim && result_.steps < options_.max_steps) {
            // z = P⁻¹ r;  ρ = r·z;  p = z + (ρ / ρ_before) p
            if (!options_.measure) precondition();
            for (Index r = 0; r < b_.cols(); ++r) beta[r] = alpha[r] == 0 ? 0 : next_rho_[r] / rho[r];
            rho = next_rho_;
            vectors_.combine_columns(ones_, z_, beta, p_.mutable_view());

            // q = A p;  α = ρ / p·q, or 0 in a column that is done
            product(p_, q_.mutable_view());
            const std::vector<double> curvatures = vectors_.dots(p_, q_);
            for (Index r = 0; r < b_.cols(); ++r) {
                alpha[r] = 0;
                if (residuals_[r] <= aim) continue;
                require(std::isfinite(curvatures[r]), "the system's products overflow; scale the data down");
                if (curvatures[r] <= 0 || rho[r] <= 0) return false;
                alpha[r] = rho[r] / curvatures[r];
                if (first_run) result_.lanczos[r].add_step(alpha[r], beta[r]);
            }

            // x += α p;  r -= α q
            vectors_.combine_columns(alpha, p_, ones_, x_);
            for (double& length : alpha) length = -length;
            vectors_.combine_columns(alpha, q_, ones_, r_.mutable_view());
            measure_residual();
            ++result_.steps;
            if (options_.on_step) options_.on_step(result_.steps, residuals_);
        }
        return true;
    }

    void precondition() {
        if (system_.preconditioner) system_.preconditioner(r_, z_.mutable_view());
        next_rho_ = system_.preconditioner ? vectors_.dots(r_, z_) : squared_residuals_;
    }

    void refresh_residual() {
        system_.product(x_, r_.mutable_view());
        vectors_.combine(1, b_, -1, r_.mutable_view());
        measure_residual();
    }

    void measure_residual() {
        squared_residuals_ = vectors_.dots(r_, r_);
        residuals_.resize(b_.cols());
        for (Index r = 0; r < b_.cols(); ++r) {
            require(std::isfinite(squared_residuals_[r]), "the system's products overflow; scale the data down");
            residuals_[r] = squared_norms_[r] > 0 ? std::sqrt(squared_residuals_[r] / squared_norms_[r]) : 0;
        }
        if (!options_.measure) return;
        precondition();
        residuals_ = options_.measure(r_, next_rho_);
    }

    const Vectors& vectors_;
    const LinearSystem& system_;
    const CgOptions& options_;
    MatrixView b_;
    MutableMatrixView x_;
    std::vector<double> squared_norms_;
    std::vector<double> ones_;
    std::vector<double> squared_residuals_;
    std::vector<double> residuals_;
    std::vector<double> next_rho_;
    Matrix r_;
    Matrix p_;
    Matrix q_;
    Matrix z_;  ///< Shares the memory of q, or without a preconditioner of r.
    CgResult result_;
};

}  // namespace

CgResult conjugate_gradients(const Vectors& vectors, const LinearSystem& system, MatrixView b, MutableMatrixView x,
                             const CgOptions& options) {
    return Iteration(vectors, system, b, x, options).run();
}

double fraction_done(std::span<const double> residuals, double tol) {
    return tol > 0 && tol < 1 ? std::clamp(std::log(worst_of(residuals)) / std::log(tol), 0.0, 1.0) : 0;
}

}  // namespace mercer
