#pragma once

#include "ops/smo_ops.hpp"

// The launches behind `CudaSmoOps`, each with a block per problem.

namespace mercer::cuda {

inline constexpr int largest_working_set = 1024;

void launch_measure(const DualBatch& batch);
void launch_select(const DualBatch& batch);
void launch_optimise(const DualBatch& batch);
void launch_list_coefficients(const DualBatch& batch, int piece, int pieces);

}  // namespace mercer::cuda
