#pragma once

#include "ops/svm/dual_batch.hpp"

// The launches behind `CudaSmoOps`.

namespace mercer::cuda {

inline constexpr int largest_working_set = 1024;

void launch_measure(const DualBatch& batch);
void launch_select(const DualBatch& batch);
void launch_optimise(const DualBatch& batch);
void launch_list_coefficients(const DualBatch& batch, int piece, int pieces);
void launch_add_up(const DualBatch& batch, DualSums* sums);
void launch_rescale(const DualBatch& batch, double factor, const double* scales);

}  // namespace mercer::cuda
