#include "backends/cuda/hopper_engine.cuh"

namespace mercer::cuda {

PairKernel hopper_guarded_kernel(const PairJob& job, const Card& card) {
    return hopper::kernel_of_kind<Kind::guarded>(job, card);
}

}  // namespace mercer::cuda
