#include "backends/cuda/pairs/engines/double_engine.cuh"

namespace mercer::cuda {

PairKernel double_guarded_kernel(const PairJob& job) {
    return pipelined_kernel<DoubleEngine<Kind::guarded, true>>(job);
}

}  // namespace mercer::cuda
