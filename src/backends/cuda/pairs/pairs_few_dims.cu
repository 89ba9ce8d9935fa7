// One float32 sum by differences, in up to four dimensions. A thread keeps three targets in registers (two if there
// are few), and every lane reads the same sources from shared memory. Bound by instruction issue, two per coordinate
// and about three more per pair, or by the special-function units where the profile takes a root.

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {
namespace {

constexpr int tile_sources = 64;

template <int Dims, Metric metric>
__device__ float distance(const float (&target)[Dims], const FourColumns<float> (&sources)[Dims], int source) {
    float sum = 0;
#pragma unroll
    for (int k = 0; k < Dims; ++k) {
        const float difference = target[k] - sources[k].values[source];
        const float term = metric == Metric::squared ? difference * difference : fabsf(difference);
        sum = k == 0 ? term : sum + term;
    }
    return sum;
}

/// A table in shared memory. Eight lanes read at once, so each piece has up to eight copies, in different banks.
template <ProfileShape Shape>
class SharedTable {
public:
    static constexpr ProfileShape shape = Shape;

    /// 0 if the table is too large.
    static constexpr int copies(const Profile& profile) {
        // Four blocks then share a multiprocessor of Hopper.
        constexpr int most_pieces = 55 * 1024 / sizeof(Piece<float>);
        int count = 8;
        while (count * (profile.table.single.last + 1) > most_pieces) count /= 2;
        return count;
    }
    static constexpr int bytes(const Profile& profile) {
        return copies(profile) * (profile.table.single.last + 1) * sizeof(Piece<float>);
    }

    /// It is ready after the block's next barrier.
    __device__ explicit SharedTable(const Profile& profile)
        : table_(profile.table.single), gain_(static_cast<float>(profile.gain)), copies_(copies(profile)) {
        extern __shared__ Piece<float> pieces[];
        for (int i = threadIdx.x; i < copies_ * (table_.last + 1); i += blockDim.x)
            pieces[i] = table_.on_gpu[i / copies_];
        local_ = pieces + threadIdx.x % copies_;
    }

    __device__ float value(float s) const {
        const float t = gain_ * s;
        const float4 piece = reinterpret_cast<const float4&>(local_[table_.index_of(t) * copies_]);
        const float held = table_.polynomial({piece.x, piece.y, piece.z, piece.w}, table_.place_of(t));
        return has_tail(Shape) ? fast_exp2(held) : held;
    }

private:
    Pieces<float> table_;
    float gain_;
    int copies_;
    const Piece<float>* local_;
};

/// An exponential of a root takes two special-function operations and little else, so the multiply-add units take one
/// exponential in six.
template <class Shape>
__device__ __forceinline__ float value_of(const Shape& phi, float s, int turn) {
    if constexpr (Shape::shape == ProfileShape::exponential) {
        if (turn % 6 == 5) {
            const float exponent = phi.exponent(s);
            const float power = series_exp2(exponent);
            return exponent < Exp2<float>::lowest ? 0 : power;
        }
    }
    return phi.value(s);
}

template <int Dims, int threads, int per_thread, Metric metric, class Shape>
__global__ void __launch_bounds__(threads) few_dims_sum(const __grid_constant__ PairJob job) {
    const Walk<threads * per_thread, tile_sources> walk(job);
    const Shape phi(job.profile);
    float targets[per_thread][Dims];
#pragma unroll
    for (int t = 0; t < per_thread; ++t) {
        const int p = threadIdx.x % Packing::group;
        const Index group = walk.first_target + t * threads + threadIdx.x - p;
        for (int k = 0; k < Dims; ++k) {
            targets[t][k] =
                reinterpret_cast<const float*>(job.targets)[group * Dims + k * Packing::group + scalar_slot(p)];
        }
    }

    Total<float> totals[per_thread];
    for (int turn = 0; turn < walk.turns; ++turn) {
        // Points and weights are shuffled alike within a group, which a sum does not mind.
        const Index first = walk.first_source(turn);
        const auto* points = reinterpret_cast<const FourColumns<float>*>(job.sources) + first / 4 * Dims;
        const auto* weights = reinterpret_cast<const FourColumns<float>*>(job.extras) + first / 4;
        __shared__ FourColumns<float> staged_points[tile_sources / 4 * Dims];
        __shared__ FourColumns<float> staged_weights[tile_sources / 4];
        __syncthreads();
        for (int i = threadIdx.x; i < tile_sources / 4 * Dims; i += threads) staged_points[i] = points[i];
        if (threadIdx.x < tile_sources / 4) staged_weights[threadIdx.x] = weights[threadIdx.x];
        __syncthreads();
        points = staged_points;
        weights = staged_weights;
        float sums[per_thread] = {};
#pragma unroll 1
        for (int group = 0; group < tile_sources / Packing::group; ++group, points += 4 * Dims, weights += 4) {
#pragma unroll
            for (int quarter = 0; quarter < 4; ++quarter) {
                FourColumns<float> sources[Dims];
                for (int k = 0; k < Dims; ++k) sources[k] = points[4 * k + quarter];
                const FourColumns<float> four_weights = weights[quarter];
#pragma unroll
                for (int i = 0; i < 4 * per_thread; ++i) {
                    const int t = i % per_thread;
                    const int source = i / per_thread;
                    sums[t] = fma(value_of(phi, distance<Dims, metric>(targets[t], sources, source), i),
                                  four_weights.values[source], sums[t]);
                }
            }
        }
#pragma unroll
        for (int t = 0; t < per_thread; ++t) totals[t].add(sums[t]);
    }
#pragma unroll
    for (int t = 0; t < per_thread; ++t)
        partial_sum(job, 0, walk.first_target + t * threads + threadIdx.x) = totals[t].value();
}

template <int Dims, int threads, int per_thread, Metric metric, class Shape>
PairKernel kernel_of(const Profile& profile) {
    constexpr int targets = threads * per_thread;
    if constexpr (Shape::shape == ProfileShape::log_table || Shape::shape == ProfileShape::table) {
        using Shared = SharedTable<Shape::shape>;
        const auto* function = reinterpret_cast<const void*>(few_dims_sum<Dims, threads, per_thread, metric, Shared>);
        if (Shared::copies(profile) > 0) return {function, threads, Shared::bytes(profile), targets, tile_sources};
    }
    return {reinterpret_cast<const void*>(few_dims_sum<Dims, threads, per_thread, metric, Shape>), threads, 0, targets,
            tile_sources};
}

template <int Dims, int threads, int per_thread>
PairKernel kernel_for(const PairJob& job) {
    if constexpr (Dims < few_dims) {
        if (job.packing.dims > Dims) return kernel_for<Dims + 1, threads, per_thread>(job);
    }
    if (job.profile.metric == Metric::absolute) {
        return with_profile_among<float, ProfileShape::gaussian, ProfileShape::exponential>(
            job.profile, [&]<class Shape>(Shape) {
                return kernel_of<Dims, threads, per_thread, Metric::absolute, Shape>(job.profile);
            });
    }
    return with_decaying_profile<float>(job.profile, [&]<class Shape>(Shape) {
        return kernel_of<Dims, threads, per_thread, Metric::squared, Shape>(job.profile);
    });
}

}  // namespace

PairKernel few_dims_kernel(const PairJob& job) {
    return job.target_count <= 256 ? kernel_for<1, 64, 2>(job) : kernel_for<1, 128, 3>(job);
}

}  // namespace mercer::cuda
