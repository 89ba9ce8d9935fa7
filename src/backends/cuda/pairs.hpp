#pragma once

#include <cstdint>

#include "backends/cuda/packing.hpp"

// The kernels over pairs of points. Each joins an engine, which makes tiles of pair numbers (pairs_*.cu),
// to an output, which turns them into kernel values and sums or stores those (*_outputs.cuh).

namespace mercer::cuda {

enum class Output : std::uint8_t { one_sum, many_sums, mutual_sum, log_sum, gradient, block };

/// `Output::many_sums` takes this many weight columns at once.
inline constexpr int columns_at_once = 16;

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

    // Sums: partials[(split × columns + column) × padded targets + target].
    int columns = 1;
    double* partials = nullptr;

    // Mutual sums: the sources' own, times `fixed_point_scale`. A second word per source follows all the first.
    const void* target_weights = nullptr;
    const void* source_factors = nullptr;
    unsigned long long* source_sums = nullptr;
    double fixed_point_scale = 1;

    // Blocks.
    void* out = nullptr;
    Index out_stride = 0;
};

/// A kernel that is ready to launch, and the shape of its work.
struct PairKernel {
    const void* function = nullptr;
    int threads = 0;
    int shared_bytes = 0;
    int tile_targets = 0;
    int tile_sources = 0;
};

/// The most dimensions for `few_dims_kernel`, which gives one float32 sum by the squared or absolute metric.
inline constexpr int few_dims = 4;

PairKernel few_dims_kernel(const PairJob& job);
/// One sum of a factored Gaussian or a sigmoid by split products, in up to 8 dimensions.
PairKernel short_split_kernel(const PairJob& job);
PairKernel scalar_float_kernel(const PairJob& job);
PairKernel scalar_double_kernel(const PairJob& job);
PairKernel double_tensor_kernel(const PairJob& job, bool hopper);
PairKernel split_tensor_kernel(const PairJob& job);
PairKernel hopper_split_kernel(const PairJob& job, const Card& card);

/// Whether the current card runs this build's sm_90a code.
bool hopper_code_is_loaded();

}  // namespace mercer::cuda
