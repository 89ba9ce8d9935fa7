#include "models/regression/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mercer {

bool least_squares_fits(const KernelSystem& system) {
    const Index bytes = 3 * system.size() * system.size() * Index{sizeof(double)};
    return system.ranks().all(bytes <= system.vectors().backend().budget().limit / 4 * 3);
}

SolveSummary solve_by_least_squares(const KernelSystem& system, std::span<const double> row_weights, MatrixView b,
                                    MutableMatrixView x, double tol, const ProgressCallback& progress) {
    const Vectors vectors = system.vectors().whole();
    const Index n = system.size();
    const auto scale_rows = [&](const std::vector<double>& factors, MutableMatrixView matrix) {
        vectors.combine_columns(factors, transposed(matrix), std::vector(n, 0.0), transposed(matrix));
    };
    std::vector<double> roots(n);
    std::ranges::transform(row_weights, roots.begin(), [](double weight) { return std::sqrt(weight); });

    Matrix storage = system.stored(progress);
    const MutableMatrixView basis = transposed(storage.mutable_view());
    scale_rows(roots, basis);
    scale_rows(roots, transposed(basis));
    std::vector<double> inverses = vectors.dense().diagonalise(basis);
    const double rounding =
        static_cast<double>(n) * std::numeric_limits<double>::epsilon() * std::max(-inverses.front(), inverses.back());
    for (double& value : inverses) value = std::abs(value) > rounding ? 1 / value : 0;

    Matrix side = vectors.copy_of(b);
    scale_rows(roots, side.mutable_view());
    Matrix coordinates = vectors.product(transposed(basis), side);
    scale_rows(inverses, coordinates.mutable_view());
    vectors.dense().multiply(1, basis, coordinates, 0, x);
    scale_rows(roots, x);
    const double residual = check_solution(system, b, x, progress).residual;
    return {.residual = residual, .converged = residual <= tol, .device = vectors.backend().name()};
}

}  // namespace mercer
