// Chooses working sets. A block owns a problem, and thread t its variables t, t + 1024, ..., or the scouts' nominees.
// Bound by the latency of a few passes and scans. Counts are integers, so the choice is the same on every run.

#include "backends/cuda/svm/smo_problem.cuh"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {
namespace {

constexpr int threads = 1024;
static_assert(threads == smo::bins && threads >= largest_working_set);

/// Sorts variables into bins. Making one synchronises the block.
template <int Threads>
class Sorter {
public:
    __device__ explicit Sorter(const DualView& problem)
        : problem_(problem),
          extremes_(problem.status.extremes),
          per_violation_(1 / problem.status.violation()),
          urgency_(problem.batch.groups, problem.status.steps, retained(problem), problem.batch.capacity,
                   problem.batch.pace.blur) {}

    __device__ int bin(int v) const {
        const int group = problem_.group(v);
        return urgency_.bin(v, group,
                            {problem_.gradient[v], problem_.coefficients[v], problem_.bounds[v],
                             group == 0 ? extremes_[0] : extremes_[1], per_violation_});
    }

private:
    __device__ static int retained(const DualView& problem) {
        int free = 0;
        for (int place = threadIdx.x; place < problem.status.set_size; place += Threads) {
            const int v = problem.batch.set[problem.list + place];
            free += smo::is_free(problem.coefficients[v], problem.bounds[v]);
        }
        return min(rank_in_block<Threads>(free).total, problem.batch.capacity / 2);
    }

    const DualView& problem_;
    std::array<smo::Extremes, 2> extremes_;
    double per_violation_;
    smo::Urgency urgency_;
};

// An entry of the scratch is a bin, and below it which of its scout's variables the entry stands for.
constexpr int turn_bits = 18;
constexpr int no_entry = smo::no_bin << turn_bits;

/// Each scout nominates its most urgent variable for each queue. After those lies each block's count of candidates.
template <int Queues>
__global__ void __launch_bounds__(scout_threads) nominate(const __grid_constant__ DualBatch batch) {
    const DualView problem(batch, blockIdx.y);
    const int variables = problem.layout.variables();
    if (!problem.status.is_working() || !is_scouted(variables, batch.groups)) return;
    const Sorter<scout_threads> sorter(problem);
    const auto scout = static_cast<int>(grid_index());
    int best[Queues];
    for (int& entry : best) entry = no_entry;
    int candidates = 0;
#pragma unroll 8
    for (int v = scout; v < variables; v += scouts) {
        const int bin = sorter.bin(v);
        candidates += bin != smo::no_bin;
        for (int q = 0; q < Queues; ++q) {
            if (bin / (smo::bins / Queues) == q) best[q] = min(best[q], bin << turn_bits | v / scouts);
        }
    }
    int* entries = batch.scratch + problem.layout.offset;
    for (int q = 0; q < Queues; ++q) entries[q * scouts + scout] = best[q];
    candidates = rank_in_block<scout_threads>(candidates).total;
    if (threadIdx.x == 0) entries[Queues * scouts + blockIdx.x] = candidates;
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
__global__ void __launch_bounds__(threads) select_sets(const __grid_constant__ DualBatch batch) {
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

    const bool scouted = is_scouted(variables, batch.groups);
    const int entry_count = scouted ? Queues * scouts : variables;
    int* entries = batch.scratch + problem.layout.offset;
    const auto variable_of = [&](int i, int entry) {
        return scouted ? entry % (1 << turn_bits) * scouts + i % scouts : i;
    };
    if (!scouted) {
        const Sorter<threads> sorter(problem);
#pragma unroll 4
        for (int v = threadIdx.x; v < variables; v += threads) entries[v] = sorter.bin(v) << turn_bits;
        __syncthreads();
    }
    // Two members may share a scout, so all look before any strikes its own entry out.
    int member_entry = -1;
    for (int q = 0; stays && q < (scouted ? Queues : 1); ++q) {
        const int i = scouted ? q * scouts + member % scouts : member;
        if (entries[i] != no_entry && variable_of(i, entries[i]) == member) member_entry = i;
    }
    __syncthreads();
    if (member_entry >= 0) entries[member_entry] = no_entry;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < entry_count; i += threads) {
        if (const int entry = entries[i]; entry != no_entry) atomicAdd(&counts[entry >> turn_bits], 1);
    }
    __syncthreads();
    __shared__ Cut shared_cuts[Queues];
    int active = retained + find_cuts(counts[threadIdx.x], batch.capacity - retained, shared_cuts);
    if (scouted)
        active = rank_in_block<threads>(threadIdx.x < scout_blocks ? entries[entry_count + threadIdx.x] : 0).total;

    // Count this thread's sure variables and ties, and then keep the ties that the threads before leave room for.
    Cut cuts[Queues];
    for (int q = 0; q < Queues; ++q) cuts[q] = shared_cuts[q];
    const auto is_sure = [&](int bin, int q) { return bin >= q * (smo::bins / Queues) && bin < cuts[q].bin; };
    int candidates = 0;
    int ties[Queues] = {};
#pragma unroll 4
    for (int i = threadIdx.x; i < entry_count; i += threads) {
        const int bin = entries[i] >> turn_bits;
        for (int q = 0; q < Queues; ++q) {
            candidates += is_sure(bin, q);
            ties[q] += bin == cuts[q].bin;
        }
    }
#pragma unroll
    for (int q = 0; q < Queues; ++q) {
        ties[q] = min(ties[q], max(cuts[q].ties - rank_in_block<threads>(ties[q]).before, 0));
        candidates += ties[q];
    }
    const Rank chosen = rank_in_block<threads>(candidates);

    // No branch depends on these loads, so many are in flight at once.
    constexpr int at_once = 8;
    for (int first = threadIdx.x, place = chosen.before; place < chosen.before + candidates;
         first += at_once * threads) {
        int loaded[at_once];
        for (int i = 0; i < at_once; ++i) {
            loaded[i] = first + i * threads < entry_count ? entries[first + i * threads] : no_entry;
        }
#pragma unroll
        for (int i = 0; i < at_once * Queues; ++i) {
            const int bin = loaded[i / Queues] >> turn_bits;
            const int q = i % Queues;
            if (is_sure(bin, q) || (bin == cuts[q].bin && ties[q]-- > 0)) {
                problem.enter(place++, variable_of(first + i / Queues * threads, loaded[i / Queues]));
            }
        }
    }
    if (stays) problem.enter(chosen.total + among_free.before, member);
    if (threadIdx.x != 0) return;
    problem.status.set_size = chosen.total + retained;
    problem.status.active = active;
}

}  // namespace

void CudaSmoOps::select(const DualBatch& batch) const {
    const OnGpu current(gpu_);
    if (batch.is_wide()) return select_wide(gpu_, batch);
    if (is_scouted(batch.most_variables, batch.groups)) {
        (batch.groups == 1
             ? nominate<2>
             : nominate<4>)<<<dim3(scout_blocks, batch.listed_count), scout_threads, 0, stream()>>>(batch);
    }
    (batch.groups == 1 ? select_sets<2> : select_sets<4>)<<<batch.listed_count, threads, 0, stream()>>>(batch);
    check_launch("choosing working sets");
}

}  // namespace mercer::cuda
