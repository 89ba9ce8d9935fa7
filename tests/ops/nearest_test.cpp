// The tasks of ops/neighbours and the screen, through whole searches, on every back end and instruction set.

#include "mercer/nearest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/context_impl.hpp"
#include "ops/device/tasks.hpp"
#include "ops/pairs/kernel_ops.hpp"
#include "support/backends.hpp"
#include "support/operator_rig.hpp"

namespace mercer::test {
namespace {

Matrix normal_points(DType dtype, Index rows, Index dims, double offset) {
    std::mt19937 engine(rows);
    std::normal_distribution<double> normal(offset);
    return generate(dtype, rows, dims, [&](Index, Index) { return normal(engine); });
}

double plain_distance(MatrixView a, Index i, MatrixView b, Index j, Distance metric) {
    double squares = 0;
    double product = 0;
    double a_squares = 0;
    double b_squares = 0;
    for (Index k = 0; k < a.cols(); ++k) {
        squares += std::pow(a(i, k) - b(j, k), 2);
        product += a(i, k) * b(j, k);
        a_squares += a(i, k) * a(i, k);
        b_squares += b(j, k) * b(j, k);
    }
    return metric == Distance::euclidean ? std::sqrt(squares) : 1 - product / std::sqrt(a_squares * b_squares);
}

void expect_brute_force(const Neighbours& found, const Batch& batch, Distance metric) {
    const Index count = batch.sources.rows() / batch.problems;
    for (Index j = 0; j < batch.targets.rows(); ++j) {
        const Index first = j / (batch.targets.rows() / batch.problems) * count;
        std::vector<std::pair<double, Index>> all(count);
        for (Index i = 0; i < count; ++i)
            all[i] = {plain_distance(batch.targets, j, batch.sources, first + i, metric), i};
        std::ranges::sort(all);
        for (Index rank = 0; rank < found.distances.cols(); ++rank) {
            ASSERT_EQ(found.index(j, rank), all[rank].second) << "target " << j << ", rank " << rank;
            ASSERT_NEAR(found.distances(j, rank), all[rank].first, 1e-5);
        }
    }
}

class Nearest : public BackendTest {};

TEST_P(Nearest, SanitizeAndEqualBruteForce) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        for (const auto& [dims, metric] : {std::pair(2, Distance::euclidean),
                                           {3, Distance::cosine},
                                           {17, Distance::cosine},
                                           {30, Distance::euclidean},
                                           {130, Distance::euclidean}}) {
            SCOPED_TRACE(fmt::format("float{}, {} features", 8 * size_of(dtype), dims));
            const double offset = metric == Distance::euclidean ? 100 : 0;
            const Matrix targets = normal_points(dtype, 210, dims, offset);
            const Matrix sources = normal_points(dtype, 1001, dims, offset);
            for (const Index problems : {1, 7}) {
                const Batch batch{problems, targets, sources};
                expect_brute_force(nearest(context({.threads = 2}), batch, 4, {metric}), batch, metric);
            }
        }
    }
}

/// A screen that passed every pair would leave the answers right, so its bits are checked too.
TEST_P(Nearest, TheScreenErrsByLessThanItsBound) {
    const auto device = context({.threads = 2}).impl().backend_for({});
    const KernelOps& ops = device->kernels();
    for (const Index dims : {7, 64, 200}) {
        OperatorRig rig{*device, DType::float32, 400, dims, false};
        // Equal terms beside a large one round and truncate all the same way.
        const Matrix scales = rig.random(DType::float64, rig.rows, 1, 0.5, 100);
        const Matrix points = generate(rig.dtype, rig.rows, dims, [&](Index i, Index k) {
            return scales(i, 0) * (k == 0 ? 1 : 3e-4 * static_cast<double>(1 + i % 7));
        });
        const KernelPlan plan{.profile = {.metric = Metric::product, .shape = ProfileShape::linear},
                              .method = ops.can_split(rig.dtype) ? Method::split_products : Method::products,
                              .dtype = rig.dtype,
                              .dims = dims};
        const PackedPoints packed = ops.pack(plan, rig.put(points), {rig.rows});
        const Index padded = round_up(rig.rows, TileLists::size);
        const Index words = PairMask::words_for(rig.rows);
        const PairMask mask{rig.put_array(std::vector<std::uint32_t>(padded * words, 0x5a5a5a5a)), words};
        const auto product = [&](Index i, Index j) {
            double sum = 0;
            for (Index k = 0; k < dims; ++k) sum += points(i, k) * points(j, k);
            return sum;
        };
        // A point's product with itself just passes the lower bounds, and just fails the higher ones.
        const double error = ScreenError::of(dims).relative;
        for (const double margin : {-error, error}) {
            std::vector<float> bounds(padded);
            for (Index i = 0; i < rig.rows; ++i) bounds[i] = static_cast<float>((1 + margin) * product(i, i) / 2);
            const BoundedPoints side{packed, rig.put_array(bounds)};
            ops.screen(plan, side, side, mask);
            const std::vector<std::uint32_t> bits = rig.get(mask.words, padded * words);
            for (Index j = 0; j < rig.rows; ++j) {
                for (Index i = 0; i < rig.rows; ++i) {
                    const double sum = static_cast<double>(bounds[i]) + bounds[j];
                    const double lead = product(i, j) / sum - 1;
                    if (std::abs(lead) < 0.9 * error) continue;
                    ASSERT_EQ(bits[j * words + i / 32] >> i % 32 & 1, lead > 0) << i << ", " << j << " of " << dims;
                }
            }
        }
    }
}

INSTANTIATE_TEST_SUITE_P(All, Nearest, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
