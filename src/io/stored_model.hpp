#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

#include "io/schema.hpp"
#include "mercer/svm.hpp"

namespace mercer::io {

/// Every kind of model that a file can hold. Each has a `Codec`.
using AnyModel = std::variant<SvcModel>;

/// All that a model file holds.
struct StoredModel {
    AnyModel model;
    Schema schema;
    /// A JSON object: what the user asked for, under the Python estimator's names. Any of them may be absent.
    /// The program writes C, kernel (a name or an expression), gamma ("scale", "auto" or a number), degree, coef0,
    /// tol, max_iter and class_weight (null, "balanced", or an object whose keys are labels as text).
    std::string parameters = "{}";
    /// A JSON object for a front end's own use, such as the NumPy type of the labels. The library only carries it.
    std::string extras = "{}";
};

/// As `mercer train` takes it, such as "svc".
std::string_view kind_of(const AnyModel& model);

/// Throws `InvalidArgument` if the model and the schema do not fit together. A failure leaves an older file whole.
void save_model(const StoredModel& stored, const std::filesystem::path& path);

/// Throws `FormatError` for a file that is damaged, too new or not a model.
StoredModel load_model(const std::filesystem::path& path);

/// `load_model` for bytes that were already read from the file named `source`.
StoredModel parse_model(std::string_view bytes, const std::string& source);

/// The model for rows of `features` columns, where those beyond its own were 0 in every training row. This is how
/// LIBSVM reads a test file that is wider than the training file. Returns `model` itself if it is wide enough.
SvcModel widen(const SvcModel& model, Index features);

}  // namespace mercer::io
