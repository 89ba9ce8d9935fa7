#include "solvers/linear/lanczos.hpp"

#include <cmath>

namespace mercer {

void LanczosMatrix::add_step(double alpha, double beta) {
    diagonal_.push_back(1 / alpha + beta / last_alpha_);
    squared_neighbours_.push_back(beta / (last_alpha_ * last_alpha_));
    last_alpha_ = alpha;
}

/// e₁ᵀ (T + shift I)⁻¹ e₁, as a continued fraction.
double LanczosMatrix::resolvent(double shift) const {
    double tail = 0;
    for (std::size_t k = diagonal_.size() - 1; k > 0; --k)
        tail = squared_neighbours_[k] / (diagonal_[k] + shift - tail);
    return 1 / (diagonal_[0] + shift - tail);
}

// log λ = ∫ t / (1 + t) - t / (λ + t) over log t, which needs no eigenvalues. With this spacing the trapezoid rule is
// exact to rounding, and the range serves λ from 1e-12 to 1e20.
double LanczosMatrix::log_quadrature() const {
    constexpr double spacing = 0.5;
    constexpr int first_node = -110;
    constexpr int last_node = 150;
    double sum = 0;
    for (int node = first_node; node <= last_node && !diagonal_.empty(); ++node) {
        const double t = std::exp(spacing * node);
        sum += t / (1 + t) - t * resolvent(t);
    }
    return spacing * sum;
}

/// By the signs of the pivots of T - value × I (Sturm's sequence).
std::size_t LanczosMatrix::eigenvalues_below(double value) const {
    std::size_t count = 0;
    double pivot = 1;
    for (std::size_t k = 0; k < diagonal_.size(); ++k) {
        pivot = diagonal_[k] - value - (k > 0 ? squared_neighbours_[k] / pivot : 0);
        count += pivot < 0 ? 1 : 0;
    }
    return count;
}

std::pair<double, double> LanczosMatrix::extreme_eigenvalues() const {
    const auto eigenvalue = [&](std::size_t place) {
        double low = 1e-20;
        double high = 1e20;
        while (high > 1.001 * low) {
            const double middle = std::sqrt(low * high);
            (eigenvalues_below(middle) > place ? high : low) = middle;
        }
        return high;
    };
    return {eigenvalue(0), eigenvalue(diagonal_.size() - 1)};
}

}  // namespace mercer
