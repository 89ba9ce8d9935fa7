// One persistent kernel runs all the patterns, in groups of a few.
//
// Block 0, the trainer, takes the steps in order. It holds the output layer in registers, and for each of its units
// what the latest steps add to the sums of the patterns to come. Its one barrier a pattern bounds the speed.
//
// The other blocks, the keepers, hold the hidden weights in shared memory, in slices of eight units. While the trainer
// works on group g, they apply the steps of group g - 1 and multiply by the patterns of group g + 1. So a pattern's
// sums are stale by its own group and the one before, and the trainer adds those steps through the inner products.

#include <cuda_pipeline.h>

#include "backends/cuda/device/mailbox.cuh"
#include "backends/cuda/net/net_ops.hpp"
#include "backends/cuda/net/net_units.cuh"

namespace mercer::cuda {
namespace {

constexpr int block_warps = most_unit_warps;
constexpr int block_threads = block_warps * warp_size;
constexpr int most_units = block_threads * units_per_thread;
constexpr int slice_units = 8;

/// The patterns of two groups. Fewer would leave the keepers too little time, and more would slow the trainer.
template <class T>
constexpr int window = sizeof(T) == sizeof(float) ? 16 : 8;
template <class T>
constexpr int group_size = window<T> / 2;

template <class T>
struct Relay {
    PatternRun run;
    int count;
    int features;
    int width;
    T factor;
    T keeps[window<T>];  ///< k^0, k^1, ...
    T losts[window<T>];  ///< 1 - k^0, 1 - k^1, ..., which keep their digits
    /// couplings[s × window + i] is the factor on the step before pattern s in the sums of pattern s + i.
    T* couplings;
    /// A row for each pattern of the window. A side posts only after reading the other's last number, so none is
    /// overwritten unread.
    Mailbox<T>* sums;
    Mailbox<T>* steps;
    /// Each keeper's slices, if shared memory is too small for them.
    T* overflow;

    __host__ __device__ int slices() const { return static_cast<int>(divide_up(width, slice_units)); }
    __host__ __device__ Index weights_per_keeper(int keepers) const {
        return divide_up(slices(), keepers) * slice_units * features;
    }
    __device__ static int box(unsigned pattern, int unit) { return pattern % window<T> * most_units + unit; }
    __device__ static unsigned mark(unsigned pattern) { return 1 - pattern / window<T> % 2; }
    /// The last pattern stands in for those beyond it.
    __device__ const T* pattern(int t) const { return elements<T>(run.x) + Index{min(t, count - 1)} * features; }
};

/// A warp owns a pattern.
template <class T>
__global__ void __launch_bounds__(default_threads) find_couplings(const __grid_constant__ Relay<T> relay) {
    const auto s = static_cast<int>(grid_index() / warp_size);
    const int lane = threadIdx.x % warp_size;
    if (s >= relay.count) return;
    T products[window<T>] = {};
    for (int f = lane; s > 0 && f < relay.features; f += warp_size) {
        const T before = relay.pattern(s - 1)[f];
#pragma unroll
        for (int i = 0; i + 1 < window<T>; ++i) products[i] += before * relay.pattern(s + i)[f];
    }
    const T product = sum_by_lane(products);
    const bool is_stale = (s + lane) / group_size<T> <= (s - 1) / group_size<T> + 1;
    if (lane < window<T>) relay.couplings[s * window<T> + lane] = is_stale ? relay.keeps[lane] * product : 0;
}

/// The trainer reads one group's couplings and labels while the next one's arrive.
template <class T, int Bound>
struct TrainerMemory {
    alignas(16) T couplings[2][group_size<T> * window<T>];
    T labels[2][group_size<T> * (1 + narrow)];
    T losses[group_size<T>][narrow + 1];  ///< By output, and padded against bank conflicts.
    typename Units<T, Bound>::Shared units;
};

template <class T, int Bound>
__device__ void start_copying_group(const Relay<T>& relay, int first, TrainerMemory<T, Bound>& memory) {
    const auto copy = [&](const T* rows, int row_length, T* to) {
        const int size = min(relay.count - first, group_size<T>) * row_length;
        for (int e = threadIdx.x; e < size; e += threads_for_units(relay.width)) {
            __pipeline_memcpy_async(to + e, rows + first * row_length + e, sizeof(T));
        }
    };
    const MatrixView labels = relay.run.scoring.labels;
    copy(relay.couplings, window<T>, memory.couplings[first / group_size<T> % 2]);
    copy(elements<T>(labels), static_cast<int>(labels.cols()), memory.labels[first / group_size<T> % 2]);
    __pipeline_commit();
}

/// The keepers' sums for one thread's units. They are asked for a pattern early, since they take about that long.
template <class T, int Bound>
class Inbox {
public:
    __device__ Inbox(const Relay<T>& relay, const Units<T, Bound>& units) : boxes_(relay.sums + units.index(0)) {
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) awaited_[u] = units.exists(u);
        ask(0);
    }

    /// Patterns are taken in order.
    __device__ __forceinline__ void add_to(T (&sums)[units_per_thread], int pattern) {
        while (__builtin_expect(lacks(pattern), 0)) ask(pattern);
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) sums[u] += Mailbox<T>::value_of(letters_[u]);
        ask(pattern + 1);
    }

private:
    using Letter = typename Mailbox<T>::Letter;

    __device__ __forceinline__ void ask(int pattern) {
        const Mailbox<T>* boxes = boxes_ + Relay<T>::box(pattern, 0);
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) letters_[u] = boxes[u * warp_size].look();
    }

    __device__ __forceinline__ bool lacks(int pattern) const {
        Letter differences = 0;
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) differences |= (letters_[u] ^ Relay<T>::mark(pattern)) & awaited_[u];
        return __any_sync(all_lanes, differences != 0);
    }

    const Mailbox<T>* boxes_;
    Letter awaited_[units_per_thread];  ///< The mark's bit, for a unit that exists.
    Letter letters_[units_per_thread];
};

template <class T, int Bound>
__device__ __forceinline__ void train(const Relay<T>& relay, TrainerMemory<T, Bound>& memory) {
    if (threadIdx.x >= threads_for_units(relay.width)) return;
    start_copying_group(relay, 0, memory);
    Units<T, Bound> units(relay.run.layers, memory.units);
    const Scoring& scoring = relay.run.scoring;
    const int target_column = units.target_column(scoring.labels);
    T coming[units_per_thread][window<T> - 1] = {};  // What the steps before the latest add, from this pattern on.
    T steps[units_per_thread] = {};
    Inbox<T, Bound> inbox(relay, units);

    for (int first = 0; first < relay.count; first += group_size<T>) {
        __pipeline_wait_prior(0);
        units.meet();
        start_copying_group(relay, first + group_size<T>, memory);
        const T* couplings = memory.couplings[first / group_size<T> % 2];
        const T* label = memory.labels[first / group_size<T> % 2];
        Mailbox<T>* boxes = relay.steps + relay.box(first, units.index(0));
        const int end = min(first + group_size<T>, relay.count);

#pragma unroll 1
        for (int t = first; t < end; ++t, couplings += window<T>, label += scoring.labels.cols(), boxes += most_units) {
            T sums[units_per_thread];
#pragma unroll
            for (int u = 0; u < units_per_thread; ++u) sums[u] = coming[u][0] + couplings[0] * steps[u];
            inbox.add_to(sums, t);
            units.activate(sums);
            // Only later patterns need this, so it can fill the waits of the exchange.
#pragma unroll
            for (int i = 1; i + 1 < window<T>; ++i) {
#pragma unroll
                for (int u = 0; u < units_per_thread; ++u) coming[u][i - 1] = coming[u][i] + couplings[i] * steps[u];
            }

            T output = units.output_sum();
            const T loss = units.score(scoring.head, label[0], label[target_column], relay.factor, output);
            if (threadIdx.x < narrow) memory.losses[t - first][threadIdx.x] = loss;
            T derivatives[Bound];
            units.broadcast(output, derivatives);
            units.output_bias += output;
#pragma unroll
            for (int u = 0; u < units_per_thread; ++u) {
                steps[u] = units.delta(u, derivatives);
                boxes[u * warp_size].post(steps[u], relay.mark(first));
                units.biases[u] += steps[u];
            }
            units.move(derivatives, relay.losts[1]);
        }
        __syncwarp();
        if (threadIdx.x < end - first) {
            T loss = 0;
            for (int k = 0; k < narrow; ++k) loss += memory.losses[threadIdx.x][k];
            scoring.losses[first + threadIdx.x] = loss;
        }
    }
    units.store(relay.run.layers);
}

template <class T>
struct KeeperMemory {
    alignas(16) T steps[group_size<T>][slice_units];
    T by_warp[block_warps][group_size<T> * slice_units];
};

/// Applies the steps of the group from pattern `past`, and posts the sums of the group a window later. A thread owns
/// every 256th feature of `weights`, which has a row for each unit of the slice, and one letter of each group.
template <class T>
__device__ __forceinline__ void keep_slice(const Relay<T>& relay, int slice, int past, T* weights,
                                           KeeperMemory<T>& memory) {
    constexpr int letters = group_size<T> * slice_units;
    const int ahead = past + window<T>;
    const int taken = past < 0 ? 0 : min(relay.count - past, group_size<T>);
    const int place = threadIdx.x / slice_units;
    const int unit = slice * slice_units + threadIdx.x % slice_units;
    const bool has_letter = threadIdx.x < letters && unit < relay.width;

    if (threadIdx.x < letters) {
        const int s = past + place;
        memory.steps[place][threadIdx.x % slice_units] =
            has_letter && place < taken
                ? relay.keeps[taken - 1 - place] * relay.steps[relay.box(s, unit)].await(relay.mark(s))
                : 0;
    }
    __syncthreads();

    T sums[letters / warp_size][warp_size] = {};
    for (int f = threadIdx.x; f < relay.features; f += block_threads) {
        T old[group_size<T>];
        T fresh[group_size<T>];
#pragma unroll
        for (int i = 0; i < group_size<T>; ++i) {
            old[i] = __ldg(relay.pattern(max(past, 0) + i) + f);
            fresh[i] = __ldg(relay.pattern(ahead + i) + f);
        }
        T feature_weights[slice_units];
        T changes[slice_units];
#pragma unroll
        for (int u = 0; u < slice_units; ++u) {
            feature_weights[u] = weights[Index{u} * relay.features + f];
            changes[u] = -relay.losts[taken] * feature_weights[u];
        }
#pragma unroll
        for (int e = 0; e < letters; ++e) {
            changes[e % slice_units] += old[e / slice_units] * memory.steps[e / slice_units][e % slice_units];
        }
#pragma unroll
        for (int u = 0; u < slice_units; ++u) weights[Index{u} * relay.features + f] = feature_weights[u] += changes[u];
#pragma unroll
        for (int e = 0; e < letters; ++e) {
            sums[e / warp_size][e % warp_size] += fresh[e / slice_units] * feature_weights[e % slice_units];
        }
    }
#pragma unroll
    for (int run = 0; run < letters / warp_size; ++run) {
        memory.by_warp[threadIdx.x / warp_size][run * warp_size + threadIdx.x % warp_size] = sum_by_lane(sums[run]);
    }
    __syncthreads();

    const int t = ahead + place;
    if (!has_letter || ahead >= relay.count) return;
    T sum = 0;
    for (int warp = 0; warp < block_warps; ++warp) sum += memory.by_warp[warp][threadIdx.x];
    relay.sums[relay.box(t, unit)].post(relay.keeps[t - max(past + group_size<T>, 0)] * sum, relay.mark(t));
}

/// Each keeper prefetches a part of a group into the L2 cache.
template <class T>
__device__ void prefetch_group(const Relay<T>& relay, int first) {
    constexpr int per_line = 128 / sizeof(T);
    const Index size = Index{min(relay.count - first, group_size<T>)} * relay.features;
    for (Index e = (grid_index() - block_threads) * per_line; e < size;
         e += (grid_stride() - block_threads) * per_line) {
        prefetch(relay.pattern(first) + e);
    }
}

template <class T>
__device__ __forceinline__ void keep(const Relay<T>& relay, KeeperMemory<T>& memory) {
    extern __shared__ __align__(16) char on_chip[];
    const int keepers = gridDim.x - 1;
    const int keeper = blockIdx.x - 1;
    T* const slices =
        relay.overflow ? relay.overflow + keeper * relay.weights_per_keeper(keepers) : reinterpret_cast<T*>(on_chip);
    const auto for_each_slice = [&](const auto& use) {
        T* weights = slices;
        for (int slice = keeper; slice < relay.slices(); slice += keepers) {
            use(slice, weights);
            weights += Index{slice_units} * relay.features;
        }
    };
    // `use` gets the kept weight, and the layer's or null.
    const auto for_each_weight = [&](const auto& use) {
        for_each_slice([&](int slice, T* weights) {
            for (int f = threadIdx.x; f < relay.features; f += block_threads) {
                T* row = &relay.run.layers.hidden.weights.template at<T>(f, slice * slice_units);
                for (int u = 0; u < slice_units; ++u) {
                    use(weights[Index{u} * relay.features + f],
                        slice * slice_units + u < relay.width ? row + u : nullptr);
                }
            }
        });
    };

    for_each_weight([](T& kept, const T* weight) { kept = weight ? *weight : 0; });
    for (int past = -window<T>; past < relay.count; past += group_size<T>) {
        prefetch_group(relay, past + window<T> + group_size<T>);
        for_each_slice([&](int slice, T* weights) { keep_slice(relay, slice, past, weights, memory); });
    }
    for_each_weight([](T kept, T* weight) {
        if (weight) *weight = kept;
    });
}

template <class T, int Bound>
union BlockMemory {
    TrainerMemory<T, Bound> trainer;
    KeeperMemory<T> keeper;
};

template <class T, int Bound>
__global__ void __launch_bounds__(block_threads, 1) train_patterns(const __grid_constant__ Relay<T> relay) {
    __shared__ BlockMemory<T, Bound> memory;
    blockIdx.x == 0 ? train(relay, memory.trainer) : keep(relay, memory.keeper);
}

template <class T, int Bound>
void launch_patterns(const Gpu& gpu, const PatternRun& run) {
    Relay<T> relay{run, static_cast<int>(run.x.rows()), static_cast<int>(run.x.cols()),
                   static_cast<int>(run.layers.hidden.weights.cols()), static_cast<T>(run.scoring.factor)};
    double lost = 0;
    for (int i = 0; i < window<T>; ++i, lost += run.shrink * (1 - lost)) {
        relay.keeps[i] = static_cast<T>(1 - lost);
        relay.losts[i] = static_cast<T>(lost);
    }

    const int keepers = std::min(relay.slices(), gpu.multiprocessors - 1);
    const Index weights = relay.weights_per_keeper(keepers);
    const int room = gpu.shared_bytes - static_cast<int>(sizeof(BlockMemory<T, Bound>));
    const bool fit_on_chip = weights * Index{sizeof(T)} <= room;
    const auto overflow = fit_on_chip ? nullptr : allocate_array<T>(gpu, keepers * weights);
    const auto couplings = allocate_array<T>(gpu, Index{relay.count} * window<T>);
    const auto boxes = allocate_zeros<Mailbox<T>>(gpu, 2 * window<T> * most_units);
    relay.couplings = couplings.get();
    relay.sums = boxes.get();
    relay.steps = boxes.get() + window<T> * most_units;
    relay.overflow = overflow.get();

    find_couplings<T><<<divide_up(relay.count, default_threads / warp_size), default_threads, 0, stream()>>>(relay);
    check_launch("multiplying patterns");
    // A cooperative launch has all the blocks run at once, as they must to wait for each other.
    const auto* kernel = reinterpret_cast<const void*>(train_patterns<T, Bound>);
    void* arguments[] = {&relay};
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, room), "training on patterns");
    check(cudaLaunchCooperativeKernel(kernel, 1 + keepers, block_threads, arguments,
                                      fit_on_chip ? weights * sizeof(T) : 0, stream()),
          "training on patterns");
}

}  // namespace

bool CudaNetOps::can_run_patterns(Index hidden, Index outputs) const {
    return fits_in_a_block(hidden, outputs) && gpu_.multiprocessors > 1;
}

void CudaNetOps::run_patterns(const PatternRun& run) const {
    const OnGpu current(gpu_);
    with_output_bound(run.layers.output,
                      [&]<class T, int Bound>(T, Outputs<Bound>) { launch_patterns<T, Bound>(gpu_, run); });
}

}  // namespace mercer::cuda
