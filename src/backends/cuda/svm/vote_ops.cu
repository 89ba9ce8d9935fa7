#include "backends/cuda/svm/vote_ops.hpp"

#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

template <class Task>
__global__ void run_task(const __grid_constant__ Task task) {
    for (Index i = grid_index(); i < task.count(); i += grid_stride()) task(i);
}

}  // namespace

void CudaVoteOps::run(const Task& task) const {
    const OnGpu current(gpu_);
    std::visit([](const auto& own) { run_task<<<blocks_for(own.count()), default_threads, 0, stream()>>>(own); }, task);
    check_launch("counting votes");
}

}  // namespace mercer::cuda
