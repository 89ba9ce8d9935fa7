// One pass over the points each, bound by memory. A run of `width` lanes shares a row, so that loads coalesce at
// any dimension. Blocks write partial results, which are added in a fixed order.

#include <bit>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/pairs/kernel_ops.hpp"

namespace mercer::cuda {
namespace {

constexpr int most_partials = 1024;

int lanes_per_row(MatrixView points, Index columns_per_lane) {
    const Index lanes = std::min<Index>(divide_up(points.cols(), columns_per_lane), warp_size);
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes)));
}

// blockIdx.x picks `width` columns, and blockIdx.y a share of the rows.
__global__ void add_columns(MatrixView points, int width, double* partials) {
    __shared__ double sums[default_threads];
    const int rows_at_once = default_threads / width;
    const Index col = Index{blockIdx.x} * width + threadIdx.x % width;
    double sum = 0;
    if (col < points.cols()) {
        for (Index row = blockIdx.y * rows_at_once + threadIdx.x / width; row < points.rows();
             row += gridDim.y * rows_at_once) {
            sum += points(row, col);
        }
    }
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= width || col >= points.cols()) return;
    for (int other = threadIdx.x + width; other < default_threads; other += width) sum += sums[other];
    partials[blockIdx.y * points.cols() + col] = sum;
}

__global__ void measure_rows(MatrixView points, const double* centre, int width, Spread* partials) {
    Spread partial;
    const int lane = threadIdx.x % width;
    // Every lane of a warp takes the same number of turns, for the shuffles' sake.
    for (Index row = grid_index() / width; row < round_up(points.rows(), warp_size); row += grid_stride() / width) {
        double squares = 0;
        int bad = 0;
        int negative = 0;
        for (Index col = lane; col < points.cols() && row < points.rows(); col += width) {
            const double value = points(row, col);
            const double offset = centre == nullptr ? value : value - centre[col];
            squares += offset * offset;
            negative |= value < 0 ? 1 : 0;
            bad |= isfinite(value) ? 0 : 1;
        }
        const Spread of_row =
            Spread::of_row(row, lane_sum(squares, width), lane_sum(bad, width) == 0, lane_sum(negative, width) > 0);
        if (lane == 0) partial.include(of_row);
    }

    __shared__ alignas(Spread) char storage[default_threads * sizeof(Spread)];
    auto* all = reinterpret_cast<Spread*>(storage);
    all[threadIdx.x] = partial;
    for (int half = default_threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) all[threadIdx.x].include(all[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) partials[blockIdx.x] = all[0];
}

}  // namespace

std::vector<double> CudaKernelOps::column_means(MatrixView points) const {
    const OnGpu current(gpu_);
    std::vector<double> means(points.cols());
    if (points.empty()) return means;
    const int width = lanes_per_row(points, 1);
    const Index column_blocks = divide_up(points.cols(), width);
    const Index shares =
        std::min(divide_up(points.rows() * width, 4 * default_threads), divide_up(most_partials, column_blocks));

    std::vector<double> partials(shares * points.cols());
    const auto on_gpu = allocate_array<double>(gpu_, std::ssize(partials));
    add_columns<<<dim3(column_blocks, shares), default_threads, 0, stream()>>>(points, width, on_gpu.get());
    check_launch("finding the mean");
    download(on_gpu.get(), partials.data(), std::ssize(partials) * sizeof(double));
    for (Index share = 0; share < shares; ++share) {
        for (Index col = 0; col < points.cols(); ++col) means[col] += partials[share * points.cols() + col];
    }
    for (double& mean : means) mean /= static_cast<double>(points.rows());
    return means;
}

Spread CudaKernelOps::spread(MatrixView points, const double* centre) const {
    const OnGpu current(gpu_);
    if (points.empty()) return {};
    const int width = lanes_per_row(points, 4);
    std::vector<Spread> partials(std::min<Index>(divide_up(points.rows() * width, default_threads), most_partials));
    const auto on_gpu = allocate_array<Spread>(gpu_, std::ssize(partials));
    measure_rows<<<partials.size(), default_threads, 0, stream()>>>(points, centre, width, on_gpu.get());
    check_launch("measuring the points");
    download(on_gpu.get(), partials.data(), std::ssize(partials) * sizeof(Spread));
    Spread all;
    for (const Spread& partial : partials) all.include(partial);
    return all;
}

}  // namespace mercer::cuda
