// Products that try every point at every row. A thread owns two rows (for Bᵀ) or two points (for B) in registers, and
// the others pass in tiles through shared memory. The speed is bound by arithmetic: three instructions a feature.

#include "backends/cuda/sparse_grid/basis_kernels.cuh"

namespace mercer::cuda {
namespace {

constexpr int tile = 128;
constexpr int owned = 2;

/// Rows or points, with one feature after another.
template <class T>
struct Items {
    const T* places;  ///< A row's coordinates, or a point's shifts.
    const T* slopes;
    Index stride;
    Index count;
    int features;
};

/// One item's number for each feature. Zeros fill it up to `Dims`, and give factors of 1.
template <class T, int Dims>
struct Numbers {
    T at[Dims];

    __device__ void load(const T* first, const Items<T>& items) {
#pragma unroll
        for (int k = 0; k < Dims; ++k) at[k] = k < items.features ? first[k * items.stride] : 0;
    }
    __device__ T operator[](int k) const { return at[k]; }
};

template <class T, int Dims, bool IsPoint>
struct alignas(16) Item {
    Numbers<T, Dims> places;
    Numbers<T, IsPoint ? Dims : 1> slopes;
    T weight;

    __device__ void load(const Items<T>& items, Index i) {
        places.load(items.places + i, items);
        if constexpr (IsPoint) slopes.load(items.slopes + i, items);
    }
};

template <class T, int Dims>
__device__ T product(const Item<T, Dims, false>& row, const Item<T, Dims, true>& point, T value) {
#pragma unroll
    for (int k = 0; k < Dims; ++k) value *= tent(point.slopes[k], point.places[k], row.places[k]);
    return value;
}

template <class T>
struct Job {
    Items<T> held;
    Items<T> others;
    const T* weights;  ///< Of the others.
    Index weight_stride;
    Index slab;  ///< How many of the others a block takes.
    MutableMatrixView values;
    FixedSums sums;
};

template <class T, int Dims, bool OwnsPoints>
__global__ void __launch_bounds__(tile) sum_pairs(Job<T> job) {
    using Other = Item<T, Dims, !OwnsPoints>;
    __shared__ Other passing[tile];
    const Index held_blocks = divide_up(job.held.count, owned * tile);
    const Index first_held = blockIdx.x % held_blocks * owned * tile + threadIdx.x;
    Item<T, Dims, OwnsPoints> held[owned];
#pragma unroll
    for (int q = 0; q < owned; ++q) held[q].load(job.held, min(first_held + q * tile, job.held.count - 1));
    const auto other_at = [&](Index i) {
        Other other;
        other.load(job.others, i);
        other.weight = job.weights[blockIdx.y * job.weight_stride + i];
        return other;
    };

    T sums[owned] = {};
    const Index begin = blockIdx.x / held_blocks * job.slab;
    const Index end = min(begin + job.slab, job.others.count);
    for (Index first = begin; first < end; first += tile) {
        const int count = min(end - first, Index{tile});
        __syncthreads();
        if (threadIdx.x < count) passing[threadIdx.x] = other_at(first + threadIdx.x);
        __syncthreads();
#pragma unroll 2
        for (int i = 0; i < count; ++i) {
            const Other other = passing[i];
#pragma unroll
            for (int q = 0; q < owned; ++q) {
                if constexpr (OwnsPoints) {
                    sums[q] += product(other, held[q], other.weight);
                } else {
                    sums[q] += product(held[q], other, other.weight);
                }
            }
        }
    }
#pragma unroll
    for (int q = 0; q < owned; ++q) {
        const Index i = first_held + q * tile;
        if (i >= job.held.count) return;
        if constexpr (OwnsPoints) {
            job.sums.add(blockIdx.y, i, sums[q], job.sums.scale(blockIdx.y));
        } else {
            set_element(job.values, i, blockIdx.y, sums[q] * job.held.places[job.held.features * job.held.stride + i]);
        }
    }
}

template <class T>
class PointKernels final : public BasisKernels {
public:
    PointKernels(const Gpu& gpu, const BasisPlan& plan)
        : gpu_(gpu),
          slots_(plan.slots),
          shifts_(copy_to_gpu(gpu, std::vector<T>(plan.shifts.begin(), plan.shifts.end()))),
          slopes_(copy_to_gpu(gpu, std::vector<T>(plan.slopes.begin(), plan.slopes.end()))),
          points_{shifts_.get(), slopes_.get(), plan.points(), plan.points(), static_cast<int>(plan.features)} {}

    void evaluate(MatrixView packed, const void* slots, MutableMatrixView values) const override {
        launch<false>({rows_of(packed), points_, static_cast<const T*>(slots), slots_, points_.count, values, {}},
                      values.cols());
    }

    void accumulate(MatrixView packed, const void* weights, Index columns, const FixedSums& sums) const override {
        const Index slab = rows_per_slab(gpu_, packed.cols(), divide_up(points_.count, owned * tile) * columns);
        launch<true>({points_, rows_of(packed), static_cast<const T*>(weights), packed.cols(), slab, {}, sums},
                     columns);
    }

private:
    Items<T> rows_of(MatrixView packed) const {
        return {static_cast<const T*>(packed.data()), nullptr, packed.row_stride(), packed.cols(), points_.features};
    }

    template <bool OwnsPoints>
    void launch(const Job<T>& job, Index columns) const {
        const int features = points_.features;
        const auto kernel = features <= 2   ? sum_pairs<T, 2, OwnsPoints>
                            : features <= 5 ? sum_pairs<T, 5, OwnsPoints>
                                            : sum_pairs<T, BasisPlan::most_tent_features, OwnsPoints>;
        const dim3 blocks(divide_up(job.held.count, owned * tile) * divide_up(job.others.count, job.slab), columns);
        kernel<<<blocks, tile, 0, stream()>>>(job);
    }

    const Gpu& gpu_;
    Index slots_;
    std::shared_ptr<T> shifts_;
    std::shared_ptr<T> slopes_;
    Items<T> points_;
};

}  // namespace

std::unique_ptr<const BasisKernels> make_point_kernels(const Gpu& gpu, const BasisPlan& plan, DType dtype) {
    if (dtype == DType::float32) return std::make_unique<const PointKernels<float>>(gpu, plan);
    return std::make_unique<const PointKernels<double>>(gpu, plan);
}

}  // namespace mercer::cuda
