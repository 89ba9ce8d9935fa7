// SMO within a working set. A block owns a problem, and a thread the gradient of four neighbouring variables.
// Bound by latency: a step is two block-wide maxima, each followed by the load of a row from the block of kernel
// values. Whatever one thread has to tell the rest travels while that load is in flight.

#include "backends/cuda/svm/smo_problem.cuh"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {
namespace {

constexpr int per_thread = 4;
constexpr int threads = largest_working_set / per_thread;
constexpr int warps = threads / warp_size;

// Two bits say whether a variable can rise and fall. For the second group they lie two bits higher.
constexpr unsigned rises = 1;
constexpr unsigned falls = 2;

/// A score and its variable as one integer that orders by the score, so that one reduction finds both. The
/// variable takes the score's lowest bits: any of the nearly best makes as good a step. No key is 0.
__device__ unsigned make_key(float score, int variable) {
    const unsigned bits = __float_as_uint(score);
    const unsigned ordered = bits ^ (static_cast<unsigned>(static_cast<int>(bits) >> 31) | 0x80000000U);
    return (ordered & ~(largest_working_set - 1U)) | variable;
}
__device__ int variable_of(unsigned key) { return static_cast<int>(key % largest_working_set); }

struct alignas(16) WarpKeys {
    unsigned of[warps];
};

__device__ unsigned block_max(unsigned key, WarpKeys& shared) {
    key = lane_max(key);
    if (threadIdx.x % warp_size == 0) shared.of[threadIdx.x / warp_size] = key;
    __syncthreads();
    const WarpKeys keys = shared;
    for (const unsigned other : keys.of) key = max(key, other);
    return key;
}

template <class T>
struct alignas(16) Four {
    T values[per_thread];

    __device__ T& operator[](int e) { return values[e]; }
    /// Indexes by selection, which keeps the values in registers.
    __device__ T pick(int e) const {
        return e < 2 ? (e == 0 ? values[0] : values[1]) : (e == 2 ? values[2] : values[3]);
    }
};

__device__ unsigned char freedom(double coefficient, double bound, int group) {
    return ((smo::can_rise(coefficient, bound) ? rises : 0) | (smo::can_fall(coefficient, bound) ? falls : 0))
           << 2 * group;
}

template <class T, bool MeasuresGain>
__global__ void __launch_bounds__(threads) optimise_sets(const __grid_constant__ DualBatch batch) {
    __shared__ double coefficients[largest_working_set];
    __shared__ double bounds[largest_working_set];
    __shared__ T diagonal[largest_working_set];
    __shared__ alignas(4) unsigned char freedoms[largest_working_set];
    __shared__ WarpKeys rising_keys;
    __shared__ WarpKeys falling_keys;
    __shared__ T rising_gradient;
    __shared__ T step_taken;

    const DualView problem(batch, blockIdx.x);
    if (!problem.status.is_working()) {
        if (threadIdx.x == 0) problem.status.moved = 0;
        return;
    }
    const smo::Run run = problem.status.next_run(problem.layout.variables(), batch.capacity, batch.pace.reduction);
    const int size = problem.status.set_size;
    const int* set = batch.set + problem.list;
    const T* block = batch.block<T>(problem.index);
    const int first = per_thread * threadIdx.x;
    // Threads past the set's end read its first columns, and never use them.
    const T* thread_columns = block + (first < size ? first : 0);
    const auto load_row = [&](int v) { return *reinterpret_cast<const Four<T>*>(thread_columns + v * batch.capacity); };

    Four<T> gradient{};
    Four<T> local_diagonal{};
#pragma unroll
    for (int e = 0; e < per_thread; ++e) {
        const int v = first + e;
        freedoms[v] = 0;
        if (v >= size) continue;
        coefficients[v] = problem.coefficients[set[v]];
        bounds[v] = problem.bounds[set[v]];
        const int group = problem.group(set[v]);
        freedoms[v] = freedom(coefficients[v], bounds[v], group);
        diagonal[v] = local_diagonal[e] = block[v * batch.capacity + v];
        gradient[e] = static_cast<T>(problem.gradient[set[v]] - problem.status.extremes[group].middle());
    }

    // The groups take turns, until none has a step left to take.
    const auto tolerance = static_cast<T>(run.tolerance);
    int steps = 0;
    for (int group = 0, idle = 0; idle < batch.groups && steps < run.most_steps; group ^= batch.groups - 1) {
        const unsigned local_freedoms = reinterpret_cast<const unsigned*>(freedoms)[threadIdx.x] >> 2 * group;
        unsigned key = 0;
#pragma unroll
        for (int e = 0; e < per_thread; ++e) {
            if ((local_freedoms >> 8 * e & rises) != 0)
                key = max(key, make_key(static_cast<float>(gradient[e]), first + e));
        }
        key = block_max(key, rising_keys);
        if (key == 0) {
            ++idle;
            __syncthreads();
            continue;
        }
        const int i = variable_of(key);
        Four<T> row_i = load_row(i);
        if (i / per_thread == threadIdx.x) rising_gradient = gradient.pick(i % per_thread);
        __syncthreads();

        // Among those that can fall and lie over the tolerance below i, the one that gains most: gap² / curvature.
        const T gradient_i = rising_gradient;
        const T diagonal_i = diagonal[i];
        Four<T> gap;
        Four<T> curvature;
        key = 0;
#pragma unroll
        for (int e = 0; e < per_thread; ++e) {
            gap[e] = gradient_i - gradient[e];
            curvature[e] = smo::curvature(diagonal_i, local_diagonal[e], row_i[e]);
            const float gain = __fdividef(static_cast<float>(gap[e] * gap[e]), static_cast<float>(curvature[e]));
            const unsigned candidate = make_key(fabsf(gain), first + e);
            key = (local_freedoms >> 8 * e & falls) != 0 && gap[e] > tolerance ? max(key, candidate) : key;
        }
        key = block_max(key, falling_keys);
        if (key == 0) {
            ++idle;
            continue;
        }
        const int j = variable_of(key);
        Four<T> row_j = load_row(j);
        if (j / per_thread == threadIdx.x) {
            double rising = coefficients[i];
            double falling = coefficients[j];
            const double rising_bound = bounds[i];
            const double falling_bound = bounds[j];
            const T wanted = gap.pick(j % per_thread) / curvature.pick(j % per_thread);
            step_taken = static_cast<T>(smo::take_step(wanted, rising, rising_bound, falling, falling_bound));
            coefficients[i] = rising;
            coefficients[j] = falling;
            freedoms[i] = freedom(rising, rising_bound, group);
            freedoms[j] = freedom(falling, falling_bound, group);
        }
        __syncthreads();
        const T step = step_taken;
#pragma unroll
        for (int e = 0; e < per_thread; ++e) gradient[e] -= step * (row_i[e] - row_j[e]);
        idle = 0;
        ++steps;
    }

    const auto change = [&](int v) { return v < size ? coefficients[v] - problem.coefficients[set[v]] : 0; };
    if constexpr (MeasuresGain) {
        // Along a step, the mean gradient is that of its two ends.
        double gain[1] = {};
#pragma unroll
        for (int e = 0; e < per_thread; ++e) {
            if (first + e >= size) continue;
            const int v = set[first + e];
            gain[0] += change(first + e) *
                       (problem.gradient[v] - problem.status.extremes[problem.group(v)].middle() + gradient[e]) / 2;
        }
        add_over_block<threads>(gain);
        if (threadIdx.x == 0) problem.status.gain = gain[0];
    }
    int moved = 0;
    for (int v = first; v < first + per_thread; ++v) moved += change(v) != 0;
    const Rank rank = rank_in_block<threads>(moved);
    for (int v = first, place = rank.before; v < first + per_thread; ++v) {
        if (change(v) == 0) continue;
        problem.list_move(place++, set[v], change(v));
        problem.coefficients[set[v]] = coefficients[v];
    }
    if (threadIdx.x != 0) return;
    problem.status.steps += steps;
    problem.status.moved = rank.total;
    problem.status.stalled = rank.total == 0;
}

}  // namespace

void CudaSmoOps::optimise(const DualBatch& batch) const {
    const OnGpu current(gpu_);
    if (batch.is_wide()) return optimise_wide(gpu_, batch);
    with_type(batch.dtype, [&]<class T>(T) {
        (batch.measures_gain ? optimise_sets<T, true>
                             : optimise_sets<T, false>)<<<batch.listed_count, threads, 0, stream()>>>(batch);
    });
    check_launch("optimising");
}

}  // namespace mercer::cuda
