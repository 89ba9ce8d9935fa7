#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mercer/gaussian_process_classifier.hpp"
#include "models/gp/likelihood.hpp"

namespace mercer {

/// One of the problems of two classes, by their indices.
struct BinaryProblem {
    Index positive = 1;
    std::optional<Index> negative = {};  ///< Unset for all the other classes.

    /// In the order of `GaussianProcessClassifierParts::processes`.
    static std::vector<BinaryProblem> all(Index classes, MultiClass multi_class);
    static Index count(Index classes, MultiClass multi_class);

    /// The training rows that it takes.
    std::vector<Index> rows(std::span<const Index> class_indices) const;
};

struct ClassifierSettings {
    /// The kernel, its search and the solver. Its `noise` is a white term of the latent process, and it has no `alpha`.
    GaussianProcessOptions process = {};
    MultiClass multi_class = MultiClass::one_vs_rest;
    Index max_iter = GaussianProcessClassifierOptions().max_iter;
    /// One for each problem, in place of the kernel and the noise of `process`. Nothing is then learnt.
    std::vector<Covariance> covariances = {};
};

struct ClassifierFit {
    GaussianProcessClassifierModel model;
    std::vector<std::vector<double>> values;  ///< Of the parameters, as each process learnt them.
    bool collapsed = false;                   ///< Whether every latent mean is constant between the training rows.
};

/// As `fit`, for settings that have been checked, but it learns `parameters`.
ClassifierFit train(const Context& context, MatrixView x, std::span<const Label> labels,
                    const ClassifierSettings& settings, std::span<const FreeParameter> parameters);

/// Of the training data of one of the model's processes, under another covariance.
Likelihood likelihood_under(const Context& context, const GaussianProcessClassifierModel& model, Index process,
                            const Covariance& covariance, std::span<const FreeParameter> parameters);

bool gives_probabilities(const GaussianProcessClassifierParts& parts);

/// Where the latent means of these rows are computed.
std::string prediction_device(const Context& context, const GaussianProcessClassifierModel& model, MatrixView x);

}  // namespace mercer
