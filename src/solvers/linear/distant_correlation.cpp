#include "solvers/linear/distant_correlation.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

/// As weighted sums of values, with a column of weights for each.
struct Innovations {
    std::vector<Index> rows;
    Matrix weights;
};

Innovations innovations_of(const Vectors& vectors, const LocalRegression::Result& regressions, Range targets,
                           double noise) {
    const Index k = regressions.weights.cols();
    const std::vector<Index> neighbours = regressions.neighbours.download(vectors.backend());
    const std::vector<double> coefficients = vectors.values_of(regressions.weights);
    const std::vector<double> variances = vectors.values_of(regressions.variances);
    std::vector<Index> rows;
    std::vector<double> weights(targets.count * (k + 1) * targets.count);
    for (Index i = targets.first; i < targets.end(); ++i) {
        const auto add = [&](Index row, double weight) {
            weights[std::ssize(rows) * targets.count + i - targets.first] = weight / std::sqrt(variances[i] + noise);
            rows.push_back(row);
        };
        add(i, 1);
        for (Index e = i * k; e < (i + 1) * k && neighbours[e] >= 0; ++e) add(neighbours[e], -coefficients[e]);
    }
    return {rows, vectors.copy_of(MatrixView(weights.data(), std::ssize(rows), targets.count))};
}

}  // namespace

// Aᵀ (K - F Fᵀ) B, for the weights A of one half of the targets and B of the other.
double distant_correlation(const KernelSystem& system, MatrixView points, MatrixView features,
                           const LocalRegression::Result& regressions, const ProgressCallback& progress) {
    const Vectors vectors = system.vectors().whole();
    const Index half = regressions.weights.rows() / 2;
    if (half == 0) return 0;
    const Innovations a = innovations_of(vectors, regressions, {0, half}, system.least_noise());
    const Innovations b = innovations_of(vectors, regressions, {half, half}, system.least_noise());

    const Matrix targets = vectors.rows_of(points, a.rows);
    const Matrix sources = vectors.rows_of(points, b.rows);
    Matrix sums = vectors.empty(targets.rows(), half);
    PairOperator(system.kernel(), sources, {"X"}, DType::float64)
        .reduce(vectors.backend(), Reduction::sum, {targets, {"X"}}, b.weights, sums.mutable_view(), progress);
    if (!features.empty()) {
        const Matrix source_features = vectors.rows_of(features, b.rows);
        const Matrix projected = vectors.product(transposed(source_features.view()), b.weights);
        vectors.dense().multiply(-1, vectors.rows_of(features, a.rows), projected, 1, sums.mutable_view());
    }

    std::vector<double> sizes = vectors.values_of(vectors.product(transposed(a.weights.view()), sums));
    for (double& size : sizes) size = std::isfinite(size) ? std::abs(size) : infinity;
    const auto decile = sizes.begin() + std::ssize(sizes) * 9 / 10;
    std::ranges::nth_element(sizes, decile);
    return *decile;
}

}  // namespace mercer
