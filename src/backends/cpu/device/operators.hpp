#pragma once

#include "ops/device/backend.hpp"

namespace mercer::cpu {

void run_task(int threads, const tasks::Any& any);

std::shared_ptr<const BlockOps> make_block_ops(int threads);
std::shared_ptr<const DenseOps> make_dense_ops(int threads);
std::shared_ptr<const LossOps> make_loss_ops(int threads);
std::shared_ptr<const SmoOps> make_smo_ops(int threads);
std::shared_ptr<const SpatialOps> make_spatial_ops(int threads);
std::shared_ptr<const GaussTransformOps> make_gauss_transform_ops(int threads);
std::shared_ptr<const DensityOps> make_density_ops(int threads);
std::shared_ptr<const BasisOps> make_basis_ops(int threads, Index budget);
std::shared_ptr<const ShiftOps> make_shift_ops(int threads);
std::shared_ptr<const NetOps> make_net_ops(int threads);

}  // namespace mercer::cpu
