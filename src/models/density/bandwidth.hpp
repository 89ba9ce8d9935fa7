#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/context_impl.hpp"
#include "mercer/density.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// A bandwidth for each feature, from the kernel, points and weights of `parts`.
std::vector<double> choose_bandwidth(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                                     BandwidthRule rule, const KernelDensityParts& parts);

/// The multiply-adds that a rule takes on a device, roughly.
double rule_operations(BandwidthRule rule, Index rows, Index cols);

}  // namespace mercer
