#include <fmt/core.h>

#include <cmath>

#include "mercer/kernel_sum.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

using KernelGradient = BackendTest;

/// ‖error‖ / ‖gradient‖ against central differences of the reference, with steps of `step`.
double gradient_error(const ReferenceKernel& kernel, MatrixView targets, MatrixView sources, MatrixView weights,
                      MatrixView gradient, double step) {
    const Index dims = targets.cols();
    double error = 0;
    double size = 0;
    for (Index j = 0; j < targets.rows(); ++j) {
        for (Index k = 0; k < dims; ++k) {
            const Matrix ends = generate(DType::float64, 2, dims, [&](Index end, Index col) {
                return targets(j, col) + (col != k ? 0 : (end == 0 ? -step : step));
            });
            std::vector<double> expected(weights.cols());
            for (Index i = 0; i < sources.rows(); ++i) {
                const double rise =
                    kernel.evaluate(sources, i, ends, 1).value - kernel.evaluate(sources, i, ends, 0).value;
                for (Index r = 0; r < weights.cols(); ++r)
                    expected[r] += weights(i, r) * rise / (ends(1, k) - ends(0, k));
            }
            for (Index r = 0; r < weights.cols(); ++r) {
                error += std::pow(gradient(j, r * dims + k) - expected[r], 2);
                size += std::pow(expected[r], 2);
            }
        }
    }
    return std::sqrt(error / size);
}

void expect_right(const Context& context, const ReferenceKernel& kernel, const Matrix& targets, const Matrix& sources,
                  double step = 1e-6) {
    SCOPED_TRACE(fmt::format("{}, d = {}", kernel.kernel.to_string(), targets.cols()));
    const Matrix weights = normal(targets.dtype(), sources.rows(), 2, 3);
    const Matrix gradient = kernel_sum_gradient(context, targets, sources, weights, kernel.kernel);
    ASSERT_EQ(gradient.dtype(), targets.dtype());
    ASSERT_EQ(gradient.cols(), 2 * targets.cols());
    const Index sample = 1 + targets.rows() / 9;
    EXPECT_LE(gradient_error(kernel, every(sample, targets), sources, weights, every(sample, gradient), step),
              targets.dtype() == DType::float32 ? 1e-5 : 1e-7);
}

TEST_P(KernelGradient, MatchesFiniteDifferences) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        for (const Index dims : {1, 3, 35}) {
            const Matrix targets = normal(dtype, 150, dims, 1, 1 / std::sqrt(dims));
            const Matrix sources = normal(dtype, 131, dims, 2, 1 / std::sqrt(dims));
            std::vector<double> scales(dims, 1.3);
            scales.front() = 0.6;
            for (const ReferenceKernel& kernel :
                 {gaussian(0.8), gaussian(scales), matern(0.9, 0.5), matern(scales, 1.5), matern(0.9, 2.5),
                  epanechnikov(1.6), periodic(3, scales), linear(), polynomial(3, 0.5, 1), sigmoid(0.7, 0.2),
                  2 * gaussian(2) * periodic(4, 0.7) + 0.5 * matern(1, 1.5)}) {
                expect_right(context(), kernel, targets, sources);
            }
        }
        const Matrix base = histograms(dtype, 20, 6, 1);
        const Matrix positive = generate(dtype, 20, 6, [&](Index i, Index k) { return base(i, k) + 0.01; });
        for (const bool root : {false, true})
            expect_right(context(), sentropic(0.8, root), positive, histograms(dtype, 70, 6, 2));
    }
}

TEST_P(KernelGradient, DoesNotCancelBetweenFarClusters) {
    const auto clusters = [](unsigned seed) {
        const Matrix noise = normal(DType::float32, 80, 3, seed, 0.03);
        return generate(DType::float32, 80, 3, [&](Index i, Index k) { return noise(i, k) + (i % 2 == 0 ? 0 : 1e4); });
    };
    expect_right(context(), gaussian(0.05), clusters(1), clusters(2));
}

TEST_P(KernelGradient, StreamsWithinABudget) {
    expect_right(context({.max_memory = 200'000}), matern({1, 2}, 2.5), normal(DType::float64, 500, 2, 1),
                 normal(DType::float64, 1500, 2, 2));
}

TEST_P(KernelGradient, IsRightAtAndBesideACusp) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Matrix points = column(dtype, {0, 1e-8, dtype == DType::float32 ? 3e38 : 1.7e308});
        const Matrix gradient = kernel_sum_gradient(context(), points, points, std::nullopt, Kernel::matern(2, 0.5));
        EXPECT_NEAR(gradient(0, 0), 0.5, 1e-6);
        EXPECT_NEAR(gradient(1, 0), -0.5, 1e-6);
        EXPECT_EQ(gradient(2, 0), 0);
    }
}

INSTANTIATE_TEST_SUITE_P(, KernelGradient, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
