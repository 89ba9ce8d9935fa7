#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"
#include "ops/device/tasks.hpp"

namespace mercer::cuda {
namespace {

// A thread owns an element, and neighbouring threads own neighbouring columns. Bound by memory or by the launch.
template <class Task>
__device__ __forceinline__ void take_elements(const Task& task) {
    const tasks::Shape shape = task.shape();
    for (Index e = grid_index(); e < shape.rows * shape.cols; e += grid_stride()) {
        const Index row = e / shape.cols;
        task(row, e - row * shape.cols);
    }
}

template <class Task>
__global__ void run_elements(const __grid_constant__ Task task) {
    take_elements(task);
}

// The same in few enough registers for two blocks on a multiprocessor, whose warps hide one another's loads.
template <class Task>
__global__ void __launch_bounds__(default_threads, 2) run_long_elements(const __grid_constant__ Task task) {
    take_elements(task);
}

/// Over the lanes of a warp, each of which takes every 32nd term.
template <tasks::Sum Task>
__device__ __forceinline__ double sum_terms(const Task& task, Index row, Index col, int lane) {
    return lane_sum(task.sum(row, col, lane, warp_size));
}

template <tasks::LogSum Task>
__device__ __forceinline__ double sum_terms(const Task& task, Index row, Index col, int lane) {
    double sum = task.log_sum(row, col, lane, warp_size);
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        sum = log_add(sum, __shfl_xor_sync(all_lanes, sum, distance));
    }
    return sum;
}

// A warp owns an element. A plain sum is bound by memory, and a log-sum by float64 arithmetic.
template <class Task>
__global__ void run_sums(const __grid_constant__ Task task) {
    const tasks::Shape shape = task.shape();
    const int lane = threadIdx.x % warp_size;
    for (Index e = grid_index() / warp_size; e < shape.rows * shape.cols; e += grid_stride() / warp_size) {
        const Index row = e / shape.cols;
        const Index col = e - row * shape.cols;
        const double sum = sum_terms(task, row, col, lane);
        if (lane == 0) task.store(row, col, sum);
    }
}

/// The threads of a block, as `tasks::Solo` describes them.
struct BlockTeam {
    static constexpr Index lanes = 1;

    Index member;
    Index size;

    __device__ static void meet() { __syncthreads(); }
    __device__ static std::uint32_t ballot(bool vote) { return __ballot_sync(all_lanes, vote); }
    __device__ double sum(double value) const {
        __shared__ double of_warp[default_threads / warp_size];
        value = lane_sum(value);
        meet();
        if (member % warp_size == 0) of_warp[member / warp_size] = value;
        meet();
        double total = 0;
        for (int warp = 0; warp < size / warp_size; ++warp) total += of_warp[warp];
        return total;
    }
};

// A block owns a row. Bound by latency.
template <class Task>
__global__ void __launch_bounds__(default_threads) run_teams(const __grid_constant__ Task task) {
    for (Index row = blockIdx.x; row < task.shape().rows; row += gridDim.x)
        task.cooperate(row, BlockTeam{threadIdx.x, blockDim.x});
}

template <class Task>
void launch(const Task& task) {
    [[maybe_unused]] const Index count = task.shape().rows * task.shape().cols;
    if constexpr (tasks::Teamwork<Task>) {
        const auto threads = static_cast<int>(std::min<Index>(round_up(task.shape().cols, warp_size), default_threads));
        run_teams<<<blocks_for(task.shape().rows * default_threads), threads, 0, stream()>>>(task);
    } else if constexpr (tasks::Sum<Task> || tasks::LogSum<Task>) {
        run_sums<<<blocks_for(count * warp_size), default_threads, 0, stream()>>>(task);
    } else if constexpr (tasks::Long<Task>) {
        run_long_elements<<<blocks_for(count), default_threads, 0, stream()>>>(task);
    } else {
        run_elements<<<blocks_for(count), default_threads, 0, stream()>>>(task);
    }
}

}  // namespace

void run_task(const tasks::Any& any) {
    std::visit([](const auto& task) { launch(task); }, any.task);
    check_launch("working on an array");
}

}  // namespace mercer::cuda
