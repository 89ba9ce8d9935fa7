// The C++ interface of densities, mean shift and segmentation, on every set of instructions. The Python tests hold
// the wider comparisons.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "mercer/density.hpp"
#include "mercer/mean_shift.hpp"
#include "mercer/segmentation.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

using std::numbers::pi;

MatrixView column(const std::vector<double>& values) { return {values.data(), std::ssize(values), 1}; }

class Density : public BackendTest {};

TEST_P(Density, CompactKernelsHaveTheirClosedForms) {
    const std::vector<double> origin = {0};
    const std::vector<double> places = {0, 0.5, 1.99, 2.01};
    const auto logs = [&](DensityKernel kernel) {
        const KernelDensityOptions options{.bandwidth = 2.0, .kernel = kernel};
        return predict(context(), fit(context(), column(origin), options), column(places));
    };
    const Matrix linear = logs(DensityKernel::linear);
    const Matrix cosine = logs(DensityKernel::cosine);
    for (Index i = 0; i < 3; ++i) {
        EXPECT_NEAR(std::exp(linear(i, 0)), (1 - places[i] / 2) / 2, 1e-14);
        EXPECT_NEAR(std::exp(cosine(i, 0)), pi / 8 * std::cos(pi * places[i] / 4), 1e-14);
    }
    EXPECT_EQ(std::exp(linear(3, 0)), 0);
    EXPECT_EQ(std::exp(cosine(3, 0)), 0);
}

TEST_P(Density, BothRoutesOfSheatherJonesAgree) {
    std::vector<double> values(10'001);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i));
    const double fast = sheather_jones(context(), column(values)).front();
    EXPECT_NEAR(sheather_jones(context(), column(values), {.exact = true}).front(), fast, 1e-5 * fast);
}

TEST_P(Density, MeanShiftListsTheDensestModeFirst) {
    const std::vector<double> values = {0, 1, 10, 11, 12};
    const MeanShiftModel model = fit(context(), column(values), MeanShiftOptions{.bandwidth = 2.5});
    ASSERT_EQ(model.parts().centres.rows(), 2);
    EXPECT_EQ(model.parts().centres(0, 0), 11);
    EXPECT_EQ(model.parts().centres(1, 0), 0.5);
    EXPECT_EQ(predict(context(), model, column({5, 6})), (std::vector<Index>{1, 0}));
}

TEST_P(Density, SegmentationSmoothsWithinRegionsAndNotAcrossThem) {
    // Two halves, each a chequerboard of two close greys.
    constexpr Index width = 42;
    constexpr Index height = 19;
    const auto half = [](Index pixel) { return pixel % width < width / 2 ? 0 : 1; };
    std::vector<double> greys(width * height);
    for (Index p = 0; p < width * height; ++p) greys[p] = 80 + 100 * half(p) + ((p + p / width) % 2 == 0 ? 4 : -4);
    const Segmentation result =
        segment_image(context(), {greys.data(), DType::float64, width * height, 3, 1, 0}, width);

    ASSERT_EQ(result.colors.rows(), 2);
    for (Index p = 0; p < width * height; ++p) {
        ASSERT_EQ(result.labels[p], half(p));
        ASSERT_NEAR(result.filtered(p, 1), 80 + 100 * half(p), 0.5);
        ASSERT_NEAR(result.colors(half(p), 2), 80 + 100 * half(p), 0.5);
    }
}

TEST(Segmenting, CanStopWithinASliceThoughEveryPixelTakesAllItsSteps) {
    // A thread visits about 2e8 neighbours in a slice. Here 4,096 pixels may each visit 4,096, a hundred times.
    constexpr Index side = 64;
    const double grey = 128;
    int chances = 0;
    const Context one_thread({.device = "cpu", .threads = 1, .on_progress = [&](const Progress&) { ++chances; }});
    segment_image(one_thread, {&grey, DType::float64, side * side, 3, 0, 0}, side, {.spatial = 900});
    EXPECT_GE(chances, 8);
}

INSTANTIATE_TEST_SUITE_P(, Density, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
