// A warp packs eight points, four lanes to a point, and sums their squared norms on the way. Bound by memory.

#include <cuda_fp16.h>

#include <limits>

#include "backends/cuda/launch.cuh"
#include "backends/cuda/packing.hpp"

namespace mercer::cuda {
namespace {

constexpr int lanes_per_point = 4;

/// Writes coordinate k of point p of a group, and returns the value as stored.
template <class T>
__device__ double store(const Packing& packing, char* group, int chunk_dims, int p, int k, double value) {
    if (packing.engine == Engine::split_tensor) {
        // Per 8 points and 16 coordinates, four 8 × 8 matrices: two of high parts, then two of low parts.
        auto* place = reinterpret_cast<__half*>(group) + p / 8 * chunk_dims * 16 + k / 16 * 256 + k % 16 / 8 * 64 +
                      p % 8 * 8 + k % 8;
        const __half high = __float2half(static_cast<float>(value));
        const __half low = __float2half(static_cast<float>(value - __half2float(high)));
        place[0] = high;
        place[128] = low;
        return static_cast<double>(__half2float(high)) + __half2float(low);
    }
    // For the tensor cores, lane 4 (p mod 8) + (k mod 4) finds points p and p + 8 side by side.
    const int place = packing.engine == Engine::scalar ? k * Packing::group + scalar_slot(p)
                                                       : k / 4 * 64 + (p % 8 * 4 + k % 4) * 2 + p / 8;
    constexpr double limit = std::numeric_limits<T>::max();
    return reinterpret_cast<T*>(group)[place] = static_cast<T>(fmin(fmax(value, -limit), limit));
}

template <class T>
__global__ void pack_points(KernelPlan plan, Packing packing, const T* points, RowChoice rows, char* out, T* factors) {
    const Index padded = Packing::padded(rows.count);
    for (Index i = grid_index() / lanes_per_point; i < padded; i += grid_stride() / lanes_per_point) {
        const T* point = i < rows.count ? points + (rows.list == nullptr ? i : rows.list[i]) * plan.dims : nullptr;
        const int p = static_cast<int>(i % Packing::group);
        double squares = 0;
        for (int chunk = 0; chunk < packing.chunks(); ++chunk) {
            char* group = out + packing.offset(padded, chunk, i - p);
            const int chunk_dims = packing.dims_in(chunk);
#pragma unroll 4
            for (int k = threadIdx.x % lanes_per_point; k < chunk_dims; k += lanes_per_point) {
                const Index col = Index{chunk} * packing.chunk_dims + k;
                double value = 0;
                if (point != nullptr && col < plan.dims) {
                    value = (point[col] - (plan.centre == nullptr ? 0 : plan.centre[col])) * plan.stretch;
                }
                const double stored = store<T>(packing, group, chunk_dims, p, k, value);
                squares += stored * stored;
            }
        }
        squares = lane_sum(squares, lanes_per_point);
        const bool factored = plan.profile.family == Family::gaussian && plan.method != Method::differences;
        if (threadIdx.x % lanes_per_point == 0) factors[i] = factored ? static_cast<T>(exp2(-squares / 2)) : 1;
    }
}

}  // namespace

PackedPoints pack(const Card& card, const KernelPlan& plan, MatrixView points, RowChoice rows) {
    if (rows.count == 0) return {};
    const Packing packing = Packing::of(plan.method, plan.dtype, plan.dims);
    const Index padded = Packing::padded(rows.count);
    PackedPoints packed{rows.count, allocate(card, padded * packing.dims * packing.value_bytes),
                        allocate(card, padded * size_of(plan.dtype))};
    with_type(plan.dtype, [&]<class T>(T) {
        pack_points<T><<<blocks_for(padded * lanes_per_point), default_threads, 0, stream()>>>(
            plan, packing, static_cast<const T*>(points.data()), rows, static_cast<char*>(packed.coordinates.get()),
            static_cast<T*>(packed.norms.get()));
    });
    check_launch("packing points");
    return packed;
}

}  // namespace mercer::cuda
