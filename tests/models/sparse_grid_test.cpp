// The C++ interface of sparse grids, on every set of instructions. The Python tests hold the wider comparisons.

#include "mercer/sparse_grid.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "support/backends.hpp"

namespace mercer::test {
namespace {

/// The 9 × 9 lattice on [0, 8]².
std::vector<double> lattice() {
    std::vector<double> x;
    for (int a = 0; a <= 8; ++a) {
        for (int b = 0; b <= 8; ++b) x.insert(x.end(), {static_cast<double>(a), static_cast<double>(b)});
    }
    return x;
}

class SparseGrids : public BackendTest {};

TEST_P(SparseGrids, ABilinearFunctionIsFoundExactly) {
    const std::vector<double> x = lattice();
    std::vector<double> y(81);
    for (Index j = 0; j < 81; ++j) y[j] = 3 + x[2 * j] * x[2 * j + 1];
    const std::vector<double> places = {0.3, 7.1, 2.5, 99};
    for (const GridBasis basis : {GridBasis::modified, GridBasis::boundary}) {
        const SparseGridRegressorOptions options{{.level = 3, .basis = basis, .alpha = 0, .tol = 1e-12}};
        const Matrix answers = predict(context(), fit(context(), {x.data(), 81, 2}, y, options), {places.data(), 2, 2});
        EXPECT_NEAR(answers(0, 0), 3 + 0.3 * 7.1, 1e-8);
        EXPECT_NEAR(answers(1, 0), 3 + 2.5 * 8, 1e-8);
    }
}

TEST_P(SparseGrids, AClassifierAnswersInItsLabels) {
    const std::vector<double> x = lattice();
    std::vector<Label> labels(81);
    for (Index j = 0; j < 81; ++j) labels[j] = 10 - 7 * (j / 27);
    const MatrixView rows(x.data(), 81, 2);
    const SparseGridClassifierModel model = fit(context(), rows, labels, SparseGridClassifierOptions{{.level = 4}});
    EXPECT_EQ(model.parts().classes, (std::vector<Label>{-4, 3, 10}));
    EXPECT_EQ(predict(context(), model, rows), labels);
    EXPECT_EQ(predict(context(), model, rows.row_range(0, 0)).size(), 0);
}

TEST_P(SparseGrids, AFitCanBeStopped) {
    const std::vector<double> x = lattice();
    int polls = 0;
    const Context stopping = context({.should_stop = [&] { return ++polls > 5; }});
    EXPECT_THROW(fit(stopping, {x.data(), 162, 1}, x, SparseGridRegressorOptions{}), Cancelled);
}

INSTANTIATE_TEST_SUITE_P(All, SparseGrids, testing::ValuesIn(all_backends()), backend_name);

TEST(SparseGridParts, AreChecked) {
    const double one = 1;
    const auto model_with = [&](std::int32_t level, std::int32_t index) {
        SparseGridParts parts;
        parts.grid = {GridBasis::hat, 1, {level}, {index}};
        parts.low = {0};
        parts.high = {4};
        parts.coefficients = Matrix::copy_of({&one, 1, 1});
        return SparseGridRegressorModel(parts);
    };
    EXPECT_EQ(predict(Context(), model_with(2, 1), {&one, 1, 1})(0, 0), 1);
    EXPECT_THROW(model_with(2, 2), InvalidArgument);
    EXPECT_THROW(model_with(2, 5), InvalidArgument);
    EXPECT_THROW(model_with(0, 1), InvalidArgument);
    EXPECT_THROW(model_with(25, 1), InvalidArgument);
}

}  // namespace
}  // namespace mercer::test
