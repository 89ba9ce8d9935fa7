// A warp packs eight points, four lanes to a point, and sums their squared norms on the way. Bound by memory.
// Few points of many chunks would be bound by latency, so there the warps of a block share the chunks of eight.

#include <cuda_fp16.h>

#include <limits>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/pairs/packing.hpp"

namespace mercer::cuda {
namespace {

constexpr int lanes_per_point = 4;

template <class T>
struct Destination {
    char* coordinates;
    char* swapped;  ///< If there is one, coordinate k is also written at its neighbour's place there.
    T* factors;
    T* thresholds;
    Index* list;
};

/// One point of a group, in one chunk.
struct Place {
    Index group;  ///< The byte at which the group begins.
    int dims;
    int p;
};

template <class T>
__device__ double coordinate(const KernelPlan& plan, const MatrixView& points, Index row, Index k) {
    if (k >= plan.dims) return 0;
    const Index col = plan.splits_coordinates() ? k / 2 : k;
    constexpr double limit = std::numeric_limits<T>::max() / 2;
    const double offset = points(row, col) - (plan.centre == nullptr ? 0 : plan.centre[col]);
    const double value = fmin(fmax(offset * plan.stretch, -limit), limit);
    return plan.splits_coordinates() && k % 2 == 1 ? value - static_cast<T>(value) : value;
}

// These write a lane's share of the coordinates at(k), and return its share of the metric's form <a, a> as stored.

template <class T, class At>
__device__ double store_whole(Engine engine, const Destination<T>& out, Place place, At at) {
    const auto store = [&](char* coordinates, int k, T value) {
        // For the tensor cores, lane 4 (p mod 8) + (k mod 4) finds points p and p + 8 side by side.
        const int p = place.p;
        const int slot = engine == Engine::scalar ? k * Packing::group + scalar_slot(p)
                                                  : k / 4 * 64 + (p % 8 * 4 + k % 4) * 2 + p / 8;
        reinterpret_cast<T*>(coordinates + place.group)[slot] = value;
    };
    double form = 0;
#pragma unroll 4
    for (int k = threadIdx.x % lanes_per_point; k < place.dims; k += lanes_per_point) {
        const auto value = static_cast<T>(at(k));
        store(out.coordinates, k, value);
        if (out.swapped != nullptr) store(out.swapped, k ^ 1, value);
        form += static_cast<double>(value) * (out.swapped == nullptr ? value : static_cast<T>(at(k ^ 1)));
    }
    return form;
}

/// `together` are the lanes that call this at once.
template <class T, class At>
__device__ double store_split(SplitGrid grid, const Destination<T>& out, Place place, unsigned together, At at) {
    constexpr int runs = SplitGrid::chunk_dims / 8;
    const int lane_offset = threadIdx.x % lanes_per_point * 2;
    double values[runs][2];
    double squares = 0;
#pragma unroll
    for (int i = 0; i < 2 * runs; ++i) {
        const double value = values[i / 2][i % 2] = at(i / 2 * 8 + lane_offset + i % 2);
        squares += value * value;
    }
    for (int distance = 1; distance < lanes_per_point; distance *= 2)
        squares += __shfl_xor_sync(together, squares, distance);
    const double step = grid.step(squares);

    double form = 0;
#pragma unroll
    for (int run = 0; run < runs; ++run) {
        if (run * 8 >= place.dims) break;
        const auto [x, y] = values[run];
        const __half2 high = __floats2half2_rn(SplitGrid::nearest(x, step), SplitGrid::nearest(y, step));
        const __half2 low = __floats2half2_rn(x - __low2float(high), y - __high2float(high));
        const auto store = [&](char* coordinates, __half2 high_part, __half2 low_part) {
            auto* slot = reinterpret_cast<__half2*>(coordinates + place.group) +
                         split_slot(place.dims, place.p, run * 8 + lane_offset) / 2;
            slot[0] = high_part;
            slot[high_to_low / 2] = low_part;
        };
        store(out.coordinates, high, low);
        if (out.swapped != nullptr) store(out.swapped, __lowhigh2highlow(high), __lowhigh2highlow(low));
        const double first = static_cast<double>(__low2float(high)) + __low2float(low);
        const double second = static_cast<double>(__high2float(high)) + __high2float(low);
        form += out.swapped == nullptr ? first * first + second * second : 2 * first * second;
    }
    return form;
}

template <class T, int Ways>
__global__ void pack_points(const __grid_constant__ KernelPlan plan, Packing packing, SplitGrid grid, MatrixView points,
                            RowChoice rows, Destination<T> out) {
    const Index padded = Packing::padded(rows.count);
    const int way = threadIdx.x / warp_size % Ways;
    const bool leads = way == 0 && threadIdx.x % lanes_per_point == 0;
    const Index first = (grid_index() / (Ways * warp_size) * warp_size + threadIdx.x % warp_size) / lanes_per_point;
    for (Index i = first; i < padded; i += grid_stride() / (Ways * lanes_per_point)) {
        // Padding repeats the last point, so that it is as harmless as any other.
        const Index chosen = min(i, rows.count - 1);
        const Index row = rows.list == nullptr ? chosen : rows.list[chosen];
        const int p = static_cast<int>(i % Packing::group);
        const auto store = [&](unsigned together, auto at) {
            double form = 0;
            for (int chunk = way; chunk < packing.chunks(); chunk += Ways) {
                const Place place{packing.offset(padded, chunk, i - p), packing.dims_in(chunk), p};
                const auto in_chunk = [&](int k) { return at(Index{chunk} * packing.chunk_dims + k); };
                form += packing.engine == Engine::split_tensor ? store_split(grid, out, place, together, in_chunk)
                                                               : store_whole(packing.engine, out, place, in_chunk);
            }
            return form;
        };
        double form = store(all_lanes, [&](Index k) { return coordinate<T>(plan, points, row, k); });
        if constexpr (Ways > 1) {
            __shared__ double forms[Ways][warp_size];
            __syncthreads();
            forms[way][threadIdx.x % warp_size] = form;
            __syncthreads();
            form = 0;
            for (const auto& of_way : forms) form += of_way[threadIdx.x % warp_size];
        }
        const double norm = lane_sum(form, lanes_per_point) / 2;
        if (leads) out.factors[i] = plan.is_factored() ? static_cast<T>(exp2(-norm)) : 1;
        if (!plan.is_guarded()) continue;

        const bool fits = norm <= Guard::largest_norm;
        const unsigned too_far = __ballot_sync(all_lanes, !fits);
        if (!fits) store(too_far, [](Index) { return 0.0; });
        if (!leads) continue;
        out.thresholds[guard_slot(i)] = fits ? static_cast<T>(norm) : 0;
        out.thresholds[guard_slot(i) + Packing::group] = i == chosen ? plan.guard.threshold(norm) : -INFINITY;
        if (out.list != nullptr) out.list[i] = row;
    }
}

}  // namespace

PackedPoints pack(const Gpu& gpu, const KernelPlan& plan, SplitGrid grid, MatrixView points, RowChoice rows) {
    if (rows.count == 0) return {};
    const Packing packing = Packing::of(plan.method, plan.dtype, plan.dims);
    const Index padded = Packing::padded(rows.count);
    const Index bytes = padded * packing.dims * packing.value_bytes;
    PackedPoints packed{rows.count, allocate(gpu, bytes), plan.swaps_coordinates() ? allocate(gpu, bytes) : nullptr,
                        allocate(gpu, padded * size_of(plan.dtype))};
    if (plan.is_guarded()) {
        packed.thresholds = allocate(gpu, 2 * padded * size_of(plan.dtype));
        packed.points = points;
        if (rows.list != nullptr) packed.list = allocate_array<Index>(gpu, padded);
    }
    with_type(plan.dtype, [&]<class T>(T) {
        const Destination<T> out{static_cast<char*>(packed.coordinates.get()), static_cast<char*>(packed.swapped.get()),
                                 static_cast<T*>(packed.norms.get()), static_cast<T*>(packed.thresholds.get()),
                                 static_cast<Index*>(packed.list.get())};
        constexpr int ways = default_threads / warp_size;
        const bool shares = packing.chunks() > 1 && padded <= 32 * gpu.multiprocessors;
        (shares
             ? pack_points<T, ways>
             : pack_points<
                   T, 1>)<<<blocks_for(padded * lanes_per_point * (shares ? ways : 1)), default_threads, 0, stream()>>>(
            plan, packing, grid, points, rows, out);
    });
    check_launch("packing points");
    return packed;
}

}  // namespace mercer::cuda
