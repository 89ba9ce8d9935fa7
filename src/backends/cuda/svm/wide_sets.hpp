#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/svm/dual_batch.hpp"

// SMO's steps are serial, and keep one multiprocessor busy. So a lone problem can take a working set of thousands of
// variables instead, and the whole GPU moves all of them in each step.

namespace mercer::cuda {

/// Its kernel values about fill an H100's shared memory and L2 cache.
inline constexpr int widest_working_set = 4096;

/// A wide set's kernel values in float32, whatever their own type: centred on the set's mean in feature space, which
/// changes no step that keeps the sum of the coefficients, and scaled to a mean diagonal of 1.
struct WideBlock {
    int size = 0;
    int stride = 0;  ///< A multiple of 32. The rows are padded with zeros.
    float* values = nullptr;
    double* scale = nullptr;  ///< What they were divided by.
    bool* waits = nullptr;    ///< For each member: whether it stays at 0, because one just like it can move instead.
};

void select_wide(const Gpu& gpu, const DualBatch& batch);
/// Gradients that differ by less than `alike` count as the same.
void fill_wide_block(const Gpu& gpu, const DualBatch& batch, double alike, const WideBlock& block);
void optimise_wide(const Gpu& gpu, const DualBatch& batch);

}  // namespace mercer::cuda
