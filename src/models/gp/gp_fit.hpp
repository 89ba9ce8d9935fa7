#pragma once

#include <span>
#include <vector>

#include "models/gp/draws.hpp"
#include "models/gp/likelihood.hpp"

namespace mercer {

struct GaussianProcessFit {
    GaussianProcessModel model;
    std::vector<double> values;  ///< Of the parameters, as learnt.
};

/// As `fit`, for options that have been checked, but it learns `parameters` in place of what `options.learn_kernel`
/// says. If `options.learn_noise`, the noise joins them as the last.
GaussianProcessFit train(const Context& context, MatrixView x, MatrixView y, const GaussianProcessOptions& options,
                         const std::vector<FreeParameter>& parameters);

/// Scales each float64 target on the host to mean 0 and deviation 1, and sets the offsets and scales of `parts`. One
/// that is constant, to rounding, keeps its scale.
void normalize_targets(MutableMatrixView y, GaussianProcessParts& parts);

/// Of the model's training data under another covariance.
Likelihood likelihood_under(const Context& context, const GaussianProcessModel& model, const Covariance& covariance,
                            std::span<const FreeParameter> parameters);

/// `count` columns of mean 0 and this covariance, which may be singular. They are float64, and on the host.
Matrix correlated_normals(const Context& context, MatrixView covariance, Index count, std::uint64_t seed);

/// The same from the prior at some rows, for any number of them.
Matrix sample_prior(const Context& context, const Covariance& covariance, MatrixView x, const DrawRequest& request);

}  // namespace mercer
