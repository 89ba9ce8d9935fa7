// The passes over a problem's variables. A block owns a problem, and thread t the variables t, t + 1024, ...
// Bound by the latency of a few passes and scans. Counts are integers, so the choice is the same on every run.

#include <math_constants.h>

#include "backends/cuda/smo_problem.cuh"

namespace mercer::cuda {
namespace {

constexpr int threads = 1024;
static_assert(threads == 2 * smo::grades && threads >= largest_working_set);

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
    const Problem problem(batch);
    double highest = -CUDART_INF;
    double lowest = CUDART_INF;
    bool finite = true;
#pragma unroll 4
    for (int v = threadIdx.x; v < problem.layout.variables(); v += threads) {
        const double gradient = problem.gradient[v];
        const double coefficient = problem.coefficients[v];
        const double bound = problem.bounds[v];
        finite = finite && isfinite(gradient);
        if (smo::can_rise(coefficient, bound)) highest = fmax(highest, gradient);
        if (smo::can_fall(coefficient, bound)) lowest = fmin(lowest, gradient);
    }
    highest = block_max(highest);
    lowest = -block_max(-lowest);
    finite = __syncthreads_and(finite);
    if (threadIdx.x != 0) return;
    problem.status.highest = finite ? highest : CUDART_NAN;
    problem.status.lowest = lowest;
}

/// In one direction, all the variables in bins before `bin` are chosen, and the first `ties` of those in it.
struct Cut {
    int bin;
    int ties;
};

/// Thread b brings the count of bin b.
__device__ void find_cuts(int count, int places, Cut (&cuts)[2]) {
    __shared__ int rising_candidates;
    const int direction = threadIdx.x / smo::grades;
    const Rank rank = rank_in_block<threads>(count);
    if (threadIdx.x == smo::grades) rising_candidates = rank.before;
    if (threadIdx.x < 2) cuts[threadIdx.x] = {static_cast<int>(threadIdx.x + 1) * smo::grades, 0};
    __syncthreads();
    const int quota = smo::quota(places, direction == 0 ? rank.total - rising_candidates : rising_candidates);
    const int before = rank.before - (direction == 0 ? 0 : rising_candidates);
    if (before < quota && quota <= before + count) cuts[direction] = {static_cast<int>(threadIdx.x), quota - before};
    __syncthreads();
}

__global__ void __launch_bounds__(threads) select(const __grid_constant__ DualBatch batch) {
    const Problem problem(batch);
    const int variables = problem.layout.variables();
    const auto enter = [&](int place, int v) {
        batch.set[problem.list + place] = v;
        batch.set_rows[problem.list + place] = problem.layout.row(v);
    };
    if (variables <= batch.capacity) {
        if (threadIdx.x < variables) enter(threadIdx.x, threadIdx.x);
        if (threadIdx.x == 0) problem.status.set_size = variables;
        return;
    }

    __shared__ int counts[smo::no_bin];
    counts[threadIdx.x] = 0;
    const int member = threadIdx.x < problem.status.set_size ? batch.set[problem.list + threadIdx.x] : -1;
    const bool free = member >= 0 && smo::is_free(problem.coefficients[member], problem.bounds[member]);
    const Rank among_free = rank_in_block<threads>(free ? 1 : 0);
    const int retained = min(among_free.total, batch.capacity / 2);
    const bool stays = free && among_free.before < retained;

    std::int16_t* bins = batch.bins + problem.layout.offset;
#pragma unroll 4
    for (int v = threadIdx.x; v < variables; v += threads) {
        const int bin = smo::urgency_bin(problem.gradient[v], problem.coefficients[v], problem.bounds[v],
                                         problem.round.highest, problem.round.lowest);
        bins[v] = static_cast<std::int16_t>(bin);
        if (bin != smo::no_bin) atomicAdd(&counts[bin], 1);
    }
    __syncthreads();
    if (stays && bins[member] != smo::no_bin) {
        atomicSub(&counts[bins[member]], 1);
        bins[member] = smo::no_bin;
    }
    __syncthreads();
    __shared__ Cut cuts[2];
    find_cuts(counts[threadIdx.x], batch.capacity - retained, cuts);

    // A cut with no ties lies past its direction's bins, and must not match the other direction's first.
    const Cut rising = cuts[0];
    const Cut falling = cuts[1];
    const auto is_sure = [&](int bin) { return bin < (bin < smo::grades ? rising.bin : falling.bin); };
    const auto ties_with = [](int bin, const Cut& cut) { return cut.ties > 0 && bin == cut.bin; };
    int sure = 0;
    int rising_ties = 0;
    int falling_ties = 0;
#pragma unroll 4
    for (int v = threadIdx.x; v < variables; v += threads) {
        const int bin = bins[v];
        sure += is_sure(bin);
        rising_ties += ties_with(bin, rising);
        falling_ties += ties_with(bin, falling);
    }
    rising_ties = min(rising_ties, max(rising.ties - rank_in_block<threads>(rising_ties).before, 0));
    falling_ties = min(falling_ties, max(falling.ties - rank_in_block<threads>(falling_ties).before, 0));
    const int own = sure + rising_ties + falling_ties;
    const Rank chosen = rank_in_block<threads>(own);

    for (int v = threadIdx.x, place = chosen.before; place < chosen.before + own; v += threads) {
        const int bin = bins[v];
        if (is_sure(bin) || (ties_with(bin, rising) && rising_ties-- > 0) ||
            (ties_with(bin, falling) && falling_ties-- > 0)) {
            enter(place++, v);
        }
    }
    if (stays) enter(chosen.total + among_free.before, member);
    if (threadIdx.x == 0) problem.status.set_size = chosen.total + retained;
}

__global__ void __launch_bounds__(threads)
    list_coefficients(const __grid_constant__ DualBatch batch, int piece, int pieces) {
    const Problem problem(batch);
    const Index v = piece + Index{threadIdx.x} * pieces;
    const double coefficient = v < problem.layout.variables() ? problem.coefficients[v] : 0;
    const Rank rank = rank_in_block<threads>(coefficient != 0 ? 1 : 0);
    if (coefficient != 0) problem.list_move(rank.before, static_cast<int>(v), coefficient);
    if (threadIdx.x == 0) problem.status.moved = rank.total;
}

}  // namespace

void launch_measure(const DualBatch& batch) {
    measure<<<batch.round_count, threads, 0, stream()>>>(batch);
    check_launch("measuring the violation");
}

void launch_select(const DualBatch& batch) {
    select<<<batch.round_count, threads, 0, stream()>>>(batch);
    check_launch("choosing working sets");
}

void launch_list_coefficients(const DualBatch& batch, int piece, int pieces) {
    list_coefficients<<<batch.round_count, threads, 0, stream()>>>(batch, piece, pieces);
    check_launch("listing coefficients");
}

}  // namespace mercer::cuda
