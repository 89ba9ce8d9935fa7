#include "backends/cuda/pairs/engines/scalar_engine.cuh"

namespace mercer::cuda {

PairKernel scalar_float_kernel(const PairJob& job) { return scalar_kernel<float>(job); }

}  // namespace mercer::cuda
