// One float32 sum in few dimensions, under any radial profile. A thread has three targets, or two if there are few.

#include "backends/cuda/pairs/engines/few_dims.cuh"

namespace mercer::cuda {
namespace {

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

template <int Dims, int threads, int per_thread, Metric metric, class Shape>
PairKernel kernel_of(const Profile& profile) {
    constexpr int targets = threads * per_thread;
    if constexpr (Shape::shape == ProfileShape::log_table || Shape::shape == ProfileShape::table) {
        using Shared = SharedTable<Shape::shape>;
        const auto* function =
            reinterpret_cast<const void*>(few_dims_sum<float, Dims, threads, per_thread, metric, Shared>);
        if (Shared::copies(profile) > 0) return {function, threads, Shared::bytes(profile), targets, few_dims_sources};
    }
    return {reinterpret_cast<const void*>(few_dims_sum<float, Dims, threads, per_thread, metric, Shape>), threads, 0,
            targets, few_dims_sources};
}

template <int threads, int per_thread>
PairKernel kernel_for(const PairJob& job) {
    return with_few_dims(job.packing.dims, [&]<int Dims>(std::integral_constant<int, Dims>) {
        if (job.profile.metric == Metric::absolute) {
            return with_profile_among<float, ProfileShape::gaussian, ProfileShape::exponential>(
                job.profile, [&]<class Shape>(Shape) {
                    return kernel_of<Dims, threads, per_thread, Metric::absolute, Shape>(job.profile);
                });
        }
        return with_decaying_profile<float>(job.profile, [&]<class Shape>(Shape) {
            return kernel_of<Dims, threads, per_thread, Metric::squared, Shape>(job.profile);
        });
    });
}

}  // namespace

PairKernel few_dims_kernel(const PairJob& job) {
    return job.target_count <= 256 ? kernel_for<64, 2>(job) : kernel_for<128, 3>(job);
}

}  // namespace mercer::cuda
