#include "backends/cuda/pairs/engines/hopper_engine.cuh"

namespace mercer::cuda {

PairKernel hopper_guarded_kernel(const PairJob& job, const Gpu& gpu) {
    return hopper::kernel_of_kind<Kind::guarded>(job, gpu);
}

}  // namespace mercer::cuda
