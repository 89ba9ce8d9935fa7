#include "backends/cuda/pairs/engines/double_engine.cuh"

namespace mercer::cuda {

PairKernel double_tensor_kernel(const PairJob& job, bool hopper) {
    if (!decays(job.profile.shape)) return pipelined_kernel<DoubleEngine<Kind::dot_product, false>>(job);
    return hopper ? pipelined_kernel<DoubleEngine<Kind::pair_factor, true>>(job)
                  : pipelined_kernel<DoubleEngine<Kind::pair_factor, false>>(job);
}

}  // namespace mercer::cuda
