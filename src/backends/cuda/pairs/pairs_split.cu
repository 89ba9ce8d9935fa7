#include "backends/cuda/pairs/engines/split_engine.cuh"

namespace mercer::cuda {

PairKernel split_tensor_kernel(const PairJob& job) {
    if (job.is_guarded()) return pipelined_kernel<SplitEngine<Kind::guarded>>(job);
    return decays(job.profile.shape) ? pipelined_kernel<SplitEngine<Kind::pair_factor>>(job)
                                     : pipelined_kernel<SplitEngine<Kind::dot_product>>(job);
}

}  // namespace mercer::cuda
