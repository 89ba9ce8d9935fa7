#pragma once

#include <any>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "estimators/learnable_kernel.hpp"
#include "estimators/model.hpp"
#include "mercer/estimator.hpp"
#include "mercer/network.hpp"
#include "mercer/svm.hpp"
#include "models/gp/classifier.hpp"
#include "models/gp/laplace.hpp"

// What the Python package needs beyond the public interface: it encodes rows by itself, keeps the bare model in a
// pickle, and passes objects that are no parameters.

namespace mercer::estimators {

/// The `extra` of a network's fit. Its members are those of `NetClassifierOptions`.
struct NetExtra {
    std::function<void(MutableMatrixView rows)> transform = {};
    ModelPointer start = {};
    bool incremental = false;
    std::vector<Label> classes = {};
};

/// `mercer::fit`. A Gaussian process takes a `LearnableKernel` as `extra`, and then notes its parameters as "learnt".
/// A classifier also takes a vector of them, one for each problem, and keeps them as they are.
Estimator fit_with(const Context& context, std::string_view kind, const Dataset& data, const Parameters& parameters,
                   const std::any& extra);

/// The factor of each class of all the ranks, ascending, under a value of `class_weight`.
std::vector<double> class_weights(const Context& context, const Dataset& data, const Value& class_weight);

/// Refuses numbers that look like measurements as the labels of a classifier, or returns a warning, or nothing.
std::string check_numeric_labels(const Context& context, std::span<const Label> labels);

/// `mercer::decision_function`, for rows as `Model::predict` takes them.
Matrix pairwise_decisions(const Context& context, const SvcModel& model, const Samples& x);

/// A model alone, in the layout of a file.
std::string pack_model(const Model& model);
ModelPointer unpack_model(std::string_view bytes);

}  // namespace mercer::estimators
