// B and Bᵀ of a sparse grid, in both forms, against the stored matrix.

#include "ops/sparse_grid/basis_matrix.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "models/sparse_grid/grid.hpp"
#include "ops/pairs/block_ops.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

constexpr DType f32 = DType::float32;
constexpr DType f64 = DType::float64;
constexpr std::array bases = {GridBasis::hat, GridBasis::modified, GridBasis::boundary};

double plain_factor(GridBasis basis, int level, int index, double x) {
    const double scaled = std::ldexp(x, level);
    if (basis == GridBasis::modified && level == 1) return 1;
    if (basis == GridBasis::modified && index == 1) return std::max(2 - scaled, 0.0);
    if (basis == GridBasis::modified && index == (1 << level) - 1) return std::max(scaled - index + 1, 0.0);
    return std::max(1 - std::abs(scaled - index), 0.0);
}

/// Bᵀ
Matrix stored_matrix(const SparseGrid& grid, MatrixView x) {
    return generate(f64, x.rows(), grid.size(), [&](Index j, Index p) {
        double product = 1;
        for (Index k = 0; k < x.cols() && product != 0; ++k) {
            product *= plain_factor(grid.basis, grid.levels[p * x.cols() + k], grid.indices[p * x.cols() + k], x(j, k));
        }
        return product;
    });
}

Matrix times(MatrixView a, MatrixView b) {
    return generate(f64, a.rows(), b.cols(), [&](Index i, Index j) {
        double sum = 0;
        for (Index k = 0; k < a.cols(); ++k) sum += a(i, k) * b(k, j);
        return sum;
    });
}

/// In the unit cube. Some lie on its edges, or on points of the grid.
Matrix unit_rows(DType dtype, Index count, Index features) {
    std::mt19937 engine(1);
    std::uniform_real_distribution<double> uniform;
    return generate(dtype, count, features, [&](Index, Index) {
        const double x = uniform(engine);
        return uniform(engine) < 0.3 / features ? std::round(4 * x) / 4 : x;
    });
}

/// Each point covers some row, and subspaces of every size hold from one point to many.
SparseGrid deep_and_thin_grid(GridBasis basis, MatrixView x) {
    std::mt19937 engine(2);
    std::vector<std::array<int, 3>> subspaces = {{24, 1, 1}, {11, 11, 11}, {1, 9, 1}};
    subspaces.resize(43);
    for (auto& levels : std::span(subspaces).subspan(3))
        std::ranges::generate(levels, [&] { return 2 + engine() % 6; });
    SparseGrid grid = regular_grid(basis, 3, 2);
    std::set<std::array<std::array<int, 3>, 2>> points;
    for (const auto& levels : subspaces) {
        for (auto tries = 1 + engine() % 39; tries > 0; --tries) {
            const auto row = static_cast<Index>(engine() % x.rows());
            const auto index = [&](int k) {
                return std::min<int>(std::ldexp(x(row, k), levels[k]), (1 << levels[k]) - 1) | 1;
            };
            points.insert({levels, {index(0), index(1), index(2)}});
        }
    }
    for (const auto& [levels, indices] : points) {
        grid.levels.insert(grid.levels.end(), levels.begin(), levels.end());
        grid.indices.insert(grid.indices.end(), indices.begin(), indices.end());
    }
    return grid;
}

void expect_close(MatrixView found, MatrixView expected, DType dtype) {
    for (Index c = 0; c < expected.cols(); ++c) {
        double error = 0;
        double size = 0;
        for (Index i = 0; i < expected.rows(); ++i) {
            error = std::hypot(error, found(i, c) - expected(i, c));
            size = std::hypot(size, expected(i, c));
        }
        EXPECT_LE(error, (dtype == f32 ? 1e-5 : 1e-12) * size) << "column " << c;
    }
}

class BasisProducts : public BackendTest {
protected:
    /// Within the accuracy promise, and the same each time. Column c of the operands has about the size sizes[c].
    void check(const SparseGrid& grid, MatrixView x, const std::vector<double>& sizes = {1, 1e6}, Index max_memory = 0,
               int devices = 1) const {
        SCOPED_TRACE(fmt::format("{} points of basis {}, {} x {} float{}", grid.size(), static_cast<int>(grid.basis),
                                 x.rows(), x.cols(), 8 * size_of(x.dtype())));
        const Index columns = std::ssize(sizes);
        const auto operand = [&](Index rows) {
            const Matrix plain = normal(f64, rows, columns, 3);
            return generate(f64, rows, columns, [&](Index i, Index c) { return sizes[c] * plain(i, c); });
        };
        const Matrix v = operand(grid.size());
        const Matrix y = operand(x.rows());
        const Matrix stored = stored_matrix(grid, x);
        const Matrix values = times(stored, v);
        const std::array expected = {values, times(transposed(stored.view()), y),
                                     times(transposed(stored.view()), values)};

        const Backends backends(devices, context({.max_memory = max_memory}).impl().backend_for({}));
        const Backend& first = *backends.front();
        const BasisMatrix matrix(backends, {x}, std::vector(x.cols(), FeatureRange{0, 1}), {x.dtype(), columns});
        const auto products = [&](const Basis& basis) {
            const auto ignore = [](double) {};
            const auto rows_of_y = [&](Range rows, MutableMatrixView to) {
                copy_on_host(y.view().row_range(rows.first, rows.count), {}, to, 1);
            };
            std::array found = {Matrix(x.dtype(), x.rows(), columns), Matrix(f64, v.rows(), columns),
                                Matrix(f64, v.rows(), columns)};
            Matrix sums = first.scratch_matrix(f64, v.rows(), columns);
            matrix.evaluate(basis, v, found[0].mutable_view(), ignore);
            matrix.accumulate(basis, rows_of_y, 1, sums.mutable_view(), ignore);
            first.copy(sums, found[1].mutable_view());
            matrix.multiply(basis, v, 1, sums.mutable_view(), ignore);
            first.copy(sums, found[2].mutable_view());
            return found;
        };
        for (const BasisForm form : {BasisForm::by_subspace, BasisForm::every_point}) {
            SCOPED_TRACE(form == BasisForm::by_subspace ? "by subspace" : "every point");
            const Basis basis(grid, {}, form);
            const auto found = products(basis);
            for (int p = 0; p < 3; ++p) expect_close(found[p], expected[p], x.dtype());
            EXPECT_TRUE(std::ranges::equal(found, products(basis), same_bits));
        }
    }
};

TEST_P(BasisProducts, RegularGrids) {
    using enum GridBasis;
    // The last two have more factors than one table holds.
    std::vector<std::tuple<GridBasis, Index, Index, Index>> shapes = {
        {modified, 2, 2, 9001}, {modified, 2, 8, 300},  {modified, 5, 6, 130}, {hat, 8, 3, 300},
        {boundary, 6, 1, 200},  {modified, 70, 2, 257}, {hat, 35, 2, 100}};
    for (const GridBasis basis : bases)
        shapes.insert(shapes.end(), {{basis, 1, 1, 3}, {basis, 1, 10, 700}, {basis, 3, 4, 1001}});
    for (const auto& [basis, features, level, rows] : shapes) {
        for (const DType dtype : {f32, f64})
            check(regular_grid(basis, features, level), unit_rows(dtype, rows, features));
    }
}

TEST_P(BasisProducts, DeepAndThinGrids) {
    for (const DType dtype : {f32, f64}) {
        const Matrix x = unit_rows(dtype, 500, 3);
        for (const GridBasis basis : bases) check(deep_and_thin_grid(basis, x), x);
    }
}

TEST_P(BasisProducts, RowsStreamThroughASmallBudget) {
    const Matrix by_columns = Matrix::copy_of(transposed(unit_rows(f32, 5000, 3).view()));
    check(regular_grid(GridBasis::hat, 3, 4), transposed(by_columns.view()), {1, 1e6}, 15'000);
}

TEST_P(BasisProducts, DevicesSplitTheRows) {
    for (const auto& [rows, max_memory] : {std::pair(1, 0), {5001, 0}, {5001, 30'000}}) {
        check(regular_grid(GridBasis::modified, 3, 4), unit_rows(f64, rows, 3), {1}, max_memory, 2);
    }
}

TEST_P(BasisProducts, SumsFollowTheSizeOfTheValues) {
    check(regular_grid(GridBasis::modified, 2, 4), unit_rows(f32, 3000, 2), {0, 1e-30, 1e30});
}

TEST_P(BasisProducts, RangesNameTheFirstRowThatIsNotFinite) {
    const auto device = context().impl().backend_for({});
    Matrix x = generate(f64, 3000, 2, [](Index j, Index k) { return k == 0 ? 1e308 : j - 5.0; });
    const std::vector<FeatureRange> ranges = feature_ranges(*device, {x});
    EXPECT_EQ(std::tie(ranges[0].low, ranges[0].high, ranges[1].low, ranges[1].high),
              std::tuple(1e308, 1e308, -5, 2994));
    for (const auto& [row, value] : {std::pair(2999, infinity), {2050, std::nan("")}, {2049, -infinity}}) {
        set(x, row, row % 2, value);
        EXPECT_THAT([&] { feature_ranges(*device, {x}); },
                    testing::ThrowsMessage<InvalidArgument>(testing::EndsWith(fmt::format("index {}", row))));
    }
}

INSTANTIATE_TEST_SUITE_P(All, BasisProducts, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
