#include "models/density/left_out_sums.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/kernel_impl.hpp"
#include "ops/device/tasks.hpp"

// The rows go in blocks. A block's sums over all the other points are a fast log-sum in which the block's weights are
// 0. Its sums over itself are taken pair by pair.

namespace mercer {
namespace {

constexpr Index block_size = 256;

double log_of_sum(double a, double b) {
    const auto [low, high] = std::minmax(a, b);
    return low == -infinity ? high : high + std::log1p(std::exp(low - high));
}

std::vector<double> sums_within(const Backend& backend, const KernelTerm& term, const Matrix& block,
                                std::span<const double> weights) {
    const PointSet set(backend, term, block, {"X"});
    const DeviceArray<double> logs(backend, block.rows());
    backend.run(tasks::LeaveOneOut{set.profile(), set.mapped_points().coordinates, DeviceArray(backend, weights).data(),
                                   logs.data()});
    return logs.download(backend);
}

}  // namespace

std::vector<double> left_out_log_sums(const Backend& backend, const Kernel& kernel, MatrixView points,
                                      std::span<const double> weights, std::span<const Index> rows,
                                      const ProgressCallback& progress) {
    const PairOperator all(kernel, points, {"X"}, DType::float64);
    std::vector<double> logs(rows.size());
    std::vector<double> other_weights(weights.begin(), weights.end());
    for (Index first = 0; first < std::ssize(rows); first += block_size) {
        const std::span block_rows = rows.subspan(first, piece_at(first, block_size, std::ssize(rows)).count);
        Matrix block = backend.scratch_matrix(DType::float64, std::ssize(block_rows), points.cols());
        backend.gather(points, block_rows, block.mutable_view());

        std::vector<double> block_weights;
        for (const Index row : block_rows) block_weights.push_back(std::exchange(other_weights[row], 0));
        all.reduce(backend, Reduction::log_sum, {block, {"X"}}, {other_weights.data(), points.rows(), 1},
                   {&logs[first], block.rows(), 1},
                   [&](double done) { progress((first + done * block.rows()) / std::ssize(rows)); });
        for (const Index row : block_rows) other_weights[row] = weights[row];

        const std::vector<double> within = sums_within(backend, kernel.impl().terms.front(), block, block_weights);
        for (Index i = 0; i < block.rows(); ++i) logs[first + i] = log_of_sum(logs[first + i], within[i]);
    }
    return logs;
}

}  // namespace mercer
