// Float32 log-sums and float64 sums in few dimensions, for the Gaussian and the Matérn profiles in closed form.

#include <cuda/std/limits>

#include "backends/cuda/pairs/engines/few_dims.cuh"

namespace mercer::cuda {
namespace {

constexpr int threads = 128;
constexpr int per_thread = 3;

/// A term's exponent with its weight. The compiler may fuse nothing here, so both passes over a tile round alike.
template <class Shape>
__device__ __forceinline__ float weighted(const Shape& phi, float s, float log_weight) {
    return Shape::shape == ProfileShape::gaussian ? __fmaf_rn(phi.exponent(1), s, log_weight)
                                                  : __fadd_rn(phi.exponent(s), log_weight);
}

// The weights are log₂ weights. A target's terms are measured from an exponent that it has met, so none that counts
// underflows. Only a tile whose sum grows large looks for a new one. Bound by instruction issue.
template <int Dims, class Shape>
__global__ void __launch_bounds__(threads) few_dims_log_sum(const __grid_constant__ PairJob job) {
    constexpr float largest_sum = 0x1p30F;
    const FewDimsPairs<float, Dims, threads, per_thread, Metric::squared> pairs(job);
    const Shape phi(job.profile);
    double totals[per_thread] = {};
    float shifts[per_thread];
    for (float& shift : shifts) shift = ::cuda::std::numeric_limits<float>::lowest();

    for (int turn = 0; turn < pairs.turns(); ++turn) {
        pairs.stage(job, turn);
        float sums[per_thread];
#pragma unroll 1
        for (bool shifts_anew = turn == 0;; shifts_anew = true) {
            if (shifts_anew) {
                float largest[per_thread];
                for (int t = 0; t < per_thread; ++t) largest[t] = shifts[t];
                pairs.for_each_pair([&](int t, float s, float log_weight, int) {
                    largest[t] = fmaxf(largest[t], weighted(phi, s, log_weight));
                });
#pragma unroll
                for (int t = 0; t < per_thread; ++t) {
                    if (largest[t] > shifts[t]) totals[t] *= fast_exp2(shifts[t] - largest[t]);
                    shifts[t] = largest[t];
                }
            }
            for (float& sum : sums) sum = 0;
            pairs.for_each_pair([&](int t, float s, float log_weight, int) {
                sums[t] += phi.factor(phi.exponent(s)) * fast_exp2(weighted(phi, s, log_weight) - shifts[t]);
            });
            bool fits = true;
            for (const float sum : sums) fits &= sum < largest_sum;
            if (fits || shifts_anew) break;
        }
#pragma unroll
        for (int t = 0; t < per_thread; ++t) totals[t] += sums[t];
    }
#pragma unroll
    for (int t = 0; t < per_thread; ++t)
        partial_sum(job, 0, pairs.target(t)) = log(totals[t]) + std::numbers::ln2 * shifts[t];
}

template <class T, class Use>
const void* with_closed_form(const Profile& profile, const Use& use) {
    using enum ProfileShape;
    return with_profile_among<T, gaussian, exponential, matern32, matern52>(profile, use);
}

}  // namespace

PairKernel few_dims_matern_kernel(const PairJob& job) {
    return with_few_dims(job.packing.dims, [&]<int Dims>(std::integral_constant<int, Dims>) {
        const auto log_sum = []<class Shape>(Shape) {
            return reinterpret_cast<const void*>(few_dims_log_sum<Dims, Shape>);
        };
        const auto sum = []<class Shape>(Shape) {
            return reinterpret_cast<const void*>(
                few_dims_sum<double, Dims, threads, per_thread, Metric::squared, Shape>);
        };
        const void* function = job.output == Output::log_sum ? with_closed_form<float>(job.profile, log_sum)
                                                             : with_closed_form<double>(job.profile, sum);
        return PairKernel{function, threads, 0, threads * per_thread, few_dims_sources};
    });
}

}  // namespace mercer::cuda
