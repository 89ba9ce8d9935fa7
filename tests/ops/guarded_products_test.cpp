// A plan is made for many points, since only large jobs are guarded, and then run on the first few hundred.

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/context_impl.hpp"
#include "mercer/kernel_sum.hpp"
#include "ops/pairs/point_set.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

constexpr Index hard_rows = 22;
constexpr Index used_rows = 420;

/// Rows of N(0, I / d). The first lie far out, or repeat each other, or are 1e-6 apart, or form a cluster 1e4 away.
Matrix awkward_points(DType dtype, Index rows, Index dims) {
    Matrix points = normal(dtype, rows, dims, 1, 1 / std::sqrt(dims));
    for (Index k = 0; k < dims; ++k) {
        for (const auto& [row, factor] : {std::pair(0, 1e7), {2, 1000}, {4, 6}, {6, 3}}) {
            const double value = factor * points(row, k);
            set(points, row, k, value);
            set(points, row + 1, k, value + 0.3 * points(row + 1, k));
        }
        for (Index i = 8; i < 16; ++i) set(points, i, k, 0.2 * points(i, k) + 1e4 / std::sqrt(dims));
        set(points, 17, k, points(16, k));
        set(points, 19, k, points(18, k) + 1e-6 * points(19, k));
        set(points, 21, k, points(20, k) + 1e-3 * points(21, k));
    }
    return points;
}

std::vector<ReferenceKernel> kernels(DType dtype, Index dims) {
    // Scaled features are rounded to float64, which has too few digits for its own promise this far out.
    std::vector<double> scales(dims, 0.8);
    if (dtype == DType::float32) scales.front() = 2;
    return {gaussian(0.7),
            gaussian(scales),
            matern(1, 0.5),
            matern(0.5, 1.5),
            matern(scales, 2.5),
            matern(1, 0.3),
            rational_quadratic(1, 0.5),
            radial([](double r) { return std::exp(-std::pow(r, 1.5)); }, 1),
            epanechnikov(0.7),
            tophat(0.7)};
}

class GuardedProducts : public BackendTest {
protected:
    void for_each_plan(const std::vector<Index>& dimensions, bool every_kernel,
                       const std::function<void(const ReferenceKernel&, const KernelPlan&, const PackedPoints&,
                                                const Matrix&)>& check) {
        backend_ = context().impl().backend_for({});
        for (const DType dtype : {DType::float32, DType::float64}) {
            for (const Index dims : dimensions) {
                const double pairs = 2e-3 * backend_->operations_per_slice(dtype) / operations_per_pair(dims);
                const Matrix points =
                    awkward_points(dtype, std::max<Index>(10'000, std::lround(std::sqrt(pairs))), dims);
                // Backwards, through a list.
                std::vector<Index> rows(used_rows);
                std::iota(rows.rbegin(), rows.rend(), 0);
                const Matrix used =
                    generate(dtype, used_rows, dims, [&](Index i, Index k) { return points(rows[i], k); });
                const Matrix resident = backend_->resident(points, dtype);
                for (const ReferenceKernel& kernel :
                     every_kernel ? kernels(dtype, dims) : std::vector{matern(1, 0.5)}) {
                    SCOPED_TRACE(
                        fmt::format("{:.60}, d = {}, float{}", readable_text(kernel.kernel), dims, 8 * size_of(dtype)));
                    const PointSet set(*backend_, kernel.kernel.impl().terms.front(), resident, {"X"});
                    const KernelPlan plan = set.plan(*backend_, set.mapped_points());
                    ASSERT_TRUE(plan.is_guarded());
                    ASSERT_EQ(plan.dtype, dtype);
                    const DeviceArray<Index> list(*backend_, rows);
                    check(kernel, plan, ops().pack(plan, set.mapped_points().coordinates, {used_rows, list.data()}),
                          used);
                }
            }
        }
    }

    const KernelOps& ops() const { return backend_->kernels(); }
    Matrix on_device(const Matrix& matrix) const { return backend_->resident(matrix, matrix.dtype()); }

    Matrix result_of(DType dtype, Index cols, double start, const std::function<void(MutableMatrixView)>& work) const {
        Matrix out = backend_->scratch_matrix(dtype, used_rows, cols);
        backend_->fill(out.mutable_view(), start);
        work(out.mutable_view());
        Matrix result(dtype, used_rows, cols);
        backend_->copy(out, result.mutable_view());
        return result;
    }

    /// Each hard row keeps the promise by itself.
    static void expect_right(const ReferenceKernel& kernel, MatrixView points, MatrixView weights, MatrixView sums) {
        for (Index j = used_rows - hard_rows - 2; j < used_rows; ++j) {
            EXPECT_LE(sum_error(kernel, points.row_range(j, 1), points, weights, sums.row_range(j, 1)).promised,
                      promise(points.dtype()))
                << "row " << used_rows - 1 - j;
        }
    }

    void check_every_output(const ReferenceKernel& kernel, const KernelPlan& plan, const PackedPoints& packed,
                            const Matrix& points) const {
        for (const Index columns : {1, 5, 40}) {
            const Matrix weights = normal(plan.dtype, used_rows, columns, 2, 0.1, 1);
            expect_right(kernel, points, weights, result_of(plan.dtype, columns, 0, [&](MutableMatrixView out) {
                             ops().add_sums(plan, packed, packed, on_device(weights), out, {});
                         }));
        }

        const Matrix weights = normal(plan.dtype, used_rows, 1, 2, 0.1, 1);
        const Matrix resident = on_device(weights);
        expect_right(kernel, points, weights, result_of(DType::float64, 1, 0, [&](MutableMatrixView out) {
                         ops().add_mutual_sums(plan, {packed, resident, out}, {packed, resident, out});
                     }));

        const Matrix logs = result_of(DType::float64, 1, -infinity, [&](MutableMatrixView out) {
            const auto logarithm = [&](Index i, Index) { return std::log(weights(i, 0)); };
            ops().add_log_sums(plan, packed, packed, on_device(generate(DType::float64, used_rows, 1, logarithm)), out);
        });
        expect_right(kernel, points, weights,
                     generate(DType::float64, used_rows, 1, [&](Index j, Index) { return std::exp(logs(j, 0)); }));

        const Matrix block =
            result_of(plan.dtype, used_rows, 0, [&](MutableMatrixView out) { ops().block(plan, packed, packed, out); });
        constexpr Index first = used_rows - hard_rows;
        EXPECT_LE(matrix_error(kernel, points.view().row_range(first, hard_rows), points,
                               block.view().row_range(first, hard_rows)),
                  promise(plan.dtype));
        EXPECT_TRUE(same_bits(
            block, generate(plan.dtype, used_rows, used_rows, [&](Index i, Index j) { return block(j, i); })));
    }

private:
    std::shared_ptr<const Backend> backend_;
};

TEST_P(GuardedProducts, HardRowsKeepThePromiseInEveryOutput) {
    for_each_plan({24, 130}, true, [&](const auto&... arguments) { check_every_output(arguments...); });
}

TEST_P(GuardedProducts, SanitizeEveryOutput) {
    for_each_plan({24, 70}, false, [&](const auto&... arguments) { check_every_output(arguments...); });
}

TEST_P(GuardedProducts, ALargeSumOfAwkwardPointsKeepsThePromise) {
    const Index rows = device() == "cuda" ? 40'000 : 3000;
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Matrix points = awkward_points(dtype, rows, 12);
        for (const Index columns : {1, 20}) {
            const Matrix weights = normal(dtype, rows, columns, 2, 0.1, 1);
            const ReferenceKernel kernel = 3 * gaussian(0.7);
            const Matrix sums = kernel_sum(context(), points, Matrix::copy_of(points), weights, {kernel.kernel});
            for (Index j = 0; j < rows; j += j < hard_rows ? 1 : rows / 7) {
                EXPECT_LE(sum_error(kernel, points.view().row_range(j, 1), points, weights, sums.view().row_range(j, 1))
                              .promised,
                          promise(dtype))
                    << "row " << j;
            }
            EXPECT_TRUE(
                same_bits(sums, kernel_sum(context(), points, Matrix::copy_of(points), weights, {kernel.kernel})));
        }
    }
}

TEST_P(GuardedProducts, AreNotUsedWhereMostPairsWouldBeRedone) {
    const auto backend = context().impl().backend_for({});
    const Matrix noise = normal(DType::float32, 20'000, 24, 1, 0.1);
    const Matrix clusters =
        generate(DType::float32, 20'000, 24, [&](Index i, Index k) { return noise(i, k) + (i < 9000 ? 0 : 1e4); });
    const PointSet set(*backend, Kernel::gaussian().impl().terms.front(), backend->resident(clusters, DType::float32),
                       {"X"});
    EXPECT_EQ(set.plan(*backend, set.mapped_points()).method, Method::differences);
}

TEST_P(GuardedProducts, AScaleForEachFeatureStaysInFloat32) {
    const auto backend = context().impl().backend_for({});
    const Matrix points = normal(DType::float32, 500, 2, 1, 1000);
    const PointSet set(*backend, Kernel::matern({0.3, 0.7}).impl().terms.front(),
                       backend->resident(points, DType::float32), {"X"});
    EXPECT_EQ(set.plan(*backend, set.mapped_points()).dtype, DType::float32);
    EXPECT_EQ(set.gradient_plan().dtype, DType::float32);
}

INSTANTIATE_TEST_SUITE_P(, GuardedProducts, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
