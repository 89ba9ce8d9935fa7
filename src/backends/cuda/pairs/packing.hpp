#pragma once

#include <cstdint>

#include "backends/cuda/device/gpu.hpp"
#include "math/product_errors.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer::cuda {

/// The unit that multiplies the points, which decides their order in memory.
enum class Engine : std::uint8_t { scalar, double_tensor, split_tensor };

/// How packed points lie in memory: chunk after chunk of coordinates, and within a chunk, group after group of 16
/// points. A tile of points is then one contiguous run of bytes per chunk, already in the order its engine reads.
struct Packing {
    Engine engine = Engine::scalar;
    int chunk_dims = 0;  ///< In every chunk but the last.
    int value_bytes = 0;
    Index dims = 0;  ///< Padded with zeros to what the engine takes in one instruction.

    static constexpr int group = 16;
    /// Points are padded to a whole number of any kernel's tiles.
    static constexpr Index padded(Index points) { return round_up(points, TileLists::size); }

    static constexpr Packing of(Method method, DType dtype, Index dims) {
        if (method == Method::split_products)
            return {Engine::split_tensor, SplitGrid::chunk_dims, 4, round_up(dims, 16)};
        if (dtype == DType::float32) return {Engine::scalar, 32, 4, dims};
        if (method == Method::products) return {Engine::double_tensor, 16, 8, round_up(dims, 4)};
        return {Engine::scalar, 16, 8, dims};
    }

    constexpr int chunks() const { return static_cast<int>(divide_up(dims, chunk_dims)); }
    constexpr int dims_in(int chunk) const {
        return static_cast<int>(piece_at(Index{chunk} * chunk_dims, chunk_dims, dims).count);
    }
    /// The byte at which a chunk of the points from `first` on begins. `first` is a multiple of `group`.
    constexpr Index offset(Index padded_points, int chunk, Index first) const {
        return (Index{chunk} * chunk_dims * padded_points + first * dims_in(chunk)) * value_bytes;
    }
};

/// Where the scalar engine keeps point p of a group, so that a thread's four columns lie side by side.
constexpr int scalar_slot(int p) { return p % 8 / 2 * 4 + p / 8 * 2 + p % 2; }

/// Where the high part of coordinate k of point p lies among the float16 values of a split chunk. Per 8 points and 16
/// coordinates there are four 8 × 8 matrices: two of high parts, then two of low parts.
constexpr int split_slot(int chunk_dims, int p, int k) {
    return p / 8 * chunk_dims * 16 + k / 16 * 256 + k % 16 / 8 * 64 + p % 8 * 8 + k % 8;
}
inline constexpr int high_to_low = 128;

/// Where a guarded point's norm lies. Its threshold lies one group further on.
constexpr Index guard_slot(Index i) {
    return i / Packing::group * 2 * Packing::group + scalar_slot(static_cast<int>(i % Packing::group));
}

/// `KernelOps::pack`. The norms hold each point's factor: 2^(-<a, a>/2) if the plan is factored, else 1.
PackedPoints pack(const Gpu& gpu, const KernelPlan& plan, SplitGrid grid, MatrixView points, RowChoice rows);

}  // namespace mercer::cuda
