#include "solvers/linear/local_regression.hpp"

#include <algorithm>
#include <cmath>

#include "core/context_impl.hpp"
#include "models/gp/variances/neighbours_first.hpp"
#include "solvers/linear/distant_correlation.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/vecchia_preconditioner.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

constexpr DType f64 = DType::float64;

void ignore(double /*fraction*/) {}

/// Under a kernel of variance 1.
std::vector<double> solved_variances(const KernelSystem& system, const KernelInverse& inverse, MatrixView rows) {
    Matrix values = system.vectors().empty(rows.rows(), system.size());
    Matrix variances = system.vectors().filled(rows.rows(), 1, 1);
    system.kernel_rows(rows, values.mutable_view(), ignore);
    inverse.condition(values.mutable_view(), variances.mutable_view(), 0, ignore);
    return system.vectors().values_of(variances);
}

class SpatialSystems : public BackendTest {
protected:
    std::shared_ptr<const Backend> device_backend() const { return context().impl().backend_for({}); }

    std::shared_ptr<const KernelSystem> system_of(const Kernel& kernel, MatrixView points) const {
        return std::make_shared<const KernelSystem>(device_backend(), std::make_shared<const Communicator>(), kernel,
                                                    points, std::vector{0.01});
    }
};

TEST_P(SpatialSystems, SanitizeLocalWeightsAgainstTheirNormalEquations) {
    constexpr Index n = 310;
    const auto backend = device_backend();
    const Vectors vectors(*backend);
    const Matrix points = histograms(f64, n, 3, 1);
    const Matrix noise = generate(f64, n, 1, [](Index i, Index) { return 0.01 * static_cast<double>(1 + i % 5); });
    const Matrix placed = vectors.copy_of(points);
    const Matrix placed_noise = vectors.copy_of(noise);
    const ReferenceKernel mixed = 2 * matern({0.2, 1, 3}, 0.8) * periodic(1, 0.7) * linear() + laplacian(2) * chi2(1);
    // The largest k exceeds a GPU's team.
    for (const auto& [kernel, k] : {std::pair(gaussian(0.1), Index{1}), {mixed, 13}, {matern(0.3, 1.5), 300}}) {
        const LocalRegression::Result found =
            LocalRegression(*backend, kernel.kernel, placed, placed_noise).at(placed, k, Among::earlier, ignore);
        const std::vector<Index> neighbours = found.neighbours.download(*backend);
        const std::vector<double> weights = vectors.values_of(found.weights);
        const std::vector<double> variances = vectors.values_of(found.variances);
        for (const Index target : {0, 1, 7, 309}) {
            const Index count = std::min(k, target);
            const auto left_over = [&](Index other) {
                double covariance = kernel.evaluate(points, target, points, other).value;
                for (Index e = target * k; e < target * k + count; ++e) {
                    covariance -= weights[e] * (kernel.evaluate(points, neighbours[e], points, other).value +
                                                (neighbours[e] == other ? noise(other, 0) : 0));
                }
                return covariance;
            };
            EXPECT_NEAR(variances[target], left_over(target), 1e-9);
            for (Index e = target * k; e < target * k + count; ++e) ASSERT_NEAR(left_over(neighbours[e]), 0, 1e-9);
            for (Index e = target * k + count; e < (target + 1) * k; ++e) ASSERT_EQ(weights[e], 0);
        }
    }
}

TEST_P(SpatialSystems, SanitizeVecchiaWithEveryNeighbourWhichIsExact) {
    constexpr Index n = 45;
    constexpr Index columns = 37;  // Wide products, and a remainder.
    const ReferenceKernel kernel = matern(0.7, 1.5);
    const Matrix points = normal(f64, n, 2, 1);
    const Matrix x = normal(f64, n, columns, 2);
    const Matrix b = generate(f64, n, columns, [&](Index i, Index c) {
        double sum = 0.01 * x(i, c);
        for (Index j = 0; j < n; ++j) sum += kernel.evaluate(points, i, points, j).value * x(j, c);
        return sum;
    });
    const auto system = system_of(kernel.kernel, points);
    const Vectors& vectors = system->vectors();
    for (const Index rank : {0, 9}) {
        Matrix out = vectors.empty(n, columns);
        VecchiaPreconditioner(*system, n - 1, rank, ignore).solve(vectors.copy_of(b), out.mutable_view(), ignore);
        const std::vector<double> found = vectors.values_of(out);
        for (Index i = 0; i < n * columns; ++i) ASSERT_NEAR(found[i], x(i / columns, i % columns), 1e-6) << rank;
    }
}

TEST_P(SpatialSystems, SanitizeTheCorrelationsOfInnovations) {
    constexpr Index k = 5;
    constexpr Index half = 5;
    const ReferenceKernel kernel = matern(2.0, 1.5);
    const Matrix points = normal(f64, 80, 3, 1);
    const auto system = system_of(kernel.kernel, points);
    const Vectors& vectors = system->vectors();
    for (const Index rank : {0, 9}) {
        const Matrix features = system->nystrom_features(system->points(), rank, ignore);
        const Matrix noise = vectors.filled(points.rows(), 1, 0.01);
        const LocalRegression::Result found =
            LocalRegression(vectors.backend(), kernel.kernel, system->points(), noise, features)
                .at(system->points().row_range(0, 2 * half), k, Among::others, ignore);
        const std::vector<Index> neighbours = found.neighbours.download(vectors.backend());
        const std::vector<double> weights = vectors.values_of(found.weights);
        const std::vector<double> variances = vectors.values_of(found.variances);
        const std::vector<double> f = rank > 0 ? vectors.values_of(features) : std::vector<double>();

        const auto covariance = [&](Index i, Index j) {
            double value = kernel.evaluate(points, i, points, j).value;
            for (Index r = 0; r < rank; ++r) value -= f[i * rank + r] * f[j * rank + r];
            return value;
        };
        const auto innovation = [&](Index i, const auto& value_at) {
            double value = value_at(i);
            for (Index e = i * k; e < (i + 1) * k; ++e) value -= weights[e] * value_at(neighbours[e]);
            return value / std::sqrt(variances[i] + 0.01);
        };
        std::vector<double> sizes(half * half);
        for (Index pair = 0; pair < half * half; ++pair) {
            sizes[pair] = std::abs(innovation(pair / half, [&](Index i) {
                return innovation(half + pair % half, [&](Index j) { return covariance(i, j); });
            }));
        }
        std::ranges::sort(sizes);
        EXPECT_NEAR(distant_correlation(*system, system->points(), features, found, ignore), sizes[22], 1e-9) << rank;
    }
}

TEST_P(SpatialSystems, FarTilesAddLessThanRoundingOrWhatIsAllowed) {
    const Index n = device() == "cpu" ? 20'000 : 400'000;
    const Matrix points = normal(f64, n, 2, 1);
    EXPECT_GE(system_of(Kernel::gaussian(3.0), points)->near_fraction(DType::float32, 0, ignore), 0.99);
    const ReferenceKernel kernel = matern(0.01, 1.5);
    const auto system = system_of(kernel.kernel, points);
    const Vectors& vectors = system->vectors();
    const Matrix weights = normal(f64, n, 2, 2);
    const Matrix in = vectors.copy_of(weights);
    for (const DType dtype : {DType::float32, f64}) {
        EXPECT_LT(system->near_fraction(dtype, 0, ignore), 0.5);
        Matrix out = vectors.empty(n, 2);
        system->apply(dtype, in, out.mutable_view(), ignore, 0.0);
        vectors.combine(-0.01, in, 1, out.mutable_view());
        const std::vector<double> sums = vectors.values_of(out);
        const SumError error =
            sum_error(kernel, every(n / 20, points), points, weights, every(n / 20, MatrixView(sums.data(), n, 2)));
        EXPECT_LT(error.promised, 10 * promise(dtype));  // The points are rounded too.
    }

    constexpr double far_error = 1e-3;
    EXPECT_LT(system->near_fraction(f64, far_error, ignore), 0.9 * system->near_fraction(f64, 0, ignore));
    const Matrix ones = vectors.filled(n, 1, 1);
    Matrix all = vectors.empty(n, 1);
    Matrix near = vectors.empty(n, 1);
    system->apply(f64, ones, all.mutable_view(), ignore);
    system->apply(f64, ones, near.mutable_view(), ignore, far_error);
    vectors.combine(-1, near, 1, all.mutable_view());
    const double largest = std::ranges::max(vectors.values_of(all));
    EXPECT_GT(largest, 1e-9);
    EXPECT_LT(largest, far_error);
}

TEST_P(SpatialSystems, FewVariancesAreSolvedAndTheRareHardOnesAreAmongThem) {
    constexpr Index n = 1500;
    constexpr Index m = 3000;
    constexpr double tol = 0.01;
    // One row in 500 lies in a crowd of points, which a few neighbours do not represent.
    Matrix points = normal(f64, n, 2, 1);
    Matrix rows = normal(f64, m, 2, 2);
    for (Index k = 0; k < 2; ++k) {
        for (Index i = 0; i < 400; ++i) set(points, i, k, 10 + 1e-3 * points(i, k));
        for (Index i = 0; i < m; i += 500) set(rows, i, k, 10 + 1e-4 * rows(i, k));
    }
    const auto system = system_of(Kernel::matern(0.1, 1.5), points);
    const Vectors& vectors = system->vectors();
    const auto inverse = direct_inverse(system, ignore);
    Index solves = 0;
    const auto solve = [&](MatrixView at, double /*tol*/) {
        solves += at.rows();
        return solved_variances(*system, *inverse, at);
    };
    const Matrix placed = vectors.copy_of(rows);
    const SolvedVariances solved{solve, [](Index count) { return 6e7 * static_cast<double>(count); }};
    LocalVariances local(*system);
    const std::vector<double> found = checked_variances(*system, local, placed, tol, solved, ignore);
    EXPECT_LT(solves, m / 5);
    const std::vector<double> expected = solve(placed, 0);
    for (Index i = 0; i < m; ++i) ASSERT_NEAR(std::sqrt(found[i] / expected[i]), 1, tol) << "row " << i;
}

TEST_P(SpatialSystems, NeighboursBoundTheirOwnErrorAndLeaveTheRestToSolves) {
    constexpr Index n = 2500;
    constexpr Index m = 60;
    constexpr double tol = 1e-3;
    // The last rows lie in a crowd that is larger than any neighbourhood.
    Matrix points = normal(f64, n, 2, 1);
    Matrix rows = normal(f64, m, 2, 2);
    for (Index k = 0; k < 2; ++k) {
        for (Index i = 0; i < 1200; ++i) set(points, i, k, 10 + 1e-4 * points(i, k));
        for (Index i = m - 2; i < m; ++i) set(rows, i, k, 10 + 1e-5 * rows(i, k));
    }
    const auto system = system_of(Kernel::matern(0.1, 1.5), points);
    const Vectors& vectors = system->vectors();
    const Matrix placed = vectors.copy_of(rows);
    const auto inverse = direct_inverse(system, ignore);
    const std::vector<double> expected = solved_variances(*system, *inverse, placed);

    LocalVariances local(*system);
    const VarianceEstimates few = local.bounded(placed, 16, ignore);
    for (Index i = 0; i < m; ++i) {
        ASSERT_GE(few.values[i], expected[i] - 1e-10);
        ASSERT_LE(few.values[i] - few.doubts[i], expected[i] + 1e-10);
    }

    Index solves = 0;
    const auto solve = [&](MatrixView at, double /*tol*/) {
        solves += at.rows();
        return solved_variances(*system, *inverse, at);
    };
    const SolvedVariances solved{solve, [](Index) { return infinity; }};
    const ProgressCallback progress = ignore;
    const std::vector<double> found = neighbours_first(vectors, local, solved, progress).at(placed, tol);
    EXPECT_EQ(solves, 2);
    for (Index i = 0; i < m; ++i) ASSERT_NEAR(found[i] / expected[i], 1, tol) << "row " << i;
}

TEST_P(SpatialSystems, NystromVariancesOfGrowingRankApproachTheSolves) {
    const Matrix points = normal(f64, 900, 4, 1);
    const Matrix rows = normal(f64, 40, 4, 2);
    for (const double noise : {0.1, 1e-5}) {  // The second needs whitened features.
        const auto system =
            std::make_shared<const KernelSystem>(device_backend(), std::make_shared<const Communicator>(),
                                                 Kernel::gaussian(3.0), points, std::vector{noise});
        const Matrix placed = system->vectors().copy_of(rows);
        const std::vector<double> expected = solved_variances(*system, *direct_inverse(system, ignore), placed);
        LocalVariances local(*system);
        std::vector<double> errors;
        for (const VarianceEstimator& estimator : variance_estimators(*system, local, rows.rows())) {
            if (estimator.family != VarianceEstimator::Family::nystrom) continue;
            const VarianceEstimates found = estimator.prepare(ignore)(placed, ignore);
            double error = 0;
            for (Index i = 0; i < rows.rows(); ++i) error += std::abs(found.values[i] / expected[i] - 1) / 40;
            errors.push_back(error);
        }
        ASSERT_EQ(errors.size(), 4);
        EXPECT_TRUE(std::ranges::is_sorted(errors, std::greater())) << testing::PrintToString(errors);
        EXPECT_LT(errors.back(), noise > 0.01 ? 1e-4 : 0.03);
    }
}

INSTANTIATE_TEST_SUITE_P(Devices, SpatialSystems, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
