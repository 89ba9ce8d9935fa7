#pragma once

#include "backends/cuda/pairs/kernel_ops.hpp"

namespace mercer::cuda {

/// out = in × weights on the tensor cores, as a block of the linear kernel by `Method::split_products`. Returns false,
/// with `out` unwritten, where that would be slower than the library's float32 product, or coarser for a net.
/// It takes a copy of both factors as working memory.
bool try_split_product(const CudaKernelOps& kernels, MatrixView in, MatrixView weights, MutableMatrixView out);

}  // namespace mercer::cuda
