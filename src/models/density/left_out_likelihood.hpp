#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/context_impl.hpp"
#include "mercer/density.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// Σ_j w_j log p_j / Σ_j w_j, where p_j is the density of all the other points at point j, as the bandwidth is
/// multiplied. It is computed in float64.
class LeftOutLikelihood {
public:
    static constexpr double usual_evaluations = 20;

    /// The points are on the host. `weights` are at most 1, or empty for equal weights.
    LeftOutLikelihood(const Context::Impl& context, std::shared_ptr<const Backend> backend, DensityKernel kernel,
                      MatrixView points, std::span<const double> weights, std::span<const double> bandwidth);

    /// The multiple at the maximum that lies uphill from 1, to 0.1%.
    double best_multiple();

private:
    /// At e^`log_multiple`, but for a constant.
    double at(double log_multiple);
    void report(double fraction_of_evaluation) const;

    const Context::Impl& context_;
    std::shared_ptr<const Backend> backend_;
    DensityKernel kernel_;
    Matrix points_;  ///< In bandwidths.
    std::vector<double> weights_;
    Index varying_features_ = 0;
    int evaluations_ = 0;
};

}  // namespace mercer
