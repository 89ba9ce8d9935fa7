// An empty kernel, whose attributes tell which of the build's architectures a GPU runs.

#include "backends/cuda/device/runtime.hpp"

namespace mercer::cuda {
namespace {

__global__ void probe() {}

}  // namespace

const void* probe_kernel() { return reinterpret_cast<const void*>(probe); }

}  // namespace mercer::cuda
