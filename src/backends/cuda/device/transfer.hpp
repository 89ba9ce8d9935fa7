#pragma once

#include <span>

#include "backends/cuda/device/gpu.hpp"

namespace mercer::cuda {

/// `Backend::gather`, for views on the host or on this GPU.
void transfer(const Gpu& gpu, int threads, MatrixView from, std::span<const Index> rows, MutableMatrixView to);

}  // namespace mercer::cuda
