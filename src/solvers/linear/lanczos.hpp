#pragma once

#include <utility>
#include <vector>

namespace mercer {

/// The tridiagonal matrix T that the Lanczos process makes of a positive definite B from a unit vector u.
/// Conjugate gradients give it at no cost, and e₁ᵀ f(T) e₁ is Gauss quadrature for uᵀ f(B) u.
class LanczosMatrix {
public:
    /// For the step p = z + beta p, x += alpha p.
    void add_step(double alpha, double beta);

    /// e₁ᵀ log(T) e₁.
    double log_quadrature() const;
    /// The least and the greatest eigenvalue of T, which has a row at least, to three digits.
    std::pair<double, double> extreme_eigenvalues() const;

private:
    double resolvent(double shift) const;
    std::size_t eigenvalues_below(double value) const;

    std::vector<double> diagonal_;
    std::vector<double> squared_neighbours_;  ///< Entry k is T(k - 1, k)².
    double last_alpha_ = 1;
};

}  // namespace mercer
