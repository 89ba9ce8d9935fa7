#include "backends/cuda/pairs/engines/scalar_engine.cuh"

namespace mercer::cuda {

PairKernel scalar_double_kernel(const PairJob& job) { return scalar_kernel<double>(job); }

}  // namespace mercer::cuda
