// One table of cases, each of which runs an operator on every back end, in both types and in several sizes and layouts,
// and compares it with plain float64 code. The operators over pairs of points have their own table, kernel_cases.cpp.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "core/context_impl.hpp"
#include "core/sparse.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/density/density_ops.hpp"
#include "ops/density/shift_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/vectors.hpp"
#include "ops/net/net_ops.hpp"
#include "ops/regression/loss_ops.hpp"
#include "support/backends.hpp"
#include "support/operator_rig.hpp"

namespace mercer::test {
namespace {

using Rig = OperatorRig;
using std::numbers::pi;
constexpr DType f32 = DType::float32;
constexpr DType f64 = DType::float64;
/// exp(-s / 2) for the squared distance s.
constexpr Profile gaussian{.gain = std::numbers::log2e / 2};

double sum_over(Index count, const std::function<double(Index)>& term) {
    double sum = 0;
    for (Index i = 0; i < count; ++i) sum += term(i);
    return sum;
}

double square_between(MatrixView a, Index i, MatrixView b, Index j) {
    return sum_over(a.cols(), [&](Index k) { return std::pow(a(i, k) - b(j, k), 2); });
}

Matrix plain_product(MatrixView a, MatrixView b) {
    return generate(f64, a.rows(), b.cols(),
                    [&](Index i, Index j) { return sum_over(a.cols(), [&](Index k) { return a(i, k) * b(k, j); }); });
}

std::vector<double> first_column(MatrixView matrix) {
    std::vector<double> values(matrix.rows());
    for (Index i = 0; i < matrix.rows(); ++i) values[i] = matrix(i, 0);
    return values;
}

/// For the cases whose plain code is quadratic in the rows.
Index few(Index rows) { return std::min<Index>(rows, 70); }

// Matrices.

void fill(Rig& rig) {
    const MutableMatrixView to = rig.blank(rig.dtype, rig.rows + 1, rig.cols);
    rig.backend.fill(to.row_range(0, rig.rows), 0.1);
    rig.expect(to, [&](Index i, Index) { return i < rig.rows ? 0.1 : NAN; });
}

void add_scaled(Rig& rig) {
    const Matrix from = rig.random(f32);
    const Matrix before = rig.random(rig.dtype);
    const MutableMatrixView to = rig.put(before);
    rig.backend.add_scaled(rig.put(from, false), -0.3, to);
    rig.expect(to, [&](Index i, Index r) { return before(i, r) - 0.3 * from(i, r); });
}

void magnitudes(Rig& rig) {
    const Matrix from = rig.random(f64);
    const MutableMatrixView to = rig.blank(rig.dtype, rig.rows, rig.cols);
    rig.backend.run(tasks::Magnitudes{rig.put(from), to});
    rig.expect(to, [&](Index i, Index r) { return std::abs(from(i, r)); });
}

/// The even rows of twice as many, backwards.
const Index* row_list(Rig& rig) {
    std::vector<Index> rows(rig.rows);
    for (Index i = 0; i < rig.rows; ++i) rows[i] = 2 * (rig.rows - 1 - i);
    return rig.put_array(rows);
}

void positive_parts(Rig& rig) {
    Matrix from = rig.random(rig.dtype);
    set_element(from.mutable_view(), 0, 0, NAN);
    set_element(from.mutable_view(), rig.rows / 2, rig.cols / 2, -infinity);
    const MutableMatrixView to = rig.blank(rig.dtype, rig.rows, rig.cols);
    rig.backend.run(tasks::PositiveParts{rig.put(from), to});
    rig.expect(to, [&](Index i, Index r) { return std::isnan(from(i, r)) ? NAN : std::max(from(i, r), 0.0); });
}

void gather_rows(Rig& rig) {
    const Matrix from = rig.random(f64, 2 * rig.rows, rig.cols);
    const MutableMatrixView to = rig.blank(rig.dtype, rig.rows, rig.cols);
    rig.backend.run(tasks::GatherRows{rig.put(from), row_list(rig), to});
    rig.expect(to, [&](Index i, Index r) { return from(2 * (rig.rows - 1 - i), r); });
    rig.backend.run(tasks::GatherRows{rig.put(from), nullptr, to});
    rig.expect(to, from);
}

void scatter_add_rows(Rig& rig) {
    const Matrix from = rig.random(f64);
    const Matrix before = rig.random(rig.dtype, 2 * rig.rows, rig.cols);
    const MutableMatrixView to = rig.put(before);
    rig.backend.run(tasks::ScatterAddRows{rig.put(from), row_list(rig), to});
    rig.expect(to, [&](Index i, Index r) { return before(i, r) + (i % 2 == 0 ? from(rig.rows - 1 - i / 2, r) : 0); });
}

void combine(Rig& rig) {
    const Matrix x = rig.random(f64);
    const Matrix row = rig.random(f64, 1, rig.cols);
    const MutableMatrixView out = rig.blank(f64, rig.rows, rig.cols);
    Vectors(rig.backend).combine(3, rig.put(x), 0, out);
    Vectors(rig.backend).combine(-1, rig.put(row), 0.5, out);
    rig.expect(out, [&](Index i, Index r) { return 1.5 * x(i, r) - row(0, r); });
}

void combine_columns(Rig& rig) {
    const Matrix x = rig.random(f64);
    const Matrix before = rig.random(f64);
    const std::vector<double> factors = first_column(rig.random(f64, rig.cols, 1));
    const std::vector<double> keeps = first_column(rig.random(f64, rig.cols, 1));
    const MutableMatrixView out = rig.put(before);
    Vectors(rig.backend).combine_columns(factors, rig.put(x), keeps, out);
    rig.expect(out, [&](Index i, Index r) { return factors[r] * x(i, r) + keeps[r] * before(i, r); });
}

void apply_rule(Rig& rig) {
    const std::map<Rule, double (*)(double, double)> rules = {
        {Rule::product, [](double a, double b) { return a * b; }},
        {Rule::quotient, [](double a, double b) { return a / b; }},
        {Rule::larger, [](double a, double b) { return std::max(a, b); }},
        {Rule::smaller, [](double a, double b) { return std::min(a, b); }},
        {Rule::unequal, [](double a, double b) { return a == b ? 0.0 : 1.0; }},
        {Rule::root, [](double a, double) { return std::sqrt(a); }},
        {Rule::logarithm, [](double a, double) { return std::log(a); }}};
    const Matrix a = rig.random(f64, rig.rows, rig.cols, 0.1, 2);
    for (const auto& entry : rules) {
        const MutableMatrixView out = rig.put(a);
        Vectors(rig.backend).apply(entry.first, out, rig.put(a.view().col_range(0, 1)), out, -1);
        rig.expect(out, [&](Index i, Index r) { return entry.second(a(i, r), a(i, 0)) - a(i, r); });
    }
}

void column_dots(Rig& rig) {
    for (const auto& [rows, cols] : {std::pair(rig.rows, rig.cols), {21 * rig.rows, 1}, {2, 15 * rig.cols}}) {
        const Matrix a = rig.random(f64, rows, cols, 0, 1);
        const Matrix b = rig.random(f64, rows, cols, 0, 1);
        const MutableMatrixView out = rig.blank(f64, 1, cols);
        rig.backend.dense().column_dots(rig.put(a), rig.put(b, true), out);
        rig.expect(
            out, [&](Index, Index r) { return sum_over(a.rows(), [&](Index i) { return a(i, r) * b(i, r); }); }, 200);
        rig.backend.dense().column_dots(rig.put(a), {}, out);
        rig.expect(out, [&](Index, Index r) { return sum_over(a.rows(), [&](Index i) { return a(i, r); }); }, 200);
    }
}

void multiply(Rig& rig) {
    const Index n = few(rig.rows);
    for (const auto& [rows, depth, cols] :
         {std::array<Index, 3>{n, 9, rig.cols}, {n, 7, 1}, {1, 9, n}, {5, 1, n}, {1, n, 1}}) {
        const Matrix a = rig.random(rig.dtype, rows, depth);
        const Matrix b = rig.random(rig.dtype, depth, cols);
        const Matrix product = plain_product(a, b);
        for (int layout = 0; layout < 4; ++layout) {
            const MutableMatrixView out = rig.blank(rig.dtype, rows, cols);
            rig.backend.dense().multiply(1, rig.put(a, layout & 1), rig.put(b, layout & 2), 0, out);
            rig.expect(out, product, 100);
        }
    }
}

void factorise_and_solve(Rig& rig) {
    const DenseOps& dense = rig.backend.dense();
    const Index n = few(rig.rows);
    const Matrix a = rig.random(f64, n, 2 * n + 5);
    const Matrix solution = rig.random(f64, n, std::min<Index>(rig.cols, 20));
    const MutableMatrixView gram = rig.put(rig.random(f64, n, n, 0, 0), true);
    dense.add_gram(1, rig.put(a), gram);
    ASSERT_TRUE(dense.factorise(gram));
    const MutableMatrixView x = rig.put(plain_product(a, plain_product(transposed(a.view()), solution)));
    dense.solve_triangular(gram, false, x);
    dense.solve_triangular(gram, true, x);
    rig.expect(x, solution, 1e4);
    EXPECT_FALSE(dense.factorise(rig.put(generate(f64, 2, 2, [](Index i, Index j) { return i + j; }), true)));
}

/// Second differences have the eigenvalues 2 - 2 cos(k h) and the eigenvectors sin(j k h), for h = π / (n + 1).
void diagonalise(Rig& rig) {
    const Index n = few(rig.rows);
    const double step = std::numbers::pi / static_cast<double>(n + 1);
    const MutableMatrixView matrix =
        rig.put(generate(f64, n, n, [](Index i, Index j) { return i == j       ? 2
                                                                  : i == j + 1 ? -1
                                                                               : 0; }), true);
    const std::vector<double> values = rig.backend.dense().diagonalise(matrix);
    ASSERT_EQ(std::ssize(values), n);
    for (Index k = 0; k < n; ++k) EXPECT_NEAR(values[k], 2 - 2 * std::cos(static_cast<double>(k + 1) * step), 1e-13);
    rig.backend.run(tasks::Magnitudes{matrix, matrix});
    const auto magnitude = [&](Index j, Index k) {
        return std::abs(std::sin(static_cast<double>((j + 1) * (k + 1)) * step)) *
               std::sqrt(2 * step / std::numbers::pi);
    };
    rig.expect(matrix, generate(f64, n, n, magnitude), 1e5);
}

void extents(Rig& rig) {
    constexpr Index run = 33;
    const Matrix values = rig.random(rig.dtype);
    const std::vector<Extent> found = rig.backend.spatial().extents(rig.put(values), run);
    ASSERT_EQ(std::ssize(found), divide_up(rig.rows, run) * rig.cols);
    for (Index e = 0; e < std::ssize(found); ++e) {
        const Range rows = piece_at(e / rig.cols * run, run, rig.rows);
        const auto part = first_column(values.view().row_range(rows.first, rows.count).col_range(e % rig.cols, 1));
        ASSERT_EQ(found[e].low, std::ranges::min(part));
        ASSERT_EQ(found[e].high, std::ranges::max(part));
        ASSERT_NEAR(found[e].mass, sum_over(rows.count, [&](Index i) { return std::abs(part[i]); }), 1e-12);
    }
}

// Features and blocks of kernel values.

/// For each column: x / 2 - 1, then the cosine and the sine of period 3.
const Feature* periodic_features(Rig& rig, Index cols) {
    std::vector<Feature> features(3 * cols);
    for (Index k = 0; k < cols; ++k) {
        features[k] = {Feature::Map::scaled, k, 0.5, 2};
        features[cols + k] = {Feature::Map::cosine, k, 1, 3};
        features[2 * cols + k] = {Feature::Map::sine, k, 1, 3};
    }
    return rig.put_array(features);
}

/// For a histogram of one bin: 2 x, and 3 ln x.
const Feature* histogram_features(Rig& rig) {
    return rig.put_array<Feature>({{Feature::Map::floored, 0, 2}, {Feature::Map::logarithm, 0, 3}});
}

void map_features(Rig& rig) {
    const Matrix x = rig.random(rig.dtype, rig.rows, 2);
    const MutableMatrixView mapped = rig.blank(f64, rig.rows, 6);
    rig.backend.run(tasks::MapFeatures{periodic_features(rig, 2), rig.put(x), mapped});
    const auto feature = [&](Index i, Index f) {
        const double angle = 2 * pi * x(i, f % 2) / 3;
        return f < 2 ? x(i, f) / 2 - 1 : f < 4 ? std::cos(angle) : std::sin(angle);
    };
    rig.expect(mapped, feature, 20);
    rig.backend.run(tasks::MapFeatures{histogram_features(rig), rig.put(x), mapped.col_range(0, 2)});
    rig.expect(mapped.col_range(0, 2), [&](Index i, Index f) {
        return f == 0 ? 2 * std::max(x(i, 0), 1e-6) : 3 * std::log(std::max(x(i, 0), 1e-6));
    });
}

void add_pulled_back(Rig& rig) {
    const Matrix x = rig.random(rig.dtype, rig.rows, 2, 0.5, 2);
    const Matrix g = rig.random(f64, rig.rows, 6);
    const MutableMatrixView out = rig.put(x);
    rig.backend.run(tasks::AddPulledBack{periodic_features(rig, 2), rig.put(x), rig.put(g), out});
    const auto chain_rule = [&](Index i, Index k) {
        const double angle = 2 * pi * x(i, k) / 3;
        return x(i, k) + g(i, k) / 2 + 2 * pi / 3 * (g(i, 4 + k) * std::cos(angle) - g(i, 2 + k) * std::sin(angle));
    };
    rig.expect(out, chain_rule, 100);
    const MutableMatrixView bin = rig.put(x.view().col_range(0, 1));
    rig.backend.run(tasks::AddPulledBack{histogram_features(rig), bin, rig.put(g).col_range(0, 2), bin});
    rig.expect(bin, [&](Index i, Index) { return x(i, 0) + 2 * g(i, 0) + 3 * g(i, 1) / x(i, 0); }, 20);
}

void multiply_values(Rig& rig) {
    for (const DType other : {f32, f64}) {
        const Matrix from = rig.random(other);
        const Matrix before = rig.random(rig.dtype);
        const MutableMatrixView to = rig.put(before, false);
        rig.backend.run(tasks::MultiplyValues{rig.put(from, false), to});
        rig.expect(to, [&](Index i, Index r) { return before(i, r) * from(i, r); });
    }
}

void add_weighted_rows(Rig& rig) {
    const Matrix values = rig.random(rig.dtype, 11, rig.rows);
    const Matrix weights = rig.random(f64, 11, 2);
    const Matrix before = rig.random(f64, rig.rows, 2);
    const Matrix sums = plain_product(transposed(values.view()), weights);
    const MutableMatrixView out = rig.put(before);
    rig.backend.blocks().add_weighted_rows(rig.put(values, false), rig.put(weights), out);
    rig.expect(out, [&](Index j, Index r) { return before(j, r) + sums(j, r); }, 100);
}

void add_log_sums_of_products(Rig& rig) {
    const Matrix targets = rig.random(f64, few(rig.rows), 2);
    const Matrix sources = rig.random(f64, few(rig.cols), 2);
    const Matrix log_weights = rig.random(f64, sources.rows(), 2);
    const Matrix before = rig.random(rig.dtype, targets.rows(), 2);
    const Profile laplacian{Metric::absolute, ProfileShape::gaussian, 0, std::numbers::log2e};
    const auto* factors = rig.put_array<tasks::AddLogSumsOfProducts::Factor>(
        {{gaussian, rig.put(targets), rig.put(sources)},
         {laplacian, rig.put(targets).col_range(0, 1), rig.put(sources).col_range(0, 1)}});
    const MutableMatrixView out = rig.put(before);
    rig.backend.run(tasks::AddLogSumsOfProducts{factors, 2, 3, rig.put(log_weights), out});
    const auto log_sum = [&](Index j, Index r) {
        const double sum = sum_over(sources.rows(), [&](Index i) {
            return std::exp(log_weights(i, r) - square_between(targets, j, sources, i) / 2 -
                            std::abs(targets(j, 0) - sources(i, 0)));
        });
        return std::log(std::exp(before(j, r)) + 3 * sum);
    };
    rig.expect(out, log_sum, 100);
}

template <tasks::BatchOutput output>
void add_over_batch(Rig& rig) {
    using enum tasks::BatchOutput;
    constexpr Index problems = 3;
    const Index m = few(rig.rows);
    const Index n = rig.cols;
    const Index dims = rig.rows % 2 == 1 ? 3 : 5;
    const Matrix targets = rig.random(rig.dtype, problems * m, dims, -1, 1);
    const Matrix sources = rig.random(rig.dtype, problems * n, dims, -1, 1);
    const Matrix weights = rig.random(rig.dtype, problems * n, 2);
    const Matrix before = rig.random(rig.dtype, targets.rows(), output == gradient ? 2 * dims : 2);
    const MutableMatrixView out = rig.put(before);
    with_type(rig.dtype, [&]<class T>(T) {
        rig.backend.run(tasks::AddOverBatch<output, T>{gaussian, 3, problems, rig.put(targets), rig.put(sources),
                                                       rig.put(weights), out});
    });
    const auto expected = [&](Index j, Index c) {
        const double total =
            3 * sum_over(n, [&](Index place) {
                const Index i = j / m * n + place;
                const double value = std::exp(-square_between(targets, j, sources, i) / 2);
                if (output == gradient)
                    return value * weights(i, c / dims) * (sources(i, c % dims) - targets(j, c % dims));
                return value * (output == log_sum ? std::exp(weights(i, c)) : weights(i, c));
            });
        return output == log_sum ? std::log(std::exp(before(j, c)) + total) : before(j, c) + total;
    };
    rig.expect(out, expected, 200);
}

// Losses.

void weigh_by_derivatives(Rig& rig) {
    const Matrix a = rig.random(f64, std::min<Index>(rig.cols, 9), 2);
    const Matrix b = rig.random(f64, 2 * rig.rows, 2);
    const Matrix weights = rig.random(f64, a.rows(), b.rows(), 0, 1);
    const auto term = [&](Index i, Index j) { return weights(i, j) * std::exp(-square_between(a, i, b, j) / 2); };
    const MutableMatrixView out = rig.put(weights, false);
    const double total =
        rig.backend.losses().weigh_by_derivatives(gaussian, rig.put(a), rig.put(b, true), rig.put(weights, false), out);
    const double expected = sum_over(a.rows() * b.rows(), [&](Index e) { return term(e / b.rows(), e % b.rows()); });
    EXPECT_NEAR(total, expected, 1e-12 * expected);
    // The derivative is by t = gain × s, of 2^-t.
    rig.expect(out, [&](Index i, Index j) { return -std::numbers::ln2 * term(i, j); }, 20);
}

void rank_losses(Rig& rig) {
    // Each row should outrank those before it.
    const Index n = few(rig.rows);
    const std::vector<double> scores = first_column(rig.random(f64, n, 1));
    std::vector<RankedPartners> partners(n);
    for (Index i = 0; i < n; ++i) partners[i] = {{0, i}, {i + 1, n - i - 1}};
    double* losses = rig.put_array(scores);
    double* derivatives = rig.put_array(scores);
    rig.backend.losses().rank_losses(rig.put_array(scores), rig.put_array(partners), {0, n}, losses, derivatives);
    const auto loss = [&](Index i) {
        return sum_over(i, [&](Index j) { return std::log1p(std::exp(scores[j] - scores[i])); });
    };
    const auto pull = [&](Index high, Index low) { return 1 / (1 + std::exp(scores[high] - scores[low])); };
    const auto derivative = [&](Index i) {
        return sum_over(n, [&](Index j) { return j < i ? -pull(i, j) : j > i ? pull(j, i) : 0; });
    };
    rig.expect(losses, n, loss, 200);
    rig.expect(derivatives, n, derivative, 1000);
}

// Densities and mean shift.

void leave_one_out(Rig& rig) {
    const Index n = few(rig.rows) + 1;
    const Matrix points = rig.random(f64, n, 3);
    const std::vector<double> weights = first_column(rig.random(f64, n, 1, 0.1, 1));
    double* logs = rig.put_array(weights);
    rig.backend.run(tasks::LeaveOneOut{gaussian, rig.put(points), rig.put_array(weights), logs});
    const auto log_sum = [&](Index j) {
        return std::log(sum_over(
            n, [&](Index i) { return i == j ? 0 : weights[i] * std::exp(-square_between(points, i, points, j) / 2); }));
    };
    rig.expect(logs, n, log_sum, 100);

    // A plain sum would underflow.
    rig.backend.run(tasks::LeaveOneOut{gaussian, rig.put(column(f64, {0, 100})), rig.put_array(weights), logs});
    rig.expect(logs, 2, [&](Index j) { return std::log(weights[1 - j]) - 5000; });
}

void take_logarithms(Rig& rig) {
    const Matrix sums = rig.random(rig.dtype, rig.rows, 1);
    double* logs = rig.put_array(first_column(sums));
    std::vector<Index> too_small;
    for (Index j = 0; j < rig.rows; ++j) {
        if (sums(j, 0) < 0.5) too_small.push_back(j);
    }
    EXPECT_EQ(rig.backend.densities().take_logarithms(rig.put(sums), 0.5, 3, logs), too_small);
    rig.expect(logs, rig.rows, [&](Index j) { return sums(j, 0) < 0.5 ? 3 : 3 + std::log(sums(j, 0)); });
}

void hermite_sum(Rig& rig) {
    const Index n = few(rig.rows) + 1;
    const std::vector<double> x = first_column(rig.random(f64, n, 1));
    for (const int order : {4, 6}) {
        const double expected = sum_over(n * n, [&](Index e) {
            // The probabilists' Hermite polynomial, by its recurrence.
            const double z = (x[e / n] - x[e % n]) / 0.7;
            double previous = 0;
            double polynomial = 1;
            for (int k = 0; k < order; ++k) previous = std::exchange(polynomial, z * polynomial - k * previous);
            return e / n < e % n ? polynomial * std::exp(-z * z / 2) : 0;
        });
        EXPECT_NEAR(rig.backend.densities().hermite_sum(rig.put_array(x), n, {0, n}, 0.7, order), expected, 1e-9);
    }
}

void nearest_centres(Rig& rig) {
    using Neighbour = tasks::NearestCentres::Neighbour;
    const Matrix points = rig.random(f64, rig.rows, 3);
    const Matrix distinct = rig.random(f64, 4, 3);
    const Matrix centres = generate(f64, 8, 3, [&](Index c, Index k) { return distinct(c % 4, k); });
    Neighbour* neighbours = rig.put_array(std::vector<Neighbour>(rig.rows));
    rig.backend.run(tasks::NearestCentres{rig.put(points), rig.put(centres), neighbours});
    const std::vector<Neighbour> found = rig.get(neighbours, rig.rows);
    for (Index j = 0; j < rig.rows; ++j) {
        const auto squares =
            first_column(generate(f64, 4, 1, [&](Index c, Index) { return square_between(points, j, distinct, c); }));
        ASSERT_EQ(found[j].row, std::ranges::min_element(squares) - squares.begin());
        ASSERT_NEAR(found[j].squared_distance, std::ranges::min(squares), 1e-13);
    }
}

void ranked_distances(Rig& rig) {
    const Matrix points = rig.random(f64, rig.rows + 3, 2);
    const Index rank = points.rows() / 3;
    double* distances = rig.put_array(std::vector<double>(3));
    rig.backend.shifts().ranked_distances(rig.put(points, true), {1, 3}, rank, distances);
    rig.expect(distances, 3, [&](Index r) {
        auto squares = first_column(
            generate(f64, points.rows(), 1, [&](Index i, Index) { return square_between(points, 1 + r, points, i); }));
        std::ranges::sort(squares);
        return std::sqrt(squares[rank]);
    });
}

/// sRGB and CIE L*u*v* of black, white and the primaries.
constexpr std::array<std::array<float, 6>, 5> known_colours = {{{0, 0, 0, 0, 0, 0},
                                                                {255, 255, 255, 100, 0, 0},
                                                                {255, 0, 0, 53.2408, 175.0151, 37.7564},
                                                                {0, 255, 0, 87.7347, -83.0776, 107.3985},
                                                                {0, 0, 255, 32.2970, -9.4054, -130.3423}}};

void to_luv(Rig& rig) {
    const Index size = rig.rows + 1;
    float* planes = rig.put_array(std::vector<float>(3 * size, -1));
    const Matrix pixels =
        generate(rig.dtype, rig.rows, 3, [](Index p, Index c) { return known_colours[(p + 2) % 5][c]; });
    rig.backend.run(
        tasks::ToLuv{rig.put(pixels), 255, {1, static_cast<int>(size), planes, planes + size, planes + 2 * size}, 1});
    const auto luv = [&](Index e) { return e % size == 0 ? -1 : known_colours[(e % size + 1) % 5][3 + e / size]; };
    rig.expect(planes, 3 * size, luv, 1e-3 / epsilon_of(f32));
}

void to_rgb(Rig& rig) {
    std::vector<PixelMode> modes(rig.rows);
    for (Index p = 0; p < rig.rows; ++p) {
        const auto& colour = known_colours[(p + 2) % 5];
        modes[p].colour = {colour[3], colour[4], colour[5]};
    }
    const MutableMatrixView pixels = rig.blank(rig.dtype, rig.rows, 3);
    rig.backend.run(tasks::ToRgb{rig.put_array(modes), 2, pixels});
    rig.expect(
        pixels, [](Index p, Index c) { return known_colours[(p + 2) % 5][c] / 255 * 2; }, 1e-3 / epsilon_of(rig.dtype));
}

// Networks and sparse grids.

void apply_link(Rig& rig) {
    const Matrix z = rig.random(rig.dtype, rig.rows, std::min<Index>(rig.cols, 5));
    const std::map<OutputLink, Rig::Formula> links = {
        {OutputLink::identity, z},
        {OutputLink::exp, [&](Index i, Index k) { return std::exp(z(i, k)); }},
        {OutputLink::logistic, [&](Index i, Index k) { return 1 / (1 + std::exp(-z(i, k))); }},
        {OutputLink::softmax, [&](Index i, Index k) {
             return 1 / sum_over(z.cols(), [&](Index c) { return std::exp(z(i, c) - z(i, k)); });
         }}};
    for (const auto& [link, formula] : links) {
        const MutableMatrixView sums = rig.put(z, false);
        rig.backend.run(tasks::ApplyLink{link, sums});
        rig.expect(sums, formula, 8);
    }
}

void sparse_first_layer(Rig& rig) {
    constexpr Index features = 40;
    constexpr Index first = 3;
    const Index units = rig.cols + 7;
    const Matrix noise = rig.random(rig.dtype, first + few(rig.rows) + 2, features);
    const Matrix all = generate(rig.dtype, noise.rows(), features,
                                [&](Index i, Index k) { return noise(i, k) > 1 && k % 7 != 0 ? noise(i, k) : 0; });
    const MatrixView x = all.view().row_range(first, few(rig.rows));
    const SparseMatrix sparse = SparseMatrix::from_dense(all);
    const DeviceSparse rows(rig.backend, sparse);
    const DeviceSparse columns(rig.backend, transposed(sparse.view()));
    const Matrix weights = rig.random(rig.dtype, features, units);
    const Matrix biases = rig.random(rig.dtype, 1, units);
    const Layer layer{rig.put(weights, false), rig.put(biases, false)};

    const MutableMatrixView out = rig.put(rig.random(rig.dtype, x.rows(), units), false);
    rig.backend.run(tasks::SparseForward{rows.view(), first, layer, Activation::relu, out});
    const Matrix sums = plain_product(x, weights);
    rig.expect(out, [&](Index i, Index k) { return std::max(sums(i, k) + biases(0, k), 0.0); }, 64);

    const Matrix deltas = rig.random(rig.dtype, x.rows(), units);
    rig.backend.run(tasks::SparseGradient{columns.view(), first, rig.put(deltas, false), {-0.5, 1}, layer});
    const Matrix gradient = plain_product(transposed(x), deltas);
    rig.expect(layer.weights, [&](Index j, Index k) { return weights(j, k) - gradient(j, k) / 2; }, 64);
    rig.expect(
        layer.biases,
        [&](Index, Index k) { return biases(0, k) - sum_over(x.rows(), [&](Index i) { return deltas(i, k); }) / 2; },
        64);
}

void choose_classes(Rig& rig) {
    for (const Index outputs : {Index{1}, rig.cols + 1}) {
        const Matrix z = rig.random(rig.dtype, rig.rows, outputs);
        std::int32_t* classes = rig.put_array(std::vector<std::int32_t>(rig.rows, -1));
        rig.backend.run(tasks::ChooseClasses{rig.put(z, false), classes});
        std::vector<std::int32_t> expected(rig.rows);
        for (Index i = 0; i < rig.rows; ++i) {
            const auto row =
                outputs == 1 ? std::vector{0.0, z(i, 0)} : first_column(transposed(z.view().row_range(i, 1)));
            expected[i] = std::ranges::max_element(row) - row.begin();
        }
        EXPECT_EQ(rig.get(classes, rig.rows), expected);
    }
}

void im2col_and_col2im(Rig& rig) {
    // A 3 × 3 filter at stride 2 on 4 × 5 pixels of 2 channels overhangs the lower edge.
    const Windows windows{.height = 4, .width = 5, .channels = 2, .size = 3, .stride = 2, .lines = 2, .columns = 2};
    const auto pixel_of = [](Index window, Index at) {
        const Index line = window / 2 * 2 + at / 6;
        return line < 4 ? (line * 5 + window % 2 * 2) * 2 + at % 6 : -1;
    };
    const Matrix images = rig.random(rig.dtype, few(rig.rows), 40);
    const Matrix deltas = rig.random(rig.dtype, 4 * images.rows(), 18);
    const MutableMatrixView patches = rig.put(deltas, false);
    const MutableMatrixView sums = rig.put(images, false);
    rig.backend.nets().col2im(windows, patches, Activation::relu, rig.put(images, false), sums);
    const auto adjoint = [&](Index i, Index pixel) {
        return sum_over(
            4 * 18, [&](Index e) { return pixel_of(e / 18, e % 18) == pixel ? deltas(4 * i + e / 18, e % 18) : 0; });
    };
    rig.expect(sums, adjoint, 8);
    rig.backend.nets().im2col(windows, rig.put(images, false), patches);
    rig.expect(
        patches, [&](Index p, Index at) { return pixel_of(p % 4, at) < 0 ? 0 : images(p / 4, pixel_of(p % 4, at)); },
        0);
}

void pack_rows(Rig& rig) {
    const Matrix x = rig.random(rig.dtype, rig.rows, 2);
    const std::vector<double> scales = first_column(rig.random(f64, rig.rows, 1));
    const FeatureRange* ranges = rig.put_array<FeatureRange>({{-1, 1.5}, {3, 3}});
    for (const bool scaled : {false, true}) {
        const MutableMatrixView packed = rig.blank(rig.dtype, 3, rig.rows);
        rig.backend.run(tasks::PackRows{rig.put(x), ranges, scaled ? rig.put_array(scales) : nullptr, packed});
        rig.expect(packed, [&](Index k, Index j) {
            return k == 0 ? std::clamp((x(j, 0) + 1) / 2.5, 0.0, 1.0) : k == 1 ? 0.5 : scaled ? scales[j] : 1;
        });
    }
}

// SVMs.

void decisions_and_votes(Rig& rig) {
    constexpr Index classes = 4;
    const std::vector<std::pair<Index, Index>> pairs = {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}};
    Matrix sums = rig.random(f64, rig.rows + 1, classes * 3);
    set(sums, rig.rows, 5, NAN);
    const std::vector<double> intercepts = first_column(rig.random(f64, 6, 1));
    const auto decision = [&](Index row, Index p) {
        const auto [a, b] = pairs[p];
        return sums(row, 3 * a + b - 1) + sums(row, 3 * b + a) + intercepts[p];
    };
    const PairSums from{elements<double>(rig.put(sums, false)), rig.put_array(intercepts), sums.rows(), classes};
    const MutableMatrixView decisions = rig.put(sums.view().col_range(0, 6), false);
    rig.backend.run(tasks::WriteDecisions{from, elements<double>(decisions)});
    rig.expect(decisions, decision);

    const std::vector<double> found = winners(rig.backend, from);
    for (Index row = 0; row < rig.rows; ++row) {
        std::array<int, classes> votes{};
        for (Index p = 0; p < 6; ++p) ++votes[decision(row, p) > 0 ? pairs[p].first : pairs[p].second];
        ASSERT_EQ(found[row], std::ranges::max_element(votes) - votes.begin());
    }
    EXPECT_TRUE(std::isnan(found[rig.rows]));
}

/// Problem 0 has 2 variables and is not listed. Problem 1 has 3, and problem 2 has n on each side.
struct ThreeProblems {
    explicit ThreeProblems(Rig& rig)
        : n(rig.rows), values(rig.random(f64, 4, 5 + 2 * n)), on_device(rig.put(values, false)) {
        const auto array = [&](Index row) { return elements<double>(on_device.row_range(row, 1)); };
        batch = {.most_variables = static_cast<int>(std::max<Index>(2 * n, 3)),
                 .listed = rig.put_array<int>({2, 1}),
                 .listed_count = 2,
                 .layouts = rig.put_array<DualLayout>({{0, {0, 1}, {{{0, 1}, {1, 1}}}},
                                                       {2, {0, 1}, {{{0, 1}, {1, 2}}}},
                                                       {5, {2, 3}, {{{3, n}, {3 + n, n}}}}}),
                 .status = rig.put_array(std::vector<DualStatus>(3)),
                 .bounds = array(0),
                 .linear = array(1),
                 .coefficients = array(2),
                 .gradient = array(3)};
    }

    Index n;
    Matrix values;  ///< The bounds, linear terms, coefficients and gradients.
    MutableMatrixView on_device;
    DualBatch batch;
};

void rescale_dual(Rig& rig) {
    const ThreeProblems given(rig);
    rig.backend.run(tasks::RescaleDual{given.batch, 10, rig.put_array<double>({7, 2, 3})});
    const auto rescaled = [&](Index array, Index v) {
        const double value = given.values(array, v);
        const double scale = v < 5 ? 2 : 3;
        if (v < 2 || array == 1) return value;
        // g = p - K β
        return array == 0   ? 10 * value
               : array == 2 ? scale * value
                            : given.values(1, v) - scale * (given.values(1, v) - value);
    };
    rig.expect(given.on_device, rescaled, 20);
}

void record_held_out(Rig& rig) {
    // Variable v of the batch is row v - 2, and the odd rows are held out. Problem 1 stands alone, and 2 is one of
    // many.
    const ThreeProblems given(rig);
    const Index rows = 3 + 2 * given.n;
    std::vector<Index> slots(rows);
    for (Index row = 0; row < rows; ++row) slots[row] = row % 2 == 1 ? row / 2 : -1;
    double* kept = rig.put_array(std::vector<double>(2 * rows));
    double* results = rig.put_array(std::vector<double>(rows / 2));
    const auto* problems = rig.put_array<tasks::RecordHeldOut::Problem>(
        {{}, {rig.put_array(slots), 0.5, {}}, {rig.put_array(slots), -0.25, {kept, kept + rows}}});
    rig.backend.run(tasks::RecordHeldOut{given.batch, problems, results});

    const auto side = [&](Index row) { return row < 3 + given.n ? 0 : 1; };
    rig.expect(results, rows / 2, [&](Index slot) {
        const Index row = 2 * slot + 1;
        const double sum = given.values(1, row + 2) - given.values(3, row + 2);
        if (row < 3) return sum + 0.5;
        return (sum - 0.25 > 0 ? 0 : 1) == side(row) ? 0 : tasks::RecordHeldOut::contested;
    });
    rig.expect(kept, 2 * rows, [&](Index e) {
        return e % rows >= 3 && e / rows == side(e % rows) ? given.values(2, e % rows + 2) : 0;
    });
}

struct Case {
    const char* name;
    void (*check)(Rig&);
    bool has_types = true;  ///< Whether it takes float32 as well as float64.
};

const std::vector<Case> cases = {
    {"fill", fill},
    {"add_scaled", add_scaled},
    {"magnitudes", magnitudes},
    {"positive_parts", positive_parts},
    {"gather_rows", gather_rows},
    {"scatter_add_rows", scatter_add_rows},
    {"combine", combine, false},
    {"combine_columns", combine_columns, false},
    {"apply_rule", apply_rule, false},
    {"column_dots", column_dots, false},
    {"multiply", multiply},
    {"factorise_and_solve", factorise_and_solve, false},
    {"diagonalise", diagonalise, false},
    {"extents", extents},
    {"map_features", map_features},
    {"add_pulled_back", add_pulled_back},
    {"multiply_values", multiply_values},
    {"add_weighted_rows", add_weighted_rows},
    {"add_log_sums_of_products", add_log_sums_of_products},
    {"add_batch_sums", add_over_batch<tasks::BatchOutput::sum>},
    {"add_batch_log_sums", add_over_batch<tasks::BatchOutput::log_sum>},
    {"add_batch_gradients", add_over_batch<tasks::BatchOutput::gradient>},
    {"weigh_by_derivatives", weigh_by_derivatives, false},
    {"rank_losses", rank_losses, false},
    {"leave_one_out", leave_one_out, false},
    {"take_logarithms", take_logarithms},
    {"hermite_sum", hermite_sum, false},
    {"nearest_centres", nearest_centres, false},
    {"ranked_distances", ranked_distances, false},
    {"to_luv", to_luv},
    {"to_rgb", to_rgb},
    {"apply_link", apply_link},
    {"choose_classes", choose_classes},
    {"sparse_first_layer", sparse_first_layer},
    {"im2col_and_col2im", im2col_and_col2im},
    {"pack_rows", pack_rows},
    {"decisions_and_votes", decisions_and_votes, false},
    {"rescale_dual", rescale_dual, false},
    {"record_held_out", record_held_out, false},
};

class OperatorTable : public OnBackend, public testing::WithParamInterface<std::tuple<Case, std::string>> {
protected:
    std::string backend() const override { return std::get<std::string>(GetParam()); }
};

TEST_P(OperatorTable, SanitizeAndMatchPlainCode) {
    const Case& entry = std::get<Case>(GetParam());
    const auto device = context({.threads = 2}).impl().backend_for({});
    for (const DType dtype : entry.has_types ? std::vector{f32, f64} : std::vector{f64}) {
        // The largest takes several CPU threads and GPU blocks, and more columns than one `CombineColumns`.
        for (const auto& [rows, cols, by_columns] :
             {std::tuple(1, 1, false), {37, 3, true}, {37, 3, false}, {950, 70, false}}) {
            SCOPED_TRACE(
                fmt::format("float{}, {} x {}{}", 8 * size_of(dtype), rows, cols, by_columns ? " by columns" : ""));
            Rig rig{*device, dtype, rows, cols, by_columns};
            entry.check(rig);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(All, OperatorTable,
                         testing::Combine(testing::ValuesIn(cases), testing::ValuesIn(all_backends())),
                         [](const auto& given) {
                             return std::get<0>(given.param).name + ("_" + std::get<1>(given.param));
                         });

}  // namespace
}  // namespace mercer::test
