#pragma once

#include "backends/cuda/device/hopper_instructions.cuh"
#include "backends/cuda/pairs/engines/tile_guard.cuh"
#include "backends/cuda/pairs/outputs/outputs.cuh"

// The split products of split_engine.cuh on Hopper. One warp feeds a ring of shared-memory stages through the copy
// engine. Each group of four other warps owns 64 targets and meets 128 sources at a time. The groups take turns,
// so that one's exponentials overlap another's products. Bound by the special-function units up to
// 32 dimensions, and by the tensor cores beyond.

namespace mercer::cuda::hopper {

template <Kind kind>
using HopperTile = WarpTile<float, 1, 16, kind>;

inline constexpr int group_threads = 4 * warp_size;
inline constexpr int group_targets = 64;
inline constexpr int tile_sources = 128;
inline constexpr int most_stages = 6;

/// With several chunks, targets stream through the stages too, and a second tile of sums leaves registers for only
/// two groups.
template <class Out, bool ManyChunks>
struct Shape {
    static constexpr int groups = ManyChunks ? 2 : 3;
    /// A guard needs more registers than a thread starts with. They come from a whole group, in which one warp feeds.
    static constexpr bool moves_registers = Out::Tile::kind == Kind::guarded;
    static constexpr int threads = groups * group_threads + (moves_registers ? group_threads : warp_size);
    static constexpr int targets = groups * group_targets;
    static constexpr int extra_bytes = tile_sources * Out::extra_bytes;
    using Guard = TileGuard<typename Out::Tile, ManyChunks ? 160 : 32>;
    static constexpr int guard_bytes = tile_sources * Guard::source_bytes;
    using Path = Walk<targets, tile_sources>;

    int source_bytes;
    int resident_bytes;
    int stage_bytes;

    constexpr explicit Shape(const Packing& packing)
        : source_bytes(tile_sources * packing.dims_in(0) * 4),
          resident_bytes(ManyChunks ? 0 : targets * packing.dims_in(0) * 4),
          stage_bytes(extra_bytes + guard_bytes + source_bytes + (ManyChunks ? targets * packing.dims_in(0) * 4 : 0)) {}

    constexpr int stages(int shared_bytes) const {
        const int fitting = (shared_bytes - resident_bytes) / stage_bytes;
        return fitting < most_stages ? fitting : most_stages;
    }

    // Offsets in shared memory.
    constexpr int extras(int stage) const { return resident_bytes + stage * stage_bytes; }
    constexpr int thresholds(int stage) const { return extras(stage) + extra_bytes; }
    constexpr int sources(int stage) const { return thresholds(stage) + guard_bytes; }
    constexpr int targets_at(int stage) const { return ManyChunks ? sources(stage) + source_bytes : 0; }
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// A place in the ring, and the parity of the lap.
struct Cursor {
    int stages;
    int stage = 0;
    int parity = 0;

    __device__ void advance() {
        if (++stage < stages) return;
        stage = 0;
        parity ^= 1;
    }
};

/// Groups use the tensor cores in turn. Left alone they would fall into step, sharing the tensor cores and then the
/// special-function units, with each idle half the time.
template <int Groups>
struct Baton {
    int group;

    __device__ void take() const { wait_at(1 + group, 2 * group_threads); }
    __device__ void pass() const { arrive_at(1 + (group + 1) % Groups, 2 * group_threads); }
};

/// Starts c = the products over one chunk. The small terms go first, while the sum that truncates them is small too.
template <Kind kind>
__device__ __forceinline__ void multiply(float (&c)[16][4], const char* targets, const char* sources, int dims) {
    // In a descriptor's units of 16 bytes: 16 coordinates, and the way from their high parts to their low.
    constexpr int step = 512 / 16;
    constexpr int low = 256 / 16;
    const int end = dims / 16 * step;
    const Operand a(targets, 16 * end);
    const Operand b(sources, 16 * end);
    start_product(c, a.moved(low), b.moved(0));
    add_product(c, a.moved(0), b.moved(low));
    if constexpr (kind == Kind::guarded) add_product(c, a.moved(low), b.moved(low));
#pragma unroll 1
    for (int k = step; k < end; k += step) {
        add_product(c, a.moved(k + low), b.moved(k));
        add_product(c, a.moved(k), b.moved(k + low));
        if constexpr (kind == Kind::guarded) add_product(c, a.moved(k + low), b.moved(k + low));
    }
#pragma unroll 1
    for (int k = step; k < end; k += step) add_product(c, a.moved(k), b.moved(k));
    add_product(c, a.moved(0), b.moved(0));
}

template <class Out, bool ManyChunks>
__device__ __forceinline__ void feed(const PairJob& job, const typename Shape<Out, ManyChunks>::Path& walk,
                                     char* shared, Cursor cursor, Barrier* full, Barrier* empty) {
    using S = Shape<Out, ManyChunks>;
    const Packing& packing = job.packing;
    const S shape(packing);
    for (int turn = 0; turn < walk.turns; ++turn) {
        const Index source = walk.first_source(turn);
        for (int chunk = 0; chunk < packing.chunks(); ++chunk, cursor.advance()) {
            const int point_bytes = packing.dims_in(chunk) * 4;
            const int target_bytes = ManyChunks || turn == 0 ? S::targets * point_bytes : 0;
            const int extra_bytes = chunk == packing.chunks() - 1 ? S::extra_bytes + S::guard_bytes : 0;
            Barrier& arrived = full[cursor.stage];
            empty[cursor.stage].wait(cursor.parity ^ 1);
            arrived.arrive_expecting(tile_sources * point_bytes + target_bytes + extra_bytes);
            bulk_copy(shared + shape.sources(cursor.stage),
                      job.sources + packing.offset(Packing::padded(job.source_count), chunk, source),
                      tile_sources * point_bytes, arrived);
            if (target_bytes > 0) {
                bulk_copy(shared + shape.targets_at(cursor.stage),
                          job.targets + packing.offset(Packing::padded(job.target_count), chunk, walk.first_target),
                          target_bytes, arrived);
            }
            if (extra_bytes > 0) {
                bulk_copy(shared + shape.extras(cursor.stage), job.extras + source * Out::extra_bytes, S::extra_bytes,
                          arrived);
                if constexpr (S::guard_bytes > 0) {
                    bulk_copy(shared + shape.thresholds(cursor.stage),
                              job.source_thresholds + source * S::Guard::source_bytes, S::guard_bytes, arrived);
                }
            }
        }
    }
}

template <class Out, bool ManyChunks>
__device__ __forceinline__ void consume(const PairJob& job, const typename Shape<Out, ManyChunks>::Path& walk,
                                        char* shared, Cursor cursor, Barrier* full, Barrier* empty, int group) {
    using Tile = typename Out::Tile;
    using S = Shape<Out, ManyChunks>;
    const S shape(job.packing);
    const Index first_target = walk.first_target + threadIdx.x / warp_size * 16;
    const int full_chunks = job.packing.chunks() - 1;
    const int last_dims = job.packing.dims_in(full_chunks);

    const Baton<S::groups> baton{group};
    if (group == S::groups - 1) baton.pass();
    // Products this short would not keep the groups' guards apart, which then leave the special-function units idle.
    const bool keeps_baton = Tile::kind == Kind::guarded && !ManyChunks && last_dims <= 32;

    const auto take_chunk = [&](Tile& tile, int dims) {
        full[cursor.stage].wait(cursor.parity);
        baton.take();
        multiply<Tile::kind>(tile.values[0], shared + shape.targets_at(cursor.stage) + group * group_targets * dims * 4,
                             shared + shape.sources(cursor.stage), dims);
        finish_products(tile.values[0]);
        if (!keeps_baton) baton.pass();
    };
    const auto release = [&] {
        __syncwarp();
        if (threadIdx.x % warp_size == 0) empty[cursor.stage].arrive();
        cursor.advance();
    };

    const typename S::Guard guard(job, first_target);
    Out out;
    for (int turn = 0; turn < walk.turns; ++turn) {
        Tile tile;
        if constexpr (ManyChunks) {
            // Chunks are added outside the tensor cores, which rounds to nearest.
            tile.clear();
            for (int chunk = 0; chunk <= full_chunks; ++chunk) {
                Tile part;
                take_chunk(part, chunk < full_chunks ? 64 : last_dims);
                if (chunk < full_chunks) release();
                tile.add(part);
            }
        } else {
            take_chunk(tile, last_dims);
        }
        const char* thresholds = shared + shape.thresholds(cursor.stage);
        const bool unsafe = guard.to_distances(tile, thresholds);
        if (keeps_baton) baton.pass();
        if (unsafe) guard.redo(job, tile, thresholds, first_target, walk.first_source(turn));
        out.take(job, tile, shared + shape.extras(cursor.stage), first_target, walk.first_source(turn));
        release();
    }
    if (group == 0) baton.take();
    out.finish(job, first_target);
}

#endif

template <class Out, bool ManyChunks>
__global__ void __launch_bounds__(Shape<Out, ManyChunks>::threads, 1)
    hopper_pairs(const __grid_constant__ PairJob job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    using S = Shape<Out, ManyChunks>;
    extern __shared__ __align__(128) char shared[];
    __shared__ Barrier full[most_stages];
    __shared__ Barrier empty[most_stages];
    if (threadIdx.x < most_stages) {
        full[threadIdx.x].init(1);
        empty[threadIdx.x].init(4 * S::groups);
        publish_shared();
    }
    __syncthreads();

    int shared_bytes = 0;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
    const typename S::Path walk(job);
    const Cursor start{S(job.packing).stages(shared_bytes)};
    // The shuffle tells the compiler that a warp stays together, so that it can use its uniform registers.
    const int group = __shfl_sync(all_lanes, threadIdx.x / group_threads, 0);
    if (group < S::groups) {
        if constexpr (S::moves_registers) take_registers<ManyChunks ? 232 : 160>();
        consume<Out, ManyChunks>(job, walk, shared, start, full, empty, group);
    } else {
        if constexpr (S::moves_registers) give_registers<ManyChunks ? 40 : 32>();
        if (threadIdx.x == S::groups * group_threads) feed<Out, ManyChunks>(job, walk, shared, start, full, empty);
    }
#endif
}

template <class Out, bool ManyChunks>
PairKernel kernel_with(const PairJob& job, const Gpu& gpu) {
    using S = Shape<Out, ManyChunks>;
    const S shape(job.packing);
    constexpr int barrier_bytes = 2048;
    return {reinterpret_cast<const void*>(hopper_pairs<Out, ManyChunks>), S::threads,
            shape.extras(shape.stages(gpu.shared_bytes - barrier_bytes)), S::targets, tile_sources};
}

template <Kind kind>
PairKernel kernel_of_kind(const PairJob& job, const Gpu& gpu) {
    return with_output<HopperTile<kind>>(job, [&]<class Out>(std::type_identity<Out>) {
        return job.packing.chunks() > 1 ? kernel_with<Out, true>(job, gpu) : kernel_with<Out, false>(job, gpu);
    });
}

}  // namespace mercer::cuda::hopper
