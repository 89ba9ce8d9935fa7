#pragma once

#include <cstdint>

#include "backends/cuda/pairs/packing.hpp"
#include "math/few_dims.hpp"

// The kernels over pairs of points. Each joins an engine, which makes tiles of pair numbers (pairs_*.cu),
// to an output, which turns them into kernel values and sums or stores those (*_outputs.cuh).

namespace mercer::cuda {

enum class Output : std::uint8_t { one_sum, many_sums, wide_sums, mutual_sum, log_sum, gradient, block, screen };

/// `Output::many_sums` takes this many weight columns at once.
inline constexpr int columns_at_once = 16;

/// `Output::wide_sums` is for float32 on Hopper. It splits values and weights into float16 parts.
struct Wide {
    static constexpr int most_columns = 256;
    static constexpr int group_columns = 64;
    static constexpr int tile_sources = 64;
    /// The largest weight of a column, and the largest value in a row of a tile, are brought to this octave.
    static constexpr int octave = 14;
    /// Low parts are multiplied by this, so that they underflow later.
    static constexpr float low_scale = 2048;
    /// What underflow may cost a sum of packed weights, over the sum of its tiles' largest values.
    static constexpr double underflow_error = 0x1p-42;

    static constexpr int width(int columns) { return columns <= 64 ? 64 : columns <= 128 ? 128 : most_columns; }
};

/// A unit of a fixed-point sum's first word, in those of its second.
inline constexpr double second_word_scale = 0x1p32;

struct PairJob {
    Profile profile;
    double factor = 1;  ///< Multiplies the sums.
    DType dtype = DType::float64;
    Output output = Output::one_sum;
    Packing packing;
    Index dims = 0;  ///< Before padding.

    Index target_count = 0;
    Index source_count = 0;
    const char* targets = nullptr;
    const char* sources = nullptr;
    /// What the output needs of each source: its packed weights, or its factor.
    const char* extras = nullptr;
    /// Blocks that share a tile of targets, each taking every `splits`-th tile of sources.
    int splits = 1;
    TileLists lists = {};
    bool symmetric = false;  ///< The targets are the sources, and only the upper triangle is computed.
    const void* target_factors = nullptr;

    // A guarded plan.
    const char* target_thresholds = nullptr;
    const char* source_thresholds = nullptr;
    Originals original_targets = {};
    Originals original_sources = {};
    double stretch = 1;

    // Sums: partials[(split × partial_columns() + column) × padded targets + target].
    int columns = 1;
    double* partials = nullptr;

    MatrixView cofactors = {};  ///< For a gradient.

    // Mutual sums: the sources' own, times `fixed_point_scale`. A second word per source follows all the first.
    const void* target_weights = nullptr;
    const void* source_factors = nullptr;
    unsigned long long* source_sums = nullptr;
    double fixed_point_scale = 1;

    // Blocks and screens.
    void* out = nullptr;
    Index out_stride = 0;

    constexpr bool is_guarded() const { return target_thresholds != nullptr; }
    /// Wide sums add up their tiles' largest values in one more.
    constexpr int partial_columns() const { return output == Output::wide_sums ? columns + 1 : columns; }
};

/// A kernel that is ready to launch, and the shape of its work.
struct PairKernel {
    const void* function = nullptr;
    int threads = 0;
    int shared_bytes = 0;
    int tile_targets = 0;
    int tile_sources = 0;
    int second_buffer_bytes = 0;  ///< The part of `shared_bytes` that Turing's code does without.
};

/// One float32 sum by the squared or absolute metric, in up to `few_dims`.
PairKernel few_dims_kernel(const PairJob& job);
/// Likewise, one float32 log-sum or float64 sum by the squared metric, for the shapes up to `matern52`.
PairKernel few_dims_matern_kernel(const PairJob& job);
/// One sum of a factored Gaussian or a sigmoid by split products, in up to 8 dimensions.
PairKernel short_split_kernel(const PairJob& job);
PairKernel scalar_float_kernel(const PairJob& job);
PairKernel scalar_double_kernel(const PairJob& job);
PairKernel double_tensor_kernel(const PairJob& job, bool hopper);
PairKernel double_guarded_kernel(const PairJob& job);
PairKernel split_tensor_kernel(const PairJob& job);
PairKernel hopper_split_kernel(const PairJob& job, const Gpu& gpu);
PairKernel hopper_guarded_kernel(const PairJob& job, const Gpu& gpu);
/// For split products.
PairKernel screen_kernel(const PairJob& job, const Gpu& gpu, bool on_hopper);
/// For split products, and for distances by differences.
PairKernel wide_kernel(const PairJob& job);

/// Whether the current GPU runs this build's sm_90a code.
bool hopper_code_is_loaded();

}  // namespace mercer::cuda
