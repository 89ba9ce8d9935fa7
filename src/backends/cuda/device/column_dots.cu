// Neighbouring threads take neighbouring columns, and then neighbouring rows. All is bound by memory or by the launch.

#include <bit>

#include "backends/cuda/device/dense_ops.hpp"
#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

/// A block owns `width` columns and every gridDim.y-th run of rows, and writes row blockIdx.y of `out`.
/// Without `b`, it adds up `a` alone.
__global__ void sum_products(MatrixView a, MatrixView b, int width, MutableMatrixView out) {
    __shared__ double sums[default_threads];
    const int height = default_threads / width;
    const Index col = Index{blockIdx.x} * width + threadIdx.x % width;
    double sum = 0;
    if (col < a.cols()) {
#pragma unroll 4
        for (Index i = Index{blockIdx.y} * height + threadIdx.x / width; i < a.rows(); i += Index{gridDim.y} * height) {
            sum += a.at<double>(i, col) * (b.empty() ? 1 : b.at<double>(i, col));
        }
    }
    sums[threadIdx.x] = sum;
    for (int half = default_threads / 2; half >= width; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x < width && col < a.cols()) out.at<double>(blockIdx.y, col) = sums[threadIdx.x];
}

}  // namespace

void CudaDenseOps::column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const {
    if (out.empty()) return;
    const OnGpu current(gpu_);
    constexpr Index blocks_to_fill_a_gpu = 1024;
    constexpr Index rows_per_thread = 16;
    const int width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::min<Index>(a.cols(), warp_size))));
    const Index across = divide_up(a.cols(), width);
    const Index down = std::clamp<Index>(divide_up(a.rows(), rows_per_thread * default_threads / width), 1,
                                         divide_up(blocks_to_fill_a_gpu, across));
    const auto storage = down > 1 ? allocate_array<double>(gpu_, down * a.cols()) : nullptr;
    const MutableMatrixView partials = down > 1 ? MutableMatrixView(storage.get(), down, a.cols()) : out;
    const dim3 grid(static_cast<unsigned>(across), static_cast<unsigned>(down));
    sum_products<<<grid, default_threads, 0, stream()>>>(a, b, width, partials);
    if (down > 1) sum_products<<<grid.x, default_threads, 0, stream()>>>(partials, MatrixView(), width, out);
    check_launch("taking inner products");
}

}  // namespace mercer::cuda
