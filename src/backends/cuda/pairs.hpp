#pragma once

#include <cstdint>

#include "backends/cuda/packing.hpp"

// The kernels over pairs of points. Each joins an engine, which makes tiles of pair numbers (pairs_*.cu),
// to an output, which turns them into kernel values and sums or stores those (outputs.cuh).

namespace mercer::cuda {

enum class Output : std::uint8_t { one_sum, many_sums, block };

/// `Output::many_sums` takes this many weight columns at once.
inline constexpr int columns_at_once = 16;

struct PairJob {
    Profile profile;
    Method method = Method::differences;
    DType dtype = DType::float64;
    Output output = Output::one_sum;
    Packing packing;

    Index target_count = 0;
    Index source_count = 0;
    const char* targets = nullptr;
    const char* sources = nullptr;
    /// What the output needs of each source: its packed weights, or its factor.
    const char* extras = nullptr;
    /// Blocks that share a tile of targets, each taking every `splits`-th tile of sources.
    int splits = 1;

    // Sums: partials[(split × columns + column) × padded targets + target].
    int columns = 1;
    double* partials = nullptr;

    // Blocks.
    const void* target_factors = nullptr;
    void* out = nullptr;
    Index out_stride = 0;
    bool symmetric = false;  ///< Only the upper triangle is computed, and it is written twice.
};

/// A kernel that is ready to launch, and the shape of its work.
struct PairKernel {
    const void* function = nullptr;
    int threads = 0;
    int shared_bytes = 0;
    int tile_targets = 0;
    int tile_sources = 0;
};

PairKernel scalar_kernel(const PairJob& job);
PairKernel double_tensor_kernel(const PairJob& job, bool hopper);
PairKernel split_tensor_kernel(const PairJob& job);
PairKernel hopper_split_kernel(const PairJob& job, const Card& card);

/// Whether the current card runs this build's sm_90a code.
bool hopper_code_is_loaded();

}  // namespace mercer::cuda
