// Logarithms take a thread per sum, and are bound by memory. The sum over pairs gives each row a warp, whose lanes
// take every 32nd point through the cache; it is bound by float64 arithmetic.

#include "ops/density/density_ops.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"
#include "math/density_rules.hpp"

namespace mercer::cuda {
namespace {

__global__ void write_logarithms(MatrixView sums, double least, double offset, double* logs, Index* too_small,
                                 unsigned long long* count) {
    for (Index j = grid_index(); j < sums.rows(); j += grid_stride()) {
        const double sum = sums(j, 0);
        if (sum < least) too_small[atomicAdd(count, 1)] = j;
        logs[j] = sum < least ? offset : offset + log(sum);
    }
}

template <int Order>
__global__ void sum_hermite_rows(const double* values, Index count, Range rows, double inverse_scale, double* sums) {
    const int lane = threadIdx.x % warp_size;
    for (Index r = grid_index() / warp_size; r < rows.count; r += grid_stride() / warp_size) {
        const double centre = values[rows.first + r];
        double sum = 0;
#pragma unroll 4
        for (Index i = rows.first + r + 1 + lane; i < count; i += warp_size) {
            const double z = (values[i] - centre) * inverse_scale;
            sum += hermite_function<Order>(z * z);
        }
        sum = lane_sum(sum);
        if (lane == 0) sums[r] = sum;
    }
}

class CudaDensityOps final : public DensityOps {
public:
    explicit CudaDensityOps(const Gpu& gpu) : gpu_(gpu) {}

    std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const override {
        const OnGpu current(gpu_);
        const auto rows = allocate_array<Index>(gpu_, sums.rows());
        const auto counter = allocate_zeros<unsigned long long>(gpu_, 1);
        write_logarithms<<<blocks_for(sums.rows()), default_threads, 0, stream()>>>(sums, least, offset, logs,
                                                                                    rows.get(), counter.get());
        check_launch("taking logarithms");
        Index count = 0;
        download(counter.get(), &count, sizeof(count));
        std::vector<Index> too_small(count);
        download(rows.get(), too_small.data(), count * sizeof(Index));
        std::sort(too_small.begin(), too_small.end());
        return too_small;
    }

    double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const override {
        const OnGpu current(gpu_);
        const auto on_gpu = allocate_array<double>(gpu_, rows.count);
        const auto kernel = order == 4 ? sum_hermite_rows<4> : sum_hermite_rows<6>;
        kernel<<<blocks_for(rows.count * warp_size), default_threads, 0, stream()>>>(values, count, rows, 1 / scale,
                                                                                     on_gpu.get());
        check_launch("summing for a bandwidth");
        std::vector<double> sums(rows.count);
        download(on_gpu.get(), sums.data(), rows.count * sizeof(double));
        return std::accumulate(sums.begin(), sums.end(), 0.0);
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const DensityOps> make_density_ops(const Gpu& gpu) {
    return std::make_shared<const CudaDensityOps>(gpu);
}

}  // namespace mercer::cuda
