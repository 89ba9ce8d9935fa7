#pragma once

#include <functional>
#include <memory>

#include "mercer/gaussian_process.hpp"
#include "models/regression/solver_choice.hpp"

// The factor or preconditioner that a `GaussianProcessModel` keeps for one device.

namespace mercer {

/// Runs `work` with it, for about this many columns. It is prepared first if need be.
void with_kept_inverse(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                       const GaussianProcessModel& model, Index columns,
                       const std::function<void(const KernelSystem&, const KernelInverse&)>& work);

/// Null if the model has none for these resources.
std::shared_ptr<const KernelInverse> kept_inverse(const Context::Impl& context, const Backend& backend,
                                                  const GaussianProcessModel& model);

/// `system` is the model's own, on this back end.
void keep_inverse(const Context::Impl& context, const Backend& backend, const GaussianProcessModel& model,
                  std::shared_ptr<const KernelSystem> system, std::shared_ptr<const KernelInverse> inverse);

}  // namespace mercer
