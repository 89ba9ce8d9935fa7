#include "mercer/kernel_sum.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "mercer/error.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using KernelSum = BackendTest;
constexpr DType f32 = DType::float32;
constexpr DType f64 = DType::float64;

TEST_P(KernelSum, NoWeightsMeanOnes) {
    const Matrix sums = kernel_sum(context(), column(f32, {0}), column(f32, {0, 1, -2}));
    EXPECT_EQ(sums.dtype(), f32);
    EXPECT_NEAR(sums(0, 0), 1 + std::exp(-0.5) + std::exp(-2), 1e-6);
}

TEST_P(KernelSum, AnyFloat64InputMakesTheResultFloat64) {
    const Matrix targets = normal(f32, 30, 3, 1);
    const Matrix sources = normal(f32, 40, 3, 2);
    const Matrix weights = normal(f64, 40, 1, 3);
    const Matrix sums = kernel_sum(context(), targets, sources, weights);
    EXPECT_EQ(sums.dtype(), f64);
    EXPECT_LE(sum_error(gaussian(1), targets, sources, weights, sums).promised, 1e-12);
}

TEST_P(KernelSum, FollowsAnyStrides) {
    const Matrix memory = normal(f32, 90'000, 4, 1);
    const auto* values = static_cast<const float*>(memory.view().data());
    const MatrixView by_column(values, f32, 90'000, 4, 1, 90'000);
    const MatrixView reversed(values + 239, f32, 20, 4, -12, -1);
    const MatrixView repeated(values, f32, 20, 3, 2, 0);
    const Matrix sums = kernel_sum(context(), by_column, reversed, repeated);
    EXPECT_LE(sum_error(gaussian(1), by_column, reversed, repeated, sums).promised, 1e-5);
}

TEST_P(KernelSum, StreamsWhatDoesNotFitTheBudget) {
    const Matrix targets = normal(f32, 700, 20, 1, 0.3);
    const Matrix sources = normal(f32, 900, 20, 2, 0.3);
    const Matrix weights = normal(f32, 900, 3, 3);
    int slices = 0;
    const Context small = context({.max_memory = 100'000, .on_progress = [&](const Progress&) { ++slices; }});
    EXPECT_LE(sum_error(gaussian(1), targets, sources, weights, kernel_sum(small, targets, sources, weights)).of_result,
              1e-5);
    EXPECT_GT(slices, 4);
    EXPECT_LE(matrix_error(gaussian(1), targets, sources, kernel_matrix(small, targets, sources)), 1e-5);
    EXPECT_THAT([&] { kernel_sum(context({.max_memory = 10}), targets, sources); },
                ThrowsMessage<OutOfMemory>(HasSubstr("max_memory is 10 bytes")));
}

TEST_P(KernelSum, ThousandsOfChunksAreAsAccurateAsOne) {
    const Matrix sources = generate(f32, 60'000, 1, [](Index, Index) { return 0.3; });
    const Matrix sum =
        kernel_sum(context({.max_memory = device() == "cuda" ? 10'000 : 1'200}), column(f32, {0}), sources);
    EXPECT_NEAR(sum(0, 0) / (60'000 * std::exp(-sources(0, 0) * sources(0, 0) / 2)), 1, 1e-6);
}

TEST_P(KernelSum, SharesEitherSideAmongDevices) {
    const Context two({.device = device() == "cuda" ? "cuda:0,0" : "cpu", .max_memory = 3'000'000});
    const Matrix many = normal(f32, 9001, 3, 1);
    const Matrix few = normal(f32, 33, 3, 2);
    for (const auto& [targets, sources] : {std::pair(many, few), std::pair(few, many)}) {
        const Matrix weights =
            generate(f32, sources.rows(), 2, [](Index i, Index r) { return static_cast<double>(1 + (i + r) % 3); });
        const Matrix sums = kernel_sum(two, targets, sources, weights);
        EXPECT_LE(sum_error(gaussian(1), targets, sources, weights, sums).of_result, 1e-5);
        EXPECT_NEAR(kernel_logsumexp(two, targets, sources, weights)(32, 1), std::log(sums(32, 1)), 1e-5);
        EXPECT_NEAR(kernel_sum_gradient(two, targets, sources, weights)(32, 4),
                    kernel_sum_gradient(context(), targets, sources, weights)(32, 4), 1e-5 * sums(32, 1));
        EXPECT_LE(matrix_error(gaussian(1), targets, sources, kernel_matrix(two, targets, sources)), 1e-5);
    }
    Matrix bad = Matrix::copy_of(many);
    set(bad, 9000, 0, NAN);
    EXPECT_THAT([&] { kernel_sum(two, bad, few); }, ThrowsMessage<InvalidArgument>(HasSubstr("index 9000")));
    EXPECT_THAT([&] { kernel_sum(two, few, bad); }, ThrowsMessage<InvalidArgument>(HasSubstr("index 9000")));
}

TEST_P(KernelSum, SumsOfOneSetSpanSeveralSlices) {
    const bool gpu = device() == "cuda";
    const Matrix points = normal(f32, gpu ? 500'000 : 16'000, 20, 1, 0.2);
    const Matrix weights = normal(f32, points.rows(), 1, 2);
    int slices = 0;
    const Matrix sums =
        kernel_sum(context({.threads = 1, .on_progress = [&](const Progress&) { ++slices; }}), points, points, weights);
    EXPECT_GE(slices, 3);
    const Index step = points.rows() / 11;
    EXPECT_LE(sum_error(gaussian(1), every(step, points), points, weights, every(step, sums)).of_result, 1e-5);
}

TEST_P(KernelSum, LogarithmsDoNotUnderflow) {
    for (const DType dtype : {f32, f64}) {
        const Matrix sources = column(dtype, {0, -0.01, -50});
        const Matrix targets = column(dtype, {100, 1e15});
        const Matrix weights = column(dtype, {1, 2, 0});
        const Matrix logs = kernel_logsumexp(context(), targets, sources, weights, 4 * Kernel::gaussian());
        EXPECT_NEAR(logs(0, 0), -5000 + std::log(4 + 8 * std::exp(-1.00005)), 2e-3);
        EXPECT_NEAR(logs(1, 0) / -5e29, 1, 1e-6);
        const double z = std::sqrt(3) * 1000;
        EXPECT_NEAR(kernel_logsumexp(context(), targets, column(dtype, {0}), std::nullopt, Kernel::matern(0.1))(0, 0),
                    std::log1p(z) - z, 1e-3);
        EXPECT_EQ(kernel_logsumexp(context(), targets, sources, weights, Kernel::tophat())(0, 0), -INFINITY);
        EXPECT_EQ(kernel_logsumexp(context(), targets, sources, column(dtype, {0, 0, 0}))(0, 0), -INFINITY);
    }
}

TEST_P(KernelSum, AnOperatorKeepsItsPointsAndTransposes) {
    for (const Index budget : {0, 60'000}) {
        const Matrix targets = normal(f32, 300, 5, 1);
        const Matrix sources = normal(f32, 170, 5, 2);
        Matrix given = Matrix::copy_of(sources);
        const ReferenceKernel kernel = matern(2, 1.5) + gaussian(3);
        const KernelOperator matrix(context(), targets, given, kernel.kernel);
        set(given, 0, 0, 1e3);
        const Context budgeted = context({.max_memory = budget});
        for (const DType dtype : {f32, f64, f32}) {
            const Matrix right = normal(dtype, matrix.cols(), 2, 3);
            const Matrix left = normal(dtype, matrix.rows(), 1, 4);
            EXPECT_LE(sum_error(kernel, targets, sources, right, matrix.apply(budgeted, right)).of_result,
                      promise(dtype));
            EXPECT_LE(sum_error(kernel, sources, targets, left, matrix.apply_transposed(budgeted, left)).of_result,
                      promise(dtype));
        }
    }
}

TEST_P(KernelSum, RefusesWhatAKernelCannotDo) {
    const Matrix points = normal(f64, 5, 3, 1);
    const auto says = [](const char* cause) { return ThrowsMessage<InvalidArgument>(HasSubstr(cause)); };
    EXPECT_THAT([&] { kernel_matrix(context(), points, Kernel::gaussian({1, 2})); },
                says("2 scales, but the points have 3"));
    EXPECT_THAT([&] { kernel_matrix(context(), points, Kernel::sentropic()); }, says("a has a negative entry"));
    EXPECT_THAT([&] { kernel_sum_gradient(context(), points, points, {}, Kernel::tophat()); },
                says("not differentiable"));
    EXPECT_THAT([&] { kernel_logsumexp(context(), points, points, {}, Kernel::linear()); }, says("can be negative"));
    EXPECT_THAT([&] { kernel_logsumexp(context(), points, points, points); }, says("weights has a negative entry"));
    EXPECT_THAT([&] { kernel_sum(context(), points, points, {}, {.tol = -1}); }, says("tol must be"));
}

TEST_P(KernelSum, LargeResultsComeBackWhole) {
    const Matrix a = normal(f32, 3000, 2, 1);
    const Matrix b = normal(f32, 1777, 2, 2);
    EXPECT_LE(matrix_error(gaussian(1), a, b, kernel_matrix(context(), a, b)), 1e-5);
}

TEST_P(KernelSum, LongRunsOfTilesAreRightAndRepeatable) {
    const bool gpu = device() == "cuda";
    for (const Index dims : {3, 64, 100}) {
        const Matrix targets = normal(f32, gpu ? 30'000 : 500, dims, 1, 1 / std::sqrt(dims));
        const Matrix sources = normal(f32, 20'000, dims, 2, 1 / std::sqrt(dims));
        const Matrix weights = normal(f32, 20'000, dims == 64 ? 10 : 1, 3);
        const Matrix sums = kernel_sum(context(), targets, sources, weights);
        const auto last = [](MatrixView all) { return all.row_range(all.rows() - 100, 100); };
        EXPECT_LE(sum_error(gaussian(1), last(targets), sources, weights, last(sums)).promised, 1e-7);
        EXPECT_TRUE(same_bits(sums, kernel_sum(context(), targets, sources, weights)));
    }
}

TEST_P(KernelSum, NamesTheRowThatIsNotFinite) {
    const Matrix good = normal(f32, 50, 3, 1);
    for (const double value : {NAN, INFINITY}) {
        Matrix bad = Matrix::copy_of(good);
        set(bad, 17, 2, value);
        const auto names = [](const std::string& array) {
            return ThrowsMessage<InvalidArgument>(
                HasSubstr(array + " contains NaN or infinity, in the row with index 17"));
        };
        EXPECT_THAT([&] { kernel_sum(context(), bad, good); }, names("targets"));
        EXPECT_THAT([&] { kernel_sum(context(), good, bad); }, names("sources"));
        EXPECT_THAT([&] { kernel_sum(context(), good, good, bad); }, names("weights"));
        EXPECT_THAT([&] { kernel_matrix(context(), good, bad, Kernel::linear()); }, names("b"));
    }
}

TEST_P(KernelSum, RefusesShapesThatDisagree) {
    const Matrix points = normal(f64, 5, 3, 1);
    EXPECT_THAT([&] { kernel_sum(context(), points, normal(f64, 5, 2, 1)); },
                ThrowsMessage<InvalidArgument>(HasSubstr("3 and 2 features")));
    EXPECT_THAT([&] { kernel_sum(context(), points, points, normal(f64, 4, 1, 1)); },
                ThrowsMessage<InvalidArgument>(HasSubstr("5 sources, but 4 rows of weights")));
}

TEST_P(KernelSum, StopsWhenAskedAndStaysUsable) {
    const Matrix points = normal(f64, 100, 3, 1);
    EXPECT_THROW(kernel_sum(context({.should_stop = [] { return true; }}), points, points), Cancelled);
    EXPECT_LE(matrix_error(gaussian(1), points, points, kernel_matrix(context(), points)), 1e-12);
}

TEST_P(KernelSum, ThreadsShareAContext) {
    const Context shared = context();
    const Matrix points = normal(f32, 3000, 40, 1, 0.2);
    const Matrix expected = kernel_sum(shared, points, points);
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
        thread = std::jthread([&] { EXPECT_TRUE(same_bits(kernel_sum(shared, points, points), expected)); });
    }
}

INSTANTIATE_TEST_SUITE_P(, KernelSum, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
