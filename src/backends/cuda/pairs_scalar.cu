// Pairs on the multiply-add units: squared differences, or float32 products that cannot be split. A thread owns
// 4 targets and 16 sources (8 in float64). Bound by instruction issue: two per coordinate for differences.

#include "backends/cuda/pipeline.cuh"

namespace mercer::cuda {
namespace {

template <class T, Kind kind>
struct ScalarEngine {
    using Tile = WarpTile<T, 2, sizeof(T) == 4 ? 8 : 4, kind>;
    static constexpr bool adds_by_chunk = sizeof(T) == 4;
    static constexpr int blocks_per_multiprocessor = 2;

    __device__ __forceinline__ static void multiply(Tile& tile, const char* targets, const char* sources, int dims) {
        const T* rows = reinterpret_cast<const T*>(targets) + scalar_slot(lane_row());
        const T* columns = reinterpret_cast<const T*>(sources);
        // The first coordinate stands apart, so that the compiler can fold the clearing of the tile into it.
        add_coordinate(tile, rows, columns, dims);
#pragma unroll 1
        for (int k = 1; k < dims; ++k)
            add_coordinate(tile, rows + k * Packing::group, columns + k * Packing::group, dims);
    }

    __device__ __forceinline__ static void add_coordinate(Tile& tile, const T* rows, const T* columns, int dims) {
        const int group_size = Packing::group * dims;
        T own[Tile::row_tiles][2];
#pragma unroll
        for (int m = 0; m < Tile::row_tiles; ++m) {
            own[m][0] = rows[m * group_size];
            own[m][1] = rows[m * group_size + scalar_slot(8)];
        }
#pragma unroll
        for (int n = 0; n < Tile::column_tiles; n += 2) {
            const auto four = FourColumns<T>::load(columns + n / 2 * group_size);
#pragma unroll
            for (int i = 0; i < 8 * Tile::row_tiles; ++i) {
                const int m = i / 8;
                const int half = i / 4 % 2;
                const int e = i % 4;
                const T a = own[m][e / 2];
                const T b = four.values[2 * half + e % 2];
                T& sum = tile.values[m][n + half][e];
                sum = kind == Kind::distance ? fma(a - b, a - b, sum) : fma(a, b, sum);
            }
        }
    }
};

}  // namespace

PairKernel scalar_kernel(const PairJob& job) {
    if (job.dtype == DType::float64) return pipelined_kernel<ScalarEngine<double, Kind::distance>>(job);
    if (job.method == Method::differences) return pipelined_kernel<ScalarEngine<float, Kind::distance>>(job);
    return pipelined_kernel<ScalarEngine<float, Kind::dot_product>>(job);
}

}  // namespace mercer::cuda
