#pragma once

#include "models/gp/likelihood.hpp"

namespace mercer {

struct Learnt {
    std::vector<double> logs;  ///< Of the parameters.
    bool converged = true;
};

/// As `likelihood_of`. A search calls it on subsets of the rows too.
using LikelihoodFunction = std::function<Likelihood(const Observations&, const Covariance&, const LikelihoodRequest&,
                                                    const ProgressCallback&)>;

/// Maximises the likelihood within the parameters' bounds, from their values and from `options.restarts` random ones.
/// It goes on from the best place that `checkpoint` holds, though without the curvature that was known there.
Learnt learn(const Context::Impl& context, const Observations& data, const Covariance& start,
             std::span<const FreeParameter> parameters, const GaussianProcessOptions& options, Checkpoint& checkpoint,
             const LikelihoodFunction& likelihood = likelihood_of);

}  // namespace mercer
