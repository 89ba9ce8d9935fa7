#include "backends/cuda/pairs/engines/scalar_engine.cuh"
#include "backends/cuda/pairs/engines/split_engine.cuh"
#include "backends/cuda/pairs/outputs/wide_output.cuh"

namespace mercer::cuda {
namespace {

/// Offsets in shared memory: two tiles of weights, the targets, and three tiles of sources with their thresholds.
template <class Engine, class Out>
struct Staggered {
    using Shape = PipelineShape<Engine, Out>;

    int point_bytes;

    constexpr int weights(int turn) const { return turn % 2 * Shape::extra_bytes; }
    constexpr int targets() const { return 2 * Shape::extra_bytes; }
    constexpr int thresholds(int turn) const {
        return targets() + Shape::targets * point_bytes + turn % 3 * stage_bytes();
    }
    constexpr int sources(int turn) const { return thresholds(turn) + Shape::guard_bytes; }
    constexpr int bytes() const { return thresholds(0) + 3 * stage_bytes(); }
    constexpr int stage_bytes() const { return Shape::guard_bytes + Shape::sources * point_bytes; }
};

// `pipelined_pairs` for points of one chunk, where making a tile of values takes as long as multiplying it by the
// weights. The two groups of four warps meet half a turn apart, so that one makes values while the other multiplies.
template <class Engine, class Out>
__global__ void __launch_bounds__(Staggered<Engine, Out>::Shape::threads, 1)
    staggered_pairs(const __grid_constant__ PairJob job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    using Shape = typename Staggered<Engine, Out>::Shape;
    using Guard = TileGuard<typename Engine::Tile>;
    extern __shared__ __align__(128) char shared[];
    const int dims = job.packing.dims_in(0);
    const Staggered<Engine, Out> at{dims * 4};
    const Walk<Shape::targets, Shape::sources> walk(job);
    // The shuffle tells the compiler that a warp stays together, so that it can use its uniform registers.
    const int warp = __shfl_sync(all_lanes, threadIdx.x / warp_size, 0);
    const Index first_target = walk.first_target + warp * Shape::warp_targets;
    const Guard guard(job, first_target);
    Out out;

    // Waits for what was fetched last, and then fetches the weights of `turn` and the sources of the one after.
    const auto meet = [&](int turn) {
        __pipeline_wait_prior(0);
        wait_at(1, Shape::threads);
        if (turn >= 0 && turn < walk.turns) out.fetch(job, shared + at.weights(turn), turn, walk.first_source(turn));
        if (turn + 1 >= walk.turns) return;
        const Index source = walk.first_source(turn + 1);
        copy_async<Shape::threads>(shared + at.sources(turn + 1), job.sources + source * at.point_bytes,
                                   Shape::sources * at.point_bytes);
        if constexpr (Shape::guard_bytes > 0) {
            copy_async<Shape::threads>(shared + at.thresholds(turn + 1),
                                       job.source_thresholds + source * Guard::source_bytes, Shape::guard_bytes);
        }
        __pipeline_commit();
    };
    copy_async<Shape::threads>(shared + at.targets(), job.targets + walk.first_target * at.point_bytes,
                               Shape::targets * at.point_bytes);
    __pipeline_commit();
    meet(-1);
    meet(0);

    for (int turn = 0; turn < walk.turns; ++turn) {
        if (warp < 4) meet(turn + 1);
        typename Engine::Tile tile;
        tile.clear();
        Engine::multiply(job, tile, shared + at.targets() + warp * Shape::warp_targets * at.point_bytes,
                         shared + at.sources(turn), dims);
        if (guard.to_distances(tile, shared + at.thresholds(turn))) {
            guard.redo(job, tile, shared + at.thresholds(turn), first_target, walk.first_source(turn));
        }
        auto parts = out.parts_of(job, tile);
        if (warp >= 4) meet(turn + 1);
        out.multiply(job, parts, shared + at.weights(turn), first_target);
    }
    out.finish(job, first_target);
#endif
}

template <class Engine, int Width = Wide::group_columns>
PairKernel kernel_for(const PairJob& job) {
    if constexpr (Width < Wide::most_columns) {
        if (Wide::width(job.columns) > Width) return kernel_for<Engine, 2 * Width>(job);
    }
    using Out = WideSums<typename Engine::Tile, Width>;
    PairKernel kernel = pipelined_kernel_for<Engine, Out>(job);
    if (job.packing.chunks() == 1) {
        kernel.function = reinterpret_cast<const void*>(staggered_pairs<Engine, Out>);
        kernel.shared_bytes = Staggered<Engine, Out>{job.packing.dims_in(0) * 4}.bytes();
    }
    return kernel;
}

}  // namespace

PairKernel wide_kernel(const PairJob& job) {
    if (job.packing.engine == Engine::scalar) return kernel_for<ScalarEngine<float, Kind::distance, 1>>(job);
    if (job.is_guarded()) return kernel_for<SplitEngine<Kind::guarded>>(job);
    return decays(job.profile.shape) ? kernel_for<SplitEngine<Kind::pair_factor>>(job)
                                     : kernel_for<SplitEngine<Kind::dot_product>>(job);
}

}  // namespace mercer::cuda
