#pragma once

#include "backends/cuda/pairs/kernel_ops.hpp"

namespace mercer::cuda {

/// `add_sums` for a guarded Gaussian of which few rows lie far out. The others meet each other in the factored form,
/// which is up to twice as fast. Returns false, and does nothing, where that would not pay or would take more than
/// `spare_bytes`.
bool try_sums_with_far_rows_aside(const CudaKernelOps& kernels, const Gpu& gpu, Index spare_bytes,
                                  const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                  MatrixView weights, MutableMatrixView out);

}  // namespace mercer::cuda
