#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/kernel_impl.hpp"
#include "mercer/kernel_sum.hpp"
#include "ops/kernel_cases.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

using KernelAccuracy = BackendTest;

void for_each_case(const std::function<void(const KernelInput&, DType)>& check) {
    for (const KernelCase& kernel_case : kernel_cases()) {
        for (const DType dtype : {DType::float32, DType::float64}) {
            SCOPED_TRACE(fmt::format("{}, float{}", kernel_case.name, 8 * size_of(dtype)));
            check(kernel_case.make(dtype), dtype);
        }
    }
}

void expect_right_sums(const Context& context, const KernelInput& in, DType dtype) {
    const Matrix sums = kernel_sum(context, in.targets, in.sources, in.weights, {in.kernel.kernel});
    ASSERT_EQ(sums.dtype(), dtype);
    ASSERT_EQ(sums.rows(), in.targets.rows());
    ASSERT_EQ(sums.cols(), in.weights.cols());
    const SumError error = sum_error(in.kernel, in.targets, in.sources, in.weights, sums);
    EXPECT_LE(error.promised, promise(dtype));
    EXPECT_LE(in.accurate_to_result ? error.of_result : 0, promise(dtype));
}

void expect_right_matrix(const Context& context, const KernelInput& in, DType dtype) {
    const Matrix values = kernel_matrix(context, in.targets, in.sources, in.kernel.kernel);
    ASSERT_EQ(values.dtype(), dtype);
    ASSERT_EQ(values.rows(), in.targets.rows());
    ASSERT_EQ(values.cols(), in.sources.rows());
    EXPECT_LE(matrix_error(in.kernel, in.targets, in.sources, values), promise(dtype));
}

void expect_right_symmetric_matrix(const Context& context, const KernelInput& in, DType dtype) {
    const MatrixView points = in.targets.view().row_range(0, std::min<Index>(in.targets.rows(), 200));
    const Matrix values = kernel_matrix(context, points, in.kernel.kernel);
    EXPECT_LE(matrix_error(in.kernel, points, points, values), promise(dtype));
    EXPECT_TRUE(same_bits(
        values, generate(dtype, points.rows(), points.rows(), [&](Index i, Index j) { return values(j, i); })));
}

TEST_P(KernelAccuracy, SumsKeepThePromise) {
    for_each_case([&](const KernelInput& in, DType dtype) { expect_right_sums(context(), in, dtype); });
}

TEST_P(KernelAccuracy, MatricesKeepThePromise) {
    for_each_case([&](const KernelInput& in, DType dtype) { expect_right_matrix(context(), in, dtype); });
}

TEST_P(KernelAccuracy, TheMatrixOfOneSetIsSymmetric) {
    for_each_case([&](const KernelInput& in, DType dtype) { expect_right_symmetric_matrix(context(), in, dtype); });
}

TEST_P(KernelAccuracy, SumsOfOneSetUseEachValueTwice) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        for (const Index dims : {3, 6, 70}) {
            const Matrix points = histograms(dtype, 1700, dims, 1);
            const Matrix weights = normal(dtype, 1700, 1, 2);
            for (const ReferenceKernel& kernel :
                 {2 * gaussian(0.5), gaussian(0.02) + absdiff(1), sentropic(2, false)}) {
                SCOPED_TRACE(fmt::format("{}, d = {}", kernel.kernel.to_string(), dims));
                const Matrix sums = kernel_sum(context(), points, points, weights, {kernel.kernel});
                EXPECT_LE(sum_error(kernel, every(41, points), points, weights, every(41, sums)).of_result,
                          promise(dtype));
                EXPECT_TRUE(same_bits(sums, kernel_sum(context(), points, points, weights, {kernel.kernel})));
            }
        }
    }
}

TEST_P(KernelAccuracy, LogarithmsOfSumsKeepThePromise) {
    for_each_case([&](const KernelInput& in, DType dtype) {
        if (in.kernel.kernel.impl().has_part(&BasicKernel::can_be_negative)) return;
        const Matrix weights = generate(dtype, in.weights.rows(), std::min<Index>(in.weights.cols(), 2),
                                        [&](Index i, Index r) { return i % 5 == 4 ? 0 : std::abs(in.weights(i, r)); });
        const Matrix logs = kernel_logsumexp(context(), in.targets, in.sources, weights, in.kernel.kernel);
        ASSERT_EQ(logs.dtype(), dtype);
        const Matrix sums =
            generate(DType::float64, logs.rows(), logs.cols(), [&](Index j, Index r) { return std::exp(logs(j, r)); });
        EXPECT_LE(sum_error(in.kernel, in.targets, in.sources, weights, sums).promised, promise(dtype));
    });
}

TEST_P(KernelAccuracy, LongSumsOfManyColumnsKeepThePromise) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Matrix targets = normal(dtype, 2000, 2, 1, 0.3);
        const Matrix sources = normal(dtype, device() == "cuda" ? 40'000 : 2500, 2, 2, 0.3);
        const Matrix weights = normal(dtype, sources.rows(), 70, 3, 0.01, 1);
        for (const ReferenceKernel& kernel : {gaussian(1), 2 * matern(1, 1.5) * gaussian(3)}) {
            const Matrix sums = kernel_sum(context(), targets, sources, weights, {kernel.kernel});
            EXPECT_LE(sum_error(kernel, every(333, targets), sources, weights, every(333, sums)).promised,
                      promise(dtype));
        }
    }
}

// Few enough to run under compute-sanitizer, and enough to launch every engine with every output.
TEST_P(KernelAccuracy, SanitizeEveryKernel) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        for (const ReferenceKernel& kernel : {gaussian(20), matern({0.4}, 1.5), polynomial(9, 0.01, 1)}) {
            for (const auto& [dims, columns] : {std::pair(3, 1), {3, 9}, {3, 40}, {70, 1}, {70, 9}, {70, 40}}) {
                const Matrix points = normal(dtype, 200, dims, 1);
                const KernelInput in{kernel, points, points, normal(dtype, 200, columns, 2)};
                expect_right_sums(context(), in, dtype);
                if (columns == 1) expect_right_symmetric_matrix(context(), in, dtype);
            }
        }
    }
}

TEST_P(KernelAccuracy, SanitizeMutualSumsLogarithmsAndGradients) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Matrix points = histograms(dtype, 1540, 18, 1);
        const MatrixView few = points.view().row_range(0, 40);
        for (const ReferenceKernel& kernel : {gaussian(1), sentropic(1, true)}) {
            const Matrix sums = kernel_sum(context(), points, points, std::nullopt, {kernel.kernel});
            EXPECT_NEAR(kernel_logsumexp(context(), few, points, std::nullopt, kernel.kernel)(0, 0),
                        std::log(sums(0, 0)), 1e-5);
            EXPECT_EQ(kernel_sum_gradient(context(), few, few.row_range(0, 1), std::nullopt, kernel.kernel)(0, 0), 0);
        }
        const MatrixView planar = points.view().col_range(0, 2);  // Few dimensions have kernels of their own.
        const Kernel narrow = Kernel::matern(0.01, 1.5);
        EXPECT_NEAR(kernel_logsumexp(context(), planar, planar, std::nullopt, narrow)(0, 0),
                    std::log(kernel_sum(context(), planar, planar, std::nullopt, {narrow})(0, 0)), 1e-5);
    }
}

INSTANTIATE_TEST_SUITE_P(, KernelAccuracy, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
