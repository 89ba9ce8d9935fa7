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
    constexpr double limit = std::numeric_limits<T>::max() / 2;
    return reinterpret_cast<T*>(group)[place] = static_cast<T>(fmin(fmax(value, -limit), limit));
}

/// With `swapped`, coordinate k is also written at its neighbour's place there.
template <class T>
__global__ void pack_points(KernelPlan plan, Packing packing, MatrixView points, RowChoice rows, char* out,
                            char* swapped, T* factors) {
    const Index padded = Packing::padded(rows.count);
    for (Index i = grid_index() / lanes_per_point; i < padded; i += grid_stride() / lanes_per_point) {
        // Padding repeats the last point, so that it is as harmless as any other.
        const Index chosen = min(i, rows.count - 1);
        const Index row = rows.list == nullptr ? chosen : rows.list[chosen];
        const int p = static_cast<int>(i % Packing::group);
        double form = 0;
        for (int chunk = 0; chunk < packing.chunks(); ++chunk) {
            const Index group = packing.offset(padded, chunk, i - p);
            const int chunk_dims = packing.dims_in(chunk);
#pragma unroll 4
            for (int k = threadIdx.x % lanes_per_point; k < chunk_dims; k += lanes_per_point) {
                const Index col = Index{chunk} * packing.chunk_dims + k;
                double value = 0;
                if (col < plan.dims) {
                    value = (points(row, col) - (plan.centre == nullptr ? 0 : plan.centre[col])) * plan.stretch;
                }
                const double stored = store<T>(packing, out + group, chunk_dims, p, k, value);
                if (swapped != nullptr) store<T>(packing, swapped + group, chunk_dims, p, k ^ 1, value);
                form += stored * (swapped == nullptr ? stored : __shfl_xor_sync(all_lanes, stored, 1));
            }
        }
        form = lane_sum(form, lanes_per_point);
        if (threadIdx.x % lanes_per_point == 0) factors[i] = plan.is_factored() ? static_cast<T>(exp2(-form / 2)) : 1;
    }
}

}  // namespace

PackedPoints pack(const Card& card, const KernelPlan& plan, MatrixView points, RowChoice rows) {
    if (rows.count == 0) return {};
    const Packing packing = Packing::of(plan.method, plan.dtype, plan.dims);
    const Index padded = Packing::padded(rows.count);
    const Index bytes = padded * packing.dims * packing.value_bytes;
    PackedPoints packed{rows.count, allocate(card, bytes), plan.swaps_coordinates() ? allocate(card, bytes) : nullptr,
                        allocate(card, padded * size_of(plan.dtype))};
    with_type(plan.dtype, [&]<class T>(T) {
        pack_points<T><<<blocks_for(padded * lanes_per_point), default_threads, 0, stream()>>>(
            plan, packing, points, rows, static_cast<char*>(packed.coordinates.get()),
            static_cast<char*>(packed.swapped.get()), static_cast<T*>(packed.norms.get()));
    });
    check_launch("packing points");
    return packed;
}

}  // namespace mercer::cuda
