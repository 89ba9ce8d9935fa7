// The operators of linear models against plain float64 code: each back end's own products, and the tasks.

#include <fmt/core.h>

#include <algorithm>

#include "core/context_impl.hpp"
#include "ops/linear/row_block.hpp"
#include "ops/regression/loss_ops.hpp"
#include "solvers/primal/smoothed_term.hpp"
#include "support/backends.hpp"
#include "support/operator_rig.hpp"

namespace mercer::test {
namespace {

constexpr DType f64 = DType::float64;
constexpr double bias = 1.5;

double sum_over(Index count, const std::function<double(Index)>& term) {
    double sum = 0;
    for (Index i = 0; i < count; ++i) sum += term(i);
    return sum;
}

/// `dense` holds the block's rows.
void check_products(OperatorRig& rig, const RowBlock& block, MatrixView dense) {
    constexpr Index problems = 3;
    constexpr double ulps = 1e5;
    const Problems live(0b101);
    const Index n = dense.rows();
    const Index d = dense.cols() + 1;
    const auto x = [&](Index i, Index j) { return j + 1 < d ? dense(i, j) : bias; };
    const Matrix w = rig.random(f64, d, problems);
    const Matrix r = generate(f64, n, problems, [](Index i, Index k) { return static_cast<double>((i + k + 1) % 3); });
    const Matrix z = generate(f64, n, problems, [&](Index i, Index k) {
        return live[k] ? sum_over(d, [&](Index j) { return x(i, j) * w(j, k); }) : 0;
    });

    const MutableMatrixView products = rig.blank(f64, n, problems);
    block.multiply(rig.put(w), live, products);
    rig.expect(products, [&](Index i, Index k) { return z(i, k); }, ulps);

    for (const bool squares : {false, true}) {
        const MutableMatrixView sums = rig.put(w);
        block.add_transposed(rig.put(r), squares, sums);
        const auto expected = [&](Index j, Index k) {
            return w(j, k) + sum_over(n, [&](Index i) { return r(i, k) * x(i, j) * (squares ? x(i, j) : 1); });
        };
        rig.expect(sums, expected, ulps);
    }

    const MutableMatrixView normal = rig.put(w);
    block.add_normal(rig.put(r), rig.put(w), live, normal);
    rig.expect(
        normal,
        [&](Index j, Index k) { return w(j, k) + sum_over(n, [&](Index i) { return r(i, k) * z(i, k) * x(i, j); }); },
        ulps);

    const MutableMatrixView gram = rig.put(generate(f64, d, d, [](Index, Index) { return 1; }));
    for (const Range some : {Range{0, n / 2}, Range{n / 2, n - n / 2}})
        block.add_gram(rig.put(r).col_range(0, 1), some, gram);
    for (const Index j : {Index{0}, d / 2, d - 1}) {
        const auto expected = [&](Index m, Index) {
            return 1 + sum_over(n, [&](Index i) { return r(i, 0) * x(i, j + m) * x(i, j); });
        };
        rig.expect(gram.col_range(j, 1).row_range(j, d - j), expected, ulps);
    }
}

class LinearOps : public BackendTest {};

TEST_P(LinearOps, SanitizeProducts) {
    const auto device = context({.threads = 2}).impl().backend_for({});
    for (const DType dtype : {DType::float32, f64}) {
        // The largest takes several threads and slabs.
        for (const auto& [rows, cols] : {std::pair<Index, Index>(1, 1), {37, 3}, {1300, 60}}) {
            SCOPED_TRACE(fmt::format("float{}, {} x {}", 8 * size_of(dtype), rows, cols));
            OperatorRig rig{*device, dtype, rows, cols, true};
            // The first columns are nearly full, as by Zipf's law. Some rows are empty, and the first is left out.
            const Matrix values = rig.random(dtype, rows + 1, cols);
            const Matrix dense = generate(dtype, rows + 1, cols, [&](Index i, Index j) {
                return i % 11 != 5 && i % (j + 1) == 0 ? values(i, j) : 0;
            });
            const SparseMatrix sparse = SparseMatrix::from_dense(dense);
            for (const Samples& all : {Samples(dense), Samples(sparse), Samples(rig.put(dense))}) {
                const Samples x = rows_of(all, {1, rows});
                check_products(rig, RowBlock(*device, x, bias), dense.view().row_range(1, rows));
                check_products(rig, *device->losses().row_block(*device, x, bias), dense.view().row_range(1, rows));
            }
        }
    }
}

TEST_P(LinearOps, SanitizeTheSmoothedHinge) {
    constexpr Index rows = 333;
    const auto device = context({.threads = 2}).impl().backend_for({});
    OperatorRig rig{*device, f64, rows, 2, true};
    std::vector<double> classes(rows);
    for (Index i = 0; i < rows; ++i) classes[i] = static_cast<double>(i % 3);
    SmoothedTerm term(Vectors(*device),
                      {.is_squared = false,
                       .factor = 2,
                       .targets = rig.put_array(classes),
                       .first_class = 1,
                       .weights = rig.put_array(std::vector(rows, 0.5)),
                       .positive_weights = rig.put_array(std::vector(rows, 3.0))},
                      0.5, rows, 2);
    const Matrix z = rig.random(f64);
    term.move(rig.put(z), {1, 1});
    term.update_multipliers(Problems(0b10));
    term.sharpen(Problems(0b10), 1.5);

    const auto sign = [](Index i, Index k) { return i % 3 == k + 1 ? 1 : -1; };
    const auto weight = [&](Index i, Index k) { return sign(i, k) > 0 ? 6 : 1; };
    const auto violation = [&](Index i, Index k) { return 1 - sign(i, k) * z(i, k); };
    // The dual variable over its bound, before clipping.
    const auto alpha = [&](Index i, Index k) {
        return k == 0 ? 0.5 * violation(i, k) : std::clamp(0.5 * violation(i, k), 0.0, 1.0) + 0.75 * violation(i, k);
    };
    const auto first = [&](Index i, Index k) { return -weight(i, k) * sign(i, k) * std::clamp(alpha(i, k), 0.0, 1.0); };
    const auto second = [&](Index i, Index k) {
        return alpha(i, k) > 0 && alpha(i, k) < 1 ? weight(i, k) * term.sigma(k) : 0;
    };

    const Problems both(0b11);
    const std::vector<TermSums> sums = term.measure(both);
    rig.expect(term.derivatives(), first, 16);
    rig.expect(term.curvatures(), second);
    term.move(rig.put(z), {-0.5, -1});
    const std::vector<Derivatives> along = term.differentiate_along(rig.put(z), {0.5, 1}, both);
    for (Index k = 0; k < 2; ++k) {
        EXPECT_NEAR(sums[k].value,
                    sum_over(rows, [&](Index i) { return weight(i, k) * std::max(violation(i, k), 0.0); }), 1e-9);
        EXPECT_NEAR(sums[k].support, sum_over(rows, [&](Index i) { return sign(i, k) * first(i, k); }), 1e-9);
        const double pairing = sum_over(rows, [&](Index i) { return z(i, k) * first(i, k); });
        EXPECT_NEAR(sums[k].slack, sums[k].value + sums[k].support - pairing, 1e-9);
        EXPECT_EQ(sums[k].curved, sum_over(rows, [&](Index i) { return second(i, k) > 0 ? 1 : 0; }));
        const auto shift = [&](Index i) {
            const double change = std::clamp(alpha(i, k), 0.0, 1.0) - (alpha(i, k) - term.sigma(k) * violation(i, k));
            return weight(i, k) * change * change / 2 / term.sigma(k);
        };
        EXPECT_NEAR(sums[k].shift, sum_over(rows, shift), 1e-9);
        EXPECT_NEAR(along[k].first, pairing, 1e-9);
        EXPECT_NEAR(along[k].second, sum_over(rows, [&](Index i) { return z(i, k) * z(i, k) * second(i, k); }), 1e-9);
    }
}

TEST_P(LinearOps, SanitizeTheSnapToZero) {
    const auto device = context({.threads = 2}).impl().backend_for({});
    OperatorRig rig{*device, f64, 100, 2, true};
    const Matrix scales = rig.random(f64, 100, 2, 0.1, 1);
    const SmoothedTerm term(Vectors(*device), {.is_squared = false, .sigma_scales = rig.put(scales)}, 2, 100, 2);
    const Matrix w = rig.random(f64);
    term.move(rig.put(w), {1, 1});
    term.snap_to_kink(Problems(0b10));
    rig.expect(term.points(),
               [&](Index j, Index k) { return k == 1 && 2 * scales(j, k) * std::abs(w(j, k)) < 1 ? 0 : w(j, k); });
}

INSTANTIATE_TEST_SUITE_P(All, LinearOps, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
