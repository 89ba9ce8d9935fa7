// Float32 log-sums and float64 sums in few dimensions, for the Gaussian and the Matérn profiles in closed form.

#include <cuda/std/limits>

#include "backends/cuda/pairs/engines/few_dims.cuh"

namespace mercer::cuda {
namespace {

constexpr int threads = 128;
constexpr int per_thread = 3;

/// Never fused, so that both passes over a tile round alike.
__device__ __forceinline__ float weighted(float exponent, float log_weight) { return __fadd_rn(exponent, log_weight); }

// The weights are log₂ weights. A target's terms are measured from an exponent that it has met, so none that counts
// underflows. Only a tile whose sum grows large looks for a new one. Bound by instruction issue.
template <int Dims, class Shape>
__global__ void __launch_bounds__(threads) few_dims_log_sum(const __grid_constant__ PairJob job) {
    constexpr float largest_sum = 0x1p16F;
    const FewDimsPairs<float, Dims, threads, per_thread, Metric::squared> pairs(job);
    const Shape phi(job.profile);
    double totals[per_thread] = {};
    float shifts[per_thread];
    for (float& shift : shifts) shift = ::cuda::std::numeric_limits<float>::lowest();

    for (int turn = 0; turn < pairs.turns(); ++turn) {
        pairs.stage(job, turn);
        float sums[per_thread];
#pragma unroll 1
        for (bool is_shifted = false;; is_shifted = true) {
            for (float& sum : sums) sum = 0;
            pairs.for_each_pair([&](int t, float s, float log_weight, int) {
                const float exponent = phi.exponent(s);
                sums[t] += phi.factor(exponent) * fast_exp2(weighted(exponent, log_weight) - shifts[t]);
            });
            bool fits = true;
            for (const float sum : sums) fits &= sum < largest_sum;
            if (fits || is_shifted) break;

            float largest[per_thread];
            for (int t = 0; t < per_thread; ++t) largest[t] = shifts[t];
            pairs.for_each_pair([&](int t, float s, float log_weight, int) {
                largest[t] = fmaxf(largest[t], weighted(phi.exponent(s), log_weight));
            });
#pragma unroll
            for (int t = 0; t < per_thread; ++t) {
                if (largest[t] > shifts[t]) totals[t] *= fast_exp2(shifts[t] - largest[t]);
                shifts[t] = largest[t];
            }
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
