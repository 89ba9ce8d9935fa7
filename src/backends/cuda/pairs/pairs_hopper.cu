#include "backends/cuda/pairs/engines/hopper_engine.cuh"

namespace mercer::cuda {

PairKernel hopper_split_kernel(const PairJob& job, const Gpu& gpu) {
    return decays(job.profile.shape) ? hopper::kernel_of_kind<Kind::pair_factor>(job, gpu)
                                     : hopper::kernel_of_kind<Kind::dot_product>(job, gpu);
}

bool hopper_code_is_loaded() {
    // For any other target the kernel is empty, and so has no barriers.
    cudaFuncAttributes attributes{};
    check(
        cudaFuncGetAttributes(&attributes, hopper::hopper_pairs<OneSum<hopper::HopperTile<Kind::pair_factor>>, false>),
        "loading its code");
    return attributes.sharedSizeBytes > 0;
}

}  // namespace mercer::cuda
