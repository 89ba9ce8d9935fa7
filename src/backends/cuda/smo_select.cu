// The passes over a problem's variables. A block owns a problem, and thread t the variables t, t + 1024, ...
// Bound by the latency of a few passes and scans. Counts are integers, so the choice is the same on every run.

#include <math_constants.h>

#include "backends/cuda/smo_problem.cuh"

namespace mercer::cuda {
namespace {

constexpr int threads = 1024;
static_assert(threads == smo::bins && threads >= largest_working_set);

/// The block's maximum, in its first warp.
__device__ double block_max(double value) {
    __shared__ double of_warp[threads / warp_size];
    const auto warp_max = [](double own) {
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            own = fmax(own, __shfl_xor_sync(all_lanes, own, distance));
        }
        return own;
    };
    value = warp_max(value);
    __syncthreads();
    if (threadIdx.x % warp_size == 0) of_warp[threadIdx.x / warp_size] = value;
    __syncthreads();
    return warp_max(of_warp[threadIdx.x % warp_size]);
}

__global__ void __launch_bounds__(threads) measure(const __grid_constant__ DualBatch batch) {
    const DualView problem(batch, blockIdx.x);
    bool finite = true;
    for (int group = batch.groups - 1; group >= 0; --group) {
        const Range range = problem.variables_in(group);
        smo::Extremes own;
#pragma unroll 4
        for (int v = static_cast<int>(range.first) + threadIdx.x; v < range.end(); v += threads) {
            const double gradient = problem.gradient[v];
            const double coefficient = problem.coefficients[v];
            const double bound = problem.bounds[v];
            finite = finite && isfinite(gradient);
            if (smo::can_rise(coefficient, bound)) own.highest = fmax(own.highest, gradient);
            if (smo::can_fall(coefficient, bound)) own.lowest = fmin(own.lowest, gradient);
        }
        own = {block_max(own.highest), -block_max(-own.lowest)};
        if (!__syncthreads_and(finite)) own.highest = CUDART_NAN;
        if (threadIdx.x == 0) problem.status.extremes[group] = own;
    }
}

/// In one queue, all the variables in bins before `bin` are chosen, and the first `ties` of those in it.
struct Cut {
    int bin;
    int ties;
};

/// Thread b brings the count of bin b. Returns the count of all.
template <int Queues>
__device__ int find_cuts(int count, int places, Cut (&cuts)[Queues]) {
    constexpr int grades = smo::bins / Queues;
    __shared__ int starts[Queues + 1];
    const int queue = threadIdx.x / grades;
    const Rank rank = rank_in_block<threads>(count);
    if (threadIdx.x % grades == 0) {
        starts[queue] = rank.before;
        cuts[queue] = {static_cast<int>(threadIdx.x), 0};
    }
    if (threadIdx.x == 0) starts[Queues] = rank.total;
    __syncthreads();
    int lengths[Queues];
    for (int q = 0; q < Queues; ++q) lengths[q] = starts[q + 1] - starts[q];
    const int quota = min(smo::share(places, lengths, Queues), starts[queue + 1] - starts[queue]);
    const int before = rank.before - starts[queue];
    if (before < quota && quota <= before + count) cuts[queue] = {static_cast<int>(threadIdx.x), quota - before};
    __syncthreads();
    return rank.total;
}

template <int Queues>
__global__ void __launch_bounds__(threads) select(const __grid_constant__ DualBatch batch) {
    const DualView problem(batch, blockIdx.x);
    if (!problem.status.is_working()) return;
    const int variables = problem.layout.variables();
    if (variables <= batch.capacity) {
        if (threadIdx.x < variables) problem.enter(threadIdx.x, threadIdx.x);
        if (threadIdx.x == 0) problem.status.set_size = variables;
        return;
    }

    __shared__ int counts[smo::bins];
    counts[threadIdx.x] = 0;
    const int member = threadIdx.x < problem.status.set_size ? batch.set[problem.list + threadIdx.x] : -1;
    const bool free = member >= 0 && smo::is_free(problem.coefficients[member], problem.bounds[member]);
    const Rank among_free = rank_in_block<threads>(free ? 1 : 0);
    const int retained = min(among_free.total, batch.capacity / 2);
    const bool stays = free && among_free.before < retained;

    std::int16_t* bins = batch.bins + problem.layout.offset;
    const smo::Urgency urgency(Queues / 2, problem.status.steps);
    const double per_violation = 1 / problem.status.violation();
    const std::array<smo::Extremes, 2> extremes = problem.status.extremes;
#pragma unroll 4
    for (int v = threadIdx.x; v < variables; v += threads) {
        const int group = Queues == 2 ? 0 : problem.layout.side(v);
        const int bin = urgency.bin(v, group,
                                    {problem.gradient[v], problem.coefficients[v], problem.bounds[v],
                                     group == 0 ? extremes[0] : extremes[1], per_violation});
        bins[v] = static_cast<std::int16_t>(bin);
        if (bin != smo::no_bin) atomicAdd(&counts[bin], 1);
    }
    __syncthreads();
    if (stays && bins[member] != smo::no_bin) {
        atomicSub(&counts[bins[member]], 1);
        bins[member] = smo::no_bin;
    }
    __syncthreads();
    __shared__ Cut shared_cuts[Queues];
    const int candidates = find_cuts(counts[threadIdx.x], batch.capacity - retained, shared_cuts);

    // Count this thread's sure variables and ties, and then keep the ties that the threads before leave room for.
    Cut cuts[Queues];
    for (int q = 0; q < Queues; ++q) cuts[q] = shared_cuts[q];
    const auto is_sure = [&](int bin, int q) { return bin >= q * (smo::bins / Queues) && bin < cuts[q].bin; };
    int own = 0;
    int ties[Queues] = {};
#pragma unroll 4
    for (int v = threadIdx.x; v < variables; v += threads) {
        const int bin = bins[v];
        for (int q = 0; q < Queues; ++q) {
            own += is_sure(bin, q);
            ties[q] += bin == cuts[q].bin;
        }
    }
#pragma unroll
    for (int q = 0; q < Queues; ++q) {
        ties[q] = min(ties[q], max(cuts[q].ties - rank_in_block<threads>(ties[q]).before, 0));
        own += ties[q];
    }
    const Rank chosen = rank_in_block<threads>(own);

    // Loads that no test waits for keep many in flight.
    constexpr int at_once = 8;
    for (int first = threadIdx.x, place = chosen.before; place < chosen.before + own; first += at_once * threads) {
        int loaded[at_once];
        for (int i = 0; i < at_once; ++i) {
            loaded[i] = first + i * threads < variables ? bins[first + i * threads] : smo::no_bin;
        }
#pragma unroll
        for (int i = 0; i < at_once * Queues; ++i) {
            const int bin = loaded[i / Queues];
            const int q = i % Queues;
            if (is_sure(bin, q) || (bin == cuts[q].bin && ties[q]-- > 0)) {
                problem.enter(place++, first + i / Queues * threads);
            }
        }
    }
    if (stays) problem.enter(chosen.total + among_free.before, member);
    if (threadIdx.x != 0) return;
    problem.status.set_size = chosen.total + retained;
    problem.status.unsettled = candidates + retained;
}

__global__ void __launch_bounds__(threads)
    list_coefficients(const __grid_constant__ DualBatch batch, int piece, int pieces) {
    const DualView problem(batch, blockIdx.x);
    const Index v = piece + Index{threadIdx.x} * pieces;
    const double coefficient = v < problem.layout.variables() ? problem.coefficients[v] : 0;
    const Rank rank = rank_in_block<threads>(coefficient != 0 ? 1 : 0);
    if (coefficient != 0) problem.list_move(rank.before, static_cast<int>(v), coefficient);
    if (threadIdx.x == 0) problem.status.moved = rank.total;
}

__global__ void __launch_bounds__(threads) add_up(const __grid_constant__ DualBatch batch, DualSums* sums) {
    __shared__ double of_warp[DualSums::size][threads / warp_size];
    const DualView problem(batch, blockIdx.x);
    DualSums own;
    for (int v = threadIdx.x; v < problem.layout.variables(); v += threads) {
        own.include(problem.coefficients[v], problem.bounds[v], problem.linear[v], problem.gradient[v],
                    problem.group(v));
    }
    auto values = std::bit_cast<std::array<double, DualSums::size>>(own);
    for (int i = 0; i < DualSums::size; ++i) {
        const double sum = lane_sum(values[i]);
        if (threadIdx.x % warp_size == 0) of_warp[i][threadIdx.x / warp_size] = sum;
    }
    __syncthreads();
    for (int i = 0; i < DualSums::size; ++i) values[i] = lane_sum(of_warp[i][threadIdx.x % warp_size]);
    if (threadIdx.x == 0) sums[problem.index] = std::bit_cast<DualSums>(values);
}

__global__ void __launch_bounds__(threads)
    rescale(const __grid_constant__ DualBatch batch, double factor, const double* scales) {
    const DualView problem(batch, blockIdx.x);
    for (int v = threadIdx.x; v < problem.layout.variables(); v += threads) {
        problem.rescale(v, factor, scales[problem.index]);
    }
}

}  // namespace

void launch_measure(const DualBatch& batch) {
    measure<<<batch.listed_count, threads, 0, stream()>>>(batch);
    check_launch("measuring the violation");
}

void launch_select(const DualBatch& batch) {
    (batch.groups == 1 ? select<2> : select<4>)<<<batch.listed_count, threads, 0, stream()>>>(batch);
    check_launch("choosing working sets");
}

void launch_list_coefficients(const DualBatch& batch, int piece, int pieces) {
    list_coefficients<<<batch.listed_count, threads, 0, stream()>>>(batch, piece, pieces);
    check_launch("listing coefficients");
}

void launch_add_up(const DualBatch& batch, DualSums* sums) {
    add_up<<<batch.listed_count, threads, 0, stream()>>>(batch, sums);
    check_launch("adding up solutions");
}

void launch_rescale(const DualBatch& batch, double factor, const double* scales) {
    rescale<<<batch.listed_count, threads, 0, stream()>>>(batch, factor, scales);
    check_launch("raising bounds");
}

}  // namespace mercer::cuda
