// Makes a `WideBlock` in three passes. Bound by memory.

#include "backends/cuda/svm/smo_problem.cuh"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {
namespace {

// A warp owns a row, and finds its mean. Gradient steps would share a coefficient among repeated rows, and make them
// all support vectors. So a member at 0 waits if an equal one is free, or is at 0 and before it.
template <class T>
__global__ void survey_rows(const __grid_constant__ DualBatch batch, double alike, WideBlock block, double* means) {
    const DualView problem(batch, 0);
    const auto i = static_cast<int>(grid_index() / warp_size);
    if (i >= block.size) return;
    const T* row = batch.block<T>(0) + Index{i} * batch.capacity;
    const T own = row[i];
    const int v = batch.set[i];
    const auto stands_in = [&](int j) {
        const int w = batch.set[j];
        const T other = batch.block<T>(0)[j * (Index{batch.capacity} + 1)];
        return abs(other - own) <= T(1e-6) * abs(own) && problem.bounds[v] * problem.bounds[w] > 0 &&
               problem.group(v) == problem.group(w) && abs(problem.gradient[v] - problem.gradient[w]) <= alike &&
               (problem.coefficients[w] == 0 ? j < i : problem.coefficients[w] != problem.bounds[w]);
    };
    const bool is_at_zero = problem.coefficients[v] == 0;
    double sum = 0;
    bool waits = false;
#pragma unroll 4
    for (int j = threadIdx.x % warp_size; j < block.size; j += warp_size) {
        sum += row[j];
        if (is_at_zero && !waits && abs(row[j] - own) <= T(1e-6) * abs(own)) waits = stands_in(j);
    }
    sum = lane_sum(sum);
    waits = __any_sync(all_lanes, waits);
    if (threadIdx.x % warp_size > 0) return;
    means[i] = sum / block.size;
    block.waits[i] = waits;
}

// One block. The mean of all the values goes after those of the rows.
template <class T>
__global__ void find_scale(const __grid_constant__ DualBatch batch, WideBlock block, double* means) {
    double mean[1] = {};
    for (int i = threadIdx.x; i < block.size; i += default_threads) mean[0] += means[i] / block.size;
    add_over_block<default_threads>(mean);
    double diagonal[1] = {};
    for (int i = threadIdx.x; i < block.size; i += default_threads)
        diagonal[0] += abs(batch.block<T>(0)[i * (Index{batch.capacity} + 1)] - 2 * means[i] + mean[0]) / block.size;
    add_over_block<default_threads>(diagonal);
    if (threadIdx.x > 0) return;
    means[block.size] = mean[0];
    *block.scale = max(diagonal[0], smo::curvature_floor * max(abs(mean[0]), diagonal[0] > 0 ? 0.0 : 1.0));
}

// A block owns a row.
template <class T>
__global__ void centre_rows(const __grid_constant__ DualBatch batch, WideBlock block, const double* means) {
    const T* row = batch.block<T>(0) + Index{blockIdx.x} * batch.capacity;
    const double offset = means[blockIdx.x] - means[block.size];
    const double factor = 1 / *block.scale;
#pragma unroll 4
    for (int j = threadIdx.x; j < block.stride; j += default_threads) {
        block.values[Index{blockIdx.x} * block.stride + j] =
            j < block.size ? static_cast<float>((row[j] - means[j] - offset) * factor) : 0;
    }
}

}  // namespace

void fill_wide_block(const Gpu& gpu, const DualBatch& batch, double alike, const WideBlock& block) {
    const auto means = allocate_array<double>(gpu, block.size + 1);
    with_type(batch.dtype, [&]<class T>(T) {
        survey_rows<T><<<blocks_for(Index{block.size} * warp_size), default_threads, 0, stream()>>>(batch, alike, block,
                                                                                                    means.get());
        find_scale<T><<<1, default_threads, 0, stream()>>>(batch, block, means.get());
        centre_rows<T><<<block.size, default_threads, 0, stream()>>>(batch, block, means.get());
    });
    check_launch("centring kernel values");
}

}  // namespace mercer::cuda
