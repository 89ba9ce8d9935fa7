#include "solvers/optimize/lbfgs.hpp"

#include <cmath>

#include "core/context_impl.hpp"
#include "mercer/gaussian_process.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

class Search : public BackendTest {
protected:
    /// Where Rosenbrock's function is lowest, for x[0] of at most `limit`. It is undefined below x[1] = -0.5.
    std::vector<double> lowest_point(double limit) {
        const auto backend = context().impl().backend_for({});
        const Vectors vectors(*backend);
        const auto valley = [&](MatrixView at, MutableMatrixView gradient) -> Evaluation {
            const std::vector<double> x = vectors.values_of(at);
            const double across = x[1] - x[0] * x[0];
            backend->copy(column(DType::float64, {2 * (x[0] - 1) - 400 * x[0] * across, 200 * across}), gradient);
            return {x[1] < -0.5 ? NAN : std::pow(1 - x[0], 2) + 100 * across * across, 1e-15};
        };
        Matrix x = vectors.column_of(std::vector{-1.2, 1.0});
        const Matrix lower = vectors.filled(2, 1, -5);
        const Matrix upper = vectors.column_of(std::vector{limit, 5.0});
        const LbfgsOptions options{.max_iterations = 80, .gradient_tol = 1e-8, .lower = lower, .upper = upper};
        EXPECT_TRUE(Lbfgs(vectors, 2, 5).minimise(valley, x.mutable_view(), options).converged);
        return vectors.values_of(x);
    }
};

TEST_P(Search, FollowsACurvedValleyToItsEndOrToABound) {
    for (const double limit : {5.0, 0.5}) {
        const std::vector<double> x = lowest_point(limit);
        EXPECT_NEAR(x[0], std::min(limit, 1.0), 1e-7);
        EXPECT_NEAR(x[1], x[0] * x[0], 1e-7);
    }
}

// For one observation y, the likelihood is highest where the factor plus alpha is y².
TEST_P(Search, AProcessLearnsTheFactorOfOneObservation) {
    const Matrix origin = column(DType::float64, {0});
    const GaussianProcessOptions options{.alpha = {1}, .fixed = {"scale"}};
    const GaussianProcessModel model = fit(context(), origin, column(DType::float64, {3}), options);
    EXPECT_NEAR(predict(context(), model, origin)(0, 0), 3 * 8.0 / 9, 1e-4);
    EXPECT_NEAR(predict_deviation(context(), model, origin)(0, 0), std::sqrt(8.0 / 9), 1e-4);
    EXPECT_NEAR(predict(context(), model, column(DType::float64, {1}))(0, 0), 3 * 8.0 / 9 * std::exp(-0.5), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(, Search, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
