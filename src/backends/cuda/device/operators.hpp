#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/device/backend.hpp"

namespace mercer::cuda {

/// On the current GPU.
void run_task(const tasks::Any& any);

// The families that one file defines. The others declare their class in a header.
std::shared_ptr<const BlockOps> make_block_ops(const Gpu& gpu);
std::shared_ptr<const LossOps> make_loss_ops(const Gpu& gpu);
std::shared_ptr<const SpatialOps> make_spatial_ops(const Gpu& gpu);
std::shared_ptr<const GaussTransformOps> make_gauss_transform_ops(const Gpu& gpu);
std::shared_ptr<const DensityOps> make_density_ops(const Gpu& gpu);
std::shared_ptr<const BasisOps> make_basis_ops(const Gpu& gpu);
std::shared_ptr<const ShiftOps> make_shift_ops(const Gpu& gpu);

}  // namespace mercer::cuda
