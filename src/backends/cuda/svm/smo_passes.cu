// The plain passes over a problem's variables. A block owns a problem, and thread t the variables t, t + 1024, ...
// Bound by the latency of memory.

#include <math_constants.h>

#include "backends/cuda/svm/smo_problem.cuh"

namespace mercer::cuda {
namespace {

constexpr int threads = largest_working_set;

/// The block's maximum, in every thread.
template <int Threads>
__device__ double block_max(double value) {
    __shared__ double of_warp[Threads / warp_size];
    const auto warp_max = [](double largest) {
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            largest = fmax(largest, __shfl_xor_sync(all_lanes, largest, distance));
        }
        return largest;
    };
    value = warp_max(value);
    __syncthreads();
    if (threadIdx.x % warp_size == 0) of_warp[threadIdx.x / warp_size] = value;
    __syncthreads();
    return warp_max(of_warp[threadIdx.x % (Threads / warp_size)]);
}

/// A NaN among the highest stays.
template <int Threads>
__device__ smo::Extremes block_extremes(smo::Extremes partial) {
    const smo::Extremes all = {block_max<Threads>(partial.highest), -block_max<Threads>(-partial.lowest)};
    return {__syncthreads_or(isnan(partial.highest)) != 0 ? CUDART_NAN : all.highest, all.lowest};
}

/// Over every `stride`-th variable of a group. The highest is NaN if a gradient is not finite.
__device__ smo::Extremes thread_extremes(const DualView& problem, int group, int first, int stride) {
    const Range range = problem.variables_in(group);
    smo::Extremes found;
    bool finite = true;
#pragma unroll 8
    for (int v = static_cast<int>(range.first) + first; v < range.end(); v += stride) {
        const double gradient = problem.gradient[v];
        const double coefficient = problem.coefficients[v];
        const double bound = problem.bounds[v];
        finite = finite && isfinite(gradient);
        if (smo::can_rise(coefficient, bound)) found.highest = fmax(found.highest, gradient);
        if (smo::can_fall(coefficient, bound)) found.lowest = fmin(found.lowest, gradient);
    }
    return {finite ? found.highest : CUDART_NAN, found.lowest};
}

/// Between rounds, a problem's block of kernel values is free to hold what each block of scouts found.
__device__ smo::Extremes* scouted_extremes(const DualView& problem, int group) {
    static_assert(2 * scout_blocks * sizeof(smo::Extremes) <=
                  DualBatch::capacity_unit * DualBatch::capacity_unit * sizeof(float));
    const Index offset = problem.list * problem.batch.capacity * size_of(problem.batch.dtype);
    return reinterpret_cast<smo::Extremes*>(static_cast<char*>(problem.batch.blocks) + offset) + group * scout_blocks;
}

__global__ void __launch_bounds__(scout_threads) scout_extremes(const __grid_constant__ DualBatch batch) {
    const DualView problem(batch, blockIdx.y);
    if (!is_scouted(problem.layout.variables(), batch.groups)) return;
    for (int group = 0; group < batch.groups; ++group) {
        const smo::Extremes found =
            block_extremes<scout_threads>(thread_extremes(problem, group, static_cast<int>(grid_index()), scouts));
        if (threadIdx.x == 0) scouted_extremes(problem, group)[blockIdx.x] = found;
    }
}

__global__ void __launch_bounds__(threads) measure_violations(const __grid_constant__ DualBatch batch) {
    const DualView problem(batch, blockIdx.x);
    const bool scouted = is_scouted(problem.layout.variables(), batch.groups);
    for (int group = 0; group < batch.groups; ++group) {
        const smo::Extremes all =
            block_extremes<threads>(scouted ? scouted_extremes(problem, group)[threadIdx.x % scout_blocks]
                                            : thread_extremes(problem, group, threadIdx.x, threads));
        if (threadIdx.x != 0) continue;
        problem.status.extremes[group] = all;
        if (isnan(all.highest)) problem.status.extremes[0].highest = all.highest;
    }
}

__global__ void __launch_bounds__(threads)
    list_as_moves(const __grid_constant__ DualBatch batch, int piece, int pieces) {
    const DualView problem(batch, blockIdx.x);
    const Index v = piece + Index{threadIdx.x} * pieces;
    const double coefficient = v < problem.layout.variables() ? problem.coefficients[v] : 0;
    const Rank rank = rank_in_block<threads>(coefficient != 0 ? 1 : 0);
    if (coefficient != 0) problem.list_move(rank.before, static_cast<int>(v), coefficient);
    if (threadIdx.x == 0) problem.status.moved = rank.total;
}

__global__ void __launch_bounds__(threads) add_up_variables(const __grid_constant__ DualBatch batch, DualSums* sums) {
    __shared__ double of_warp[DualSums::size][threads / warp_size];
    const DualView problem(batch, blockIdx.x);
    DualSums partial;
    for (int v = threadIdx.x; v < problem.layout.variables(); v += threads) {
        partial.include(problem.coefficients[v], problem.bounds[v], problem.linear[v], problem.gradient[v],
                        problem.group(v));
    }
    auto values = std::bit_cast<std::array<double, DualSums::size>>(partial);
    for (int i = 0; i < DualSums::size; ++i) {
        const double sum = lane_sum(values[i]);
        if (threadIdx.x % warp_size == 0) of_warp[i][threadIdx.x / warp_size] = sum;
    }
    __syncthreads();
    for (int i = 0; i < DualSums::size; ++i) values[i] = lane_sum(of_warp[i][threadIdx.x % warp_size]);
    if (threadIdx.x == 0) sums[problem.index] = std::bit_cast<DualSums>(values);
}

}  // namespace

void CudaSmoOps::measure(const DualBatch& batch) const {
    const OnGpu current(gpu_);
    if (is_scouted(batch.most_variables, batch.groups)) {
        scout_extremes<<<dim3(scout_blocks, batch.listed_count), scout_threads, 0, stream()>>>(batch);
    }
    measure_violations<<<batch.listed_count, threads, 0, stream()>>>(batch);
    check_launch("measuring the violation");
}

void CudaSmoOps::list_coefficients(const DualBatch& batch, int piece, int pieces) const {
    const OnGpu current(gpu_);
    list_as_moves<<<batch.listed_count, threads, 0, stream()>>>(batch, piece, pieces);
    check_launch("listing coefficients");
}

void CudaSmoOps::add_up(const DualBatch& batch, DualSums* sums) const {
    const OnGpu current(gpu_);
    add_up_variables<<<batch.listed_count, threads, 0, stream()>>>(batch, sums);
    check_launch("adding up solutions");
}

}  // namespace mercer::cuda
