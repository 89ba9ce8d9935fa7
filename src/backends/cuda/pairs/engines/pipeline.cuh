#pragma once

#include <cuda_pipeline_primitives.h>

#include "backends/cuda/pairs/engines/tile_guard.cuh"
#include "backends/cuda/pairs/outputs/outputs.cuh"

// The kernel over pairs for any GPU. A block owns a tile of targets, and each of its warps an equal share of them.
// It walks over tiles of sources and chunks of coordinates, copying the next into shared memory while it works on
// the present one. Targets that fit one chunk are copied once. Turing can neither copy while it works nor hold two
// chunks, so there a block copies each chunk just before it is needed.
//
// An engine gives its `Tile`, and `multiply`, which adds one chunk to it. If `adds_by_chunk`, each chunk is summed
// from zero, so that rounding errors grow with the length of a chunk rather than with the dimension.

namespace mercer::cuda {

/// See wide_output.cuh.
template <class Out>
inline constexpr bool is_wide = false;

template <class Engine, class Out>
struct PipelineShape {
    static constexpr int warps = is_wide<Out> ? 8 : 4;
    static constexpr int threads = warps * warp_size;
    static constexpr int blocks_per_multiprocessor = is_wide<Out>  ? 1
                                                     : turing_code ? 2
                                                                   : Engine::blocks_per_multiprocessor;
    static constexpr int warp_targets = 16 * Engine::Tile::row_tiles;
    static constexpr int targets = warps * warp_targets;
    static constexpr int sources = 8 * Engine::Tile::column_tiles;
    static constexpr int extra_bytes = sources * Out::extra_bytes;
    static constexpr int guard_bytes = sources * TileGuard<typename Engine::Tile>::source_bytes;

    int target_bytes;
    int stage_bytes;
    int target_buffers;

    constexpr explicit PipelineShape(const Packing& packing)
        : target_bytes(targets * packing.dims_in(0) * packing.value_bytes),
          stage_bytes(extra_bytes + guard_bytes + sources * packing.dims_in(0) * packing.value_bytes),
          target_buffers(packing.chunks() == 1 ? 1 : 2) {}

    constexpr int shared_bytes() const { return 2 * stage_bytes + target_buffers * target_bytes; }
    constexpr int second_buffer_bytes() const { return shared_bytes() - stage_bytes - target_bytes; }
};

template <int Threads>
__device__ void copy_async(char* shared, const char* global, int bytes) {
    constexpr int step = 16 * Threads;
    if constexpr (turing_code) {
        // Through registers, with several loads under way together.
        constexpr int together = 8;
#pragma unroll 1
        for (int at = 16 * threadIdx.x; at < bytes; at += together * step) {
            uint4 held[together] = {};
#pragma unroll
            for (int i = 0; i < together; ++i) {
                if (at + i * step < bytes) held[i] = __ldg(reinterpret_cast<const uint4*>(global + at + i * step));
            }
#pragma unroll
            for (int i = 0; i < together; ++i) {
                if (at + i * step < bytes) *reinterpret_cast<uint4*>(shared + at + i * step) = held[i];
            }
        }
    } else {
#pragma unroll 1
        for (int at = 16 * threadIdx.x; at < bytes; at += step) __pipeline_memcpy_async(shared + at, global + at, 16);
    }
}

template <class Engine, class Out>
__global__ void __launch_bounds__(PipelineShape<Engine, Out>::threads,
                                  PipelineShape<Engine, Out>::blocks_per_multiprocessor)
    pipelined_pairs(const __grid_constant__ PairJob job) {
    if (is_wide<Out> && !hopper_code) return;  // No other GPU runs it, and it is slow to compile.
    constexpr int stages = turing_code ? 1 : 2;
    using Shape = PipelineShape<Engine, Out>;
    using Guard = TileGuard<typename Engine::Tile>;
    extern __shared__ __align__(128) char shared[];
    const Packing& packing = job.packing;
    const Shape shape(packing);
    const Walk<Shape::targets, Shape::sources> walk(job);
    const int chunks = packing.chunks();
    const int warp_offset = threadIdx.x / warp_size * Shape::warp_targets;

    const auto extras = [&](int stage) { return shared + stage * shape.stage_bytes; };
    const auto thresholds = [&](int stage) { return extras(stage) + Shape::extra_bytes; };
    const auto sources = [&](int stage) { return thresholds(stage) + Shape::guard_bytes; };
    const auto targets = [&](int stage) { return extras(stages) + (chunks == 1 ? 0 : stage * shape.target_bytes); };
    Out out;
    const auto fetch = [&](int stage, int turn, int chunk) {
        if (turn >= walk.turns) return;
        const Index source = walk.first_source(turn);
        const int point_bytes = packing.dims_in(chunk) * packing.value_bytes;
        copy_async<Shape::threads>(sources(stage),
                                   job.sources + packing.offset(Packing::padded(job.source_count), chunk, source),
                                   Shape::sources * point_bytes);
        if (chunks > 1 || turn == 0) {
            copy_async<Shape::threads>(
                targets(stage),
                job.targets + packing.offset(Packing::padded(job.target_count), chunk, walk.first_target),
                Shape::targets * point_bytes);
        }
        if (chunk == chunks - 1) {
            if constexpr (is_wide<Out>) {
                out.fetch(job, extras(stage), turn, source);
            } else {
                copy_async<Shape::threads>(extras(stage), job.extras + source * Out::extra_bytes, Shape::extra_bytes);
            }
            if constexpr (Shape::guard_bytes > 0) {
                copy_async<Shape::threads>(thresholds(stage), job.source_thresholds + source * Guard::source_bytes,
                                           Shape::guard_bytes);
            }
        }
        __pipeline_commit();
    };

    int stage = stages - 1;
    // Waits for a chunk, starts the copy of the next into the buffer that all warps have now left, and adds it in.
    const auto add_chunk = [&](typename Engine::Tile& tile, int turn, int chunk) {
        __pipeline_wait_prior(0);
        __syncthreads();
        if constexpr (stages == 1) {
            fetch(0, turn, chunk);
            __syncthreads();
        } else {
            const bool last = chunk == chunks - 1;
            fetch(stage, last ? turn + 1 : turn, last ? 0 : chunk + 1);
            stage ^= 1;
        }
        const int dims = packing.dims_in(chunk);
        Engine::multiply(job, tile, targets(stage) + warp_offset * dims * packing.value_bytes, sources(stage), dims);
    };

    const Guard guard(job, walk.first_target + warp_offset);
    if constexpr (stages == 2) fetch(0, 0, 0);
    for (int turn = 0; turn < walk.turns; ++turn) {
        typename Engine::Tile tile;
        tile.clear();
        if constexpr (Engine::adds_by_chunk) {
            add_chunk(tile, turn, 0);
            for (int chunk = 1; chunk < chunks; ++chunk) {
                typename Engine::Tile part;
                part.clear();
                add_chunk(part, turn, chunk);
                tile.add(part);
            }
        } else {
            for (int chunk = 0; chunk < chunks; ++chunk) add_chunk(tile, turn, chunk);
        }
        if (guard.to_distances(tile, thresholds(stage))) {
            guard.redo(job, tile, thresholds(stage), walk.first_target + warp_offset, walk.first_source(turn));
        }
        out.take(job, tile, extras(stage), walk.first_target + warp_offset, walk.first_source(turn));
    }
    out.finish(job, walk.first_target + warp_offset);
}

template <class Engine, class Out>
PairKernel pipelined_kernel_for(const PairJob& job) {
    using Shape = PipelineShape<Engine, Out>;
    const Shape shape(job.packing);
    const auto* function = reinterpret_cast<const void*>(pipelined_pairs<Engine, Out>);
    return {function,       Shape::threads, shape.shared_bytes(),
            Shape::targets, Shape::sources, shape.second_buffer_bytes()};
}

template <class Engine>
PairKernel pipelined_kernel(const PairJob& job) {
    return with_output<typename Engine::Tile>(
        job, [&]<class Out>(std::type_identity<Out>) { return pipelined_kernel_for<Engine, Out>(job); });
}

}  // namespace mercer::cuda
