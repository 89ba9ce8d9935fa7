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
