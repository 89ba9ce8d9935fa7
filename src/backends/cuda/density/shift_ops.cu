// A step takes a thread per point. A ranked distance takes a block, and is bound by the cache.

#include "ops/density/shift_ops.hpp"

#include <cub/block/block_scan.cuh>
#include <cub/device/device_select.cuh>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"

namespace mercer::cuda {
namespace {

__global__ void take_steps(Climbers climbers, const Index* active, MatrixView sums, bool* goes_on) {
    for (Index j = grid_index(); j < sums.rows(); j += grid_stride()) goes_on[j] = climbers.step(active[j], sums, j);
}

// A radix selection: squared distances order as their 63 bits do. Each pass computes them afresh, and counts the next
// digit of those that begin as the answer does. Once only one is left, a last pass finds it.
constexpr int digit_bits = 11;
constexpr int digits = 1 << digit_bits;
constexpr int digits_per_thread = digits / default_threads;

struct Search {
    unsigned long long prefix;
    unsigned rank;        ///< Among the candidates.
    unsigned candidates;  ///< Those that begin with the prefix.
};

__global__ void __launch_bounds__(default_threads)
    select_distance(MatrixView points, Index first_row, Index rank, double* distances) {
    using Scan = cub::BlockScan<unsigned, default_threads>;
    __shared__ Scan::TempStorage scan_storage;
    __shared__ unsigned counts[digits];
    __shared__ Search narrowed;
    const auto bits_at = [&](Index i) {
        const double distance = squared_distance(points, first_row + blockIdx.x, points, i);
        return static_cast<unsigned long long>(__double_as_longlong(distance));
    };

    Search search{0, static_cast<unsigned>(rank), static_cast<unsigned>(points.rows())};
    int unknown_bits = 63;
    while (unknown_bits > 0 && search.candidates > 1) {
        const int width = min(digit_bits, unknown_bits);
        for (int digit = threadIdx.x; digit < digits; digit += default_threads) counts[digit] = 0;
        __syncthreads();
        for (Index i = threadIdx.x; i < points.rows(); i += default_threads) {
            const unsigned long long leading = bits_at(i) >> (unknown_bits - width);
            if (leading >> width == search.prefix) atomicAdd(&counts[leading & ((1 << width) - 1)], 1);
        }
        __syncthreads();
        unsigned held[digits_per_thread];
        unsigned before[digits_per_thread];
        for (int e = 0; e < digits_per_thread; ++e) held[e] = counts[threadIdx.x * digits_per_thread + e];
        Scan(scan_storage).ExclusiveSum(held, before);
        for (int e = 0; e < digits_per_thread; ++e) {
            if (before[e] <= search.rank && search.rank < before[e] + held[e]) {
                narrowed = {(search.prefix << width) + threadIdx.x * digits_per_thread + e, search.rank - before[e],
                            held[e]};
            }
        }
        __syncthreads();
        search = narrowed;
        unknown_bits -= width;
    }
    for (Index i = threadIdx.x; i < points.rows(); i += default_threads) {
        const unsigned long long bits = bits_at(i);
        if (bits >> unknown_bits == search.prefix) distances[blockIdx.x] = sqrt(__longlong_as_double(bits));
    }
}

/// Small blocks, since one slow pixel holds up all of its block's places.
constexpr int climbing_threads = 64;

// A thread owns a pixel. The lanes of a warp walk their windows in step, so their loads fall in a few cache lines.
// Finding modes is bound by instruction issue, and by the lane that takes the most steps.
__global__ void __launch_bounds__(climbing_threads)
    climb(LuvImage image, PixelWindow window, Range pixels, PixelMode* modes) {
    if (grid_index() >= pixels.count) return;
    const Index pixel = pixels.first + grid_index();
    modes[grid_index()] =
        climb_from(image, window, pixel, [&](const PixelMode& mode, PixelSpan rows, PixelSpan columns) {
            WindowSum sum;
            for (int row = rows.first; row <= rows.last; ++row) {
                const Index start = pixel + Index{row} * image.width;
                const float dy = static_cast<float>(row) - mode.down;
#pragma unroll 4
                for (int column = columns.first; column <= columns.last; ++column) {
                    const float dx = static_cast<float>(column) - mode.right;
                    const Luv neighbour = image[start + column];
                    const bool inside = (dy * dy <= window.spatial * window.spatial - dx * dx) &
                                        (squared_distance(neighbour, mode.colour) <= window.colour * window.colour);
                    const float weight = inside ? 1 : 0;
                    sum.count += weight;
                    sum.differences.down += weight * dy;
                    sum.differences.right += weight * dx;
                    sum.differences.colour.l += weight * (neighbour.l - mode.colour.l);
                    sum.differences.colour.u += weight * (neighbour.u - mode.colour.u);
                    sum.differences.colour.v += weight * (neighbour.v - mode.colour.v);
                }
            }
            return sum;
        });
}

class CudaShiftOps final : public ShiftOps {
public:
    explicit CudaShiftOps(const Gpu& gpu) : gpu_(gpu) {}

    Index advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const override {
        const OnGpu current(gpu_);
        const auto goes_on = allocate_array<bool>(gpu_, sums.rows());
        take_steps<<<blocks_for(sums.rows()), default_threads, 0, stream()>>>(climbers, active, sums, goes_on.get());
        check_launch("shifting points");

        const auto counter = allocate_array<Index>(gpu_, 1);
        std::size_t bytes = 0;
        const auto select = [&](void* scratch) {
            check(cub::DeviceSelect::Flagged(scratch, bytes, active, goes_on.get(), still_active, counter.get(),
                                             sums.rows(), stream()),
                  "listing the points that still move");
        };
        select(nullptr);  // This only sets `bytes`.
        select(allocate(gpu_, static_cast<Index>(bytes)).get());
        Index count = 0;
        download(counter.get(), &count, sizeof(count));
        return count;
    }

    void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const override {
        const OnGpu current(gpu_);
        select_distance<<<rows.count, default_threads, 0, stream()>>>(points, rows.first, rank, distances);
        check_launch("ranking distances");
    }

    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override {
        const OnGpu current(gpu_);
        climb<<<divide_up(pixels.count, climbing_threads), climbing_threads, 0, stream()>>>(image, window, pixels,
                                                                                            modes);
        check_launch("shifting pixels");
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const ShiftOps> make_shift_ops(const Gpu& gpu) { return std::make_shared<const CudaShiftOps>(gpu); }

}  // namespace mercer::cuda
