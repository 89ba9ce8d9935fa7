#pragma once

#include <filesystem>
#include <optional>

#include "mercer/estimator.hpp"

// The files that the `mercer` program and the Python package read and write.

namespace mercer {

/// A failure leaves an older file whole.
void save(const Estimator& estimator, const std::filesystem::path& path);

/// A model of any kind. Throws `FormatError` if the file is damaged or too new.
Estimator load(const std::filesystem::path& path);

/// Pass the training table's `encoding` for a model that takes raw files.
template <std::derived_from<Parameterized> Model>
void save(const Model& model, const std::filesystem::path& path, const std::optional<Encoding>& encoding = {}) {
    save(Estimator(model, encoding), path);
}

template <class Model>
struct Loaded {
    Model model;
    Encoding encoding;  ///< For `ReadOptions::like`.
};

/// It also throws `FormatError` if the file holds another kind of model.
template <class Model>
Loaded<Model> load(const std::filesystem::path& path) {
    const Estimator estimator = load(path);
    return {estimator.model<Model>(), estimator.encoding()};
}

/// In the format of svm-train, for LIBSVM's svm-predict. Throws `InvalidArgument` for what that cannot hold: another
/// kind or kernel, labels that are text, or features that were scaled or made from text.
void save_libsvm(const Estimator& estimator, const std::filesystem::path& path);

/// A model of svm-train, unless its kernel is precomputed. Its first feature is index 1, or 0 if a support vector has
/// that.
Estimator load_libsvm(const std::filesystem::path& path);

}  // namespace mercer
