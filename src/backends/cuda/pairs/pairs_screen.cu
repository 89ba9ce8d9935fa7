#include "backends/cuda/pairs/engines/hopper_engine.cuh"
#include "backends/cuda/pairs/engines/split_engine.cuh"
#include "backends/cuda/pairs/outputs/screen_output.cuh"

namespace mercer::cuda {

PairKernel screen_kernel(const PairJob& job, const Gpu& gpu, bool on_hopper) {
    using Engine = SplitEngine<Kind::dot_product>;
    if (!on_hopper) return pipelined_kernel_for<Engine, Screen<Engine::Tile>>(job);
    using Out = Screen<hopper::HopperTile<Kind::dot_product>>;
    return job.packing.chunks() > 1 ? hopper::kernel_with<Out, true>(job, gpu)
                                    : hopper::kernel_with<Out, false>(job, gpu);
}

}  // namespace mercer::cuda
