#pragma once

#include <memory>

#include "backends/cuda/device/launch.cuh"
#include "ops/sparse_grid/basis_schedule.hpp"

// The two forms of a product with a grid's functions. Slots and weights are in the precision of the packed rows, with
// one column after another.

namespace mercer::cuda {

/// Sums in fixed point, whose bits do not depend on the order of the additions. float64 takes a second, finer limb.
struct FixedSums {
    static constexpr double fine_scale = 1 << 30;

    unsigned long long* limbs;
    const double* bounds;  ///< For each column: no row adds more than this to a slot.
    Index slots;
    int row_bits;

    static constexpr int limbs_for(DType dtype) { return dtype == DType::float32 ? 1 : 2; }

    /// The power of two that brings the largest possible sum under 2^62.
    __device__ double scale(Index column) const {
        int exponent = 0;
        frexp(bounds[column], &exponent);
        return ldexp(1.0, min(62 - row_bits - exponent, 1000));
    }

    template <class T>
    __device__ void add(Index column, Index slot, T value, double scale) const {
        if (value == 0) return;
        constexpr int count = limbs_for(dtype_of<T>);
        unsigned long long* sum = limbs + (column * slots + slot) * count;
        const double scaled = value * scale;
        const long long coarse = __double2ll_rn(scaled);
        atomicAdd(sum, static_cast<unsigned long long>(coarse));
        if constexpr (count == 2) {
            const long long fine = __double2ll_rn((scaled - static_cast<double>(coarse)) * fine_scale);
            atomicAdd(sum + 1, static_cast<unsigned long long>(fine));
        }
    }

    __device__ double total(Index column, Index slot, DType dtype) const {
        if (!isfinite(bounds[column])) return bounds[column];
        const auto* sum = reinterpret_cast<const long long*>(limbs) + (column * slots + slot) * limbs_for(dtype);
        const double fine = dtype == DType::float32 ? 0 : static_cast<double>(sum[1]) / fine_scale;
        return (static_cast<double>(sum[0]) + fine) / scale(column);
    }
};

class BasisKernels {
public:
    virtual ~BasisKernels() = default;

    /// values(j, c) = scale_j Σ_p φ_p(x_j) slots(c, p)
    virtual void evaluate(MatrixView packed, const void* slots, MutableMatrixView values) const = 0;
    /// sums(c, p) += Σ_j φ_p(x_j) weights(c, j). By subspace, the weights include `level_one_product`.
    virtual void accumulate(MatrixView packed, const void* weights, Index columns, const FixedSums& sums) const = 0;
};

std::unique_ptr<const BasisKernels> make_subspace_kernels(const Gpu& gpu, const BasisPlan& plan, DType dtype);
std::unique_ptr<const BasisKernels> make_point_kernels(const Gpu& gpu, const BasisPlan& plan, DType dtype);

template <class T>
std::shared_ptr<T> copy_to_gpu(const Gpu& gpu, const std::vector<T>& values) {
    std::shared_ptr<T> array = allocate_array<T>(gpu, std::ssize(values));
    upload(values.data(), array.get(), std::ssize(values) * sizeof(T));
    return array;
}

/// How many rows a block adds up before it writes, if `blocks` cover the grid: enough blocks to fill the GPU, and
/// sums short enough for float32.
inline Index rows_per_slab(const Gpu& gpu, Index rows, Index blocks) {
    constexpr Index blocks_per_multiprocessor = 12;
    const Index even = divide_up(rows * blocks, blocks_per_multiprocessor * gpu.multiprocessors);
    return round_up(std::clamp<Index>(even, 256, 4096), warp_size);
}

}  // namespace mercer::cuda
