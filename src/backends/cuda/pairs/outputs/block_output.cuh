#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {

/// Kernel values to memory. Each store instruction of a warp fills whole 32-byte sectors, the mirrored ones too.
template <class TileType>
class StoredBlock {
    using T = typename TileType::T;
    struct alignas(2 * sizeof(T)) Two {
        T values[2];
    };

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index first_source) {
        tile.apply(job.profile);
        const Index row = first_target + lane_row();
        if constexpr (Tile::kind == Kind::pair_factor) {
            const T* row_factors = static_cast<const T*>(job.target_factors) + row;
            const T* column_factors = reinterpret_cast<const T*>(extras) + lane_column();
            tile.for_each_quad([&](T(&quad)[4], int m, int n) {
                for (int e = 0; e < 4; ++e) {
                    quad[e] = fmin(quad[e] * row_factors[16 * m + 8 * (e / 2)] * column_factors[8 * n + e % 2], T(1));
                }
            });
        }

        const Index column = first_source + lane_column();
        const Index stride = job.out_stride;
        T* direct = static_cast<T*>(job.out) + row * stride + column;
        T* mirrored = static_cast<T*>(job.out) + column * stride + row;
        const Index end_target = first_target + 16 * Tile::row_tiles;
        const bool plain = end_target <= job.target_count &&
                           first_source + 8 * Tile::column_tiles <= job.source_count &&
                           (!job.symmetric || end_target <= first_source) && stride % 2 == 0 &&
                           reinterpret_cast<std::uintptr_t>(job.out) % sizeof(Two) == 0;
        if (plain) {
            tile.for_each_quad([&](T(&quad)[4], int m, int n) {
                for (int h = 0; h < 2; ++h) {
                    *reinterpret_cast<Two*>(direct + (16 * m + 8 * h) * stride + 8 * n) = {quad[2 * h],
                                                                                           quad[2 * h + 1]};
                }
                if (!job.symmetric) return;
                for (int e = 0; e < 4; ++e) mirrored[(8 * n + e % 2) * stride + 16 * m + 8 * (e / 2)] = quad[e];
            });
            return;
        }
        const auto within_tile = [](Index distance) {
            return static_cast<int>(max(min(distance, Index{1024}), Index{-1024}));
        };
        const int rows_left = within_tile(job.target_count - row);
        const int columns_left = within_tile(job.source_count - column);
        const int above_diagonal = job.symmetric ? within_tile(column - row) : 1024;
        tile.for_each_quad([&](T(&quad)[4], int m, int n) {
            for (int e = 0; e < 4; ++e) {
                const int i = 16 * m + 8 * (e / 2);
                const int j = 8 * n + e % 2;
                if (i >= rows_left || j >= columns_left || i - j > above_diagonal) continue;
                direct[i * stride + j] = quad[e];
                if (job.symmetric) mirrored[j * stride + i] = quad[e];
            }
        });
    }

    __device__ void finish(const PairJob&, Index) const {}
};

}  // namespace mercer::cuda
