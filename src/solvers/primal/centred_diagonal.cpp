#include "solvers/primal/centred_diagonal.hpp"

#include <algorithm>

namespace mercer {

CentredDiagonal::CentredDiagonal(const DesignMatrix& x, Index problems)
    : x_(x),
      vectors_(Vectors::in_step(x.backend(), x.ranks())),
      first_moments_(x.backend(), x.cols(), problems),
      second_moments_(x.backend(), x.cols(), problems),
      shifts_(x.backend(), x.cols(), problems),
      diagonal_(x.backend(), x.cols(), problems),
      per_problem_(x.backend(), 1, problems) {}

void CentredDiagonal::measure(MatrixView curvatures) const {
    x_.normal_diagonal(curvatures, second_moments_);
    x_.multiply_transposed(curvatures, first_moments_);
    vectors_.combine(x_.bias(), first_moments_, 0, first_moments_);
    x_.backend().fill(constant_row(first_moments_.view()), 0);
}

void CentredDiagonal::prepare(const Hessians& hessians) const {
    // The Schur complement of the constant feature. Its excess over 1 covers the rounding of a variance near 0.
    constexpr double above_one = 1 + 1e-12;
    vectors_.combine(-1, constant_row(second_moments_.view()), 0, per_problem_);
    vectors_.combine(-1, constant_row(hessians.ridge), 1, per_problem_);
    vectors_.apply(Rule::quotient, first_moments_, per_problem_, shifts_);
    vectors_.apply(Rule::product, first_moments_, shifts_, diagonal_);
    vectors_.combine(above_one, second_moments_, 1, diagonal_);
    vectors_.combine_columns(ridge_factors(hessians), hessians.ridge, std::vector(diagonal_.cols(), 1.0), diagonal_);
}

/// With r curved rows, the rows' part of the Hessian has rank r at most, and the ridge alone acts on the rest. Dividing
/// by the variances h would scatter that one eigenvalue. So the ridge counts 1 + τ times, for a τ that leaves only
/// about r features to their variances: Σ h / (h + τ ridge) = r.
PerProblem CentredDiagonal::ridge_factors(const Hessians& hessians) const {
    constexpr int iterations = 5;
    const Index problems = diagonal_.cols();
    PerProblem factors;
    factors.fill(1);
    const auto has_few_rows = [&](double rows) { return rows > 0 && rows < static_cast<double>(x_.cols()); };
    if (std::ranges::none_of(hessians.curved_rows, has_few_rows)) return factors;
    const ColumnMatrix fractions(x_.backend(), x_.cols(), problems);
    // The fixed-point iteration starts from τ = ∞, with τ × fraction = h / (h / τ + ridge).
    PerProblem inverses{};
    for (int iteration = 0; iteration < iterations; ++iteration) {
        vectors_.combine(1, hessians.ridge, 0, fractions);
        vectors_.combine_columns(inverses, diagonal_, std::vector(problems, 1.0), fractions);
        vectors_.apply(Rule::quotient, diagonal_, fractions, fractions);
        const std::vector<double> sums = vectors_.sums(fractions);
        for (Index k = 0; k < problems; ++k) {
            if (!has_few_rows(hessians.curved_rows[k]) || !(sums[k] > 0)) continue;
            inverses[k] = hessians.curved_rows[k] / sums[k];
            factors[k] = 1 + 1 / inverses[k];
        }
    }
    return factors;
}

void CentredDiagonal::apply(MatrixView r, MutableMatrixView out) const {
    vectors_.combine(1, r, 0, out);
    vectors_.apply(Rule::product, shifts_, constant_row(r), out, 1);
    vectors_.apply(Rule::quotient, out, diagonal_, out);
    vectors_.dense().column_dots(shifts_, out, per_problem_);
    vectors_.combine(1, per_problem_, 1, constant_row(out));
}

}  // namespace mercer
