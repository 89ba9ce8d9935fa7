#pragma once

#include <any>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>

#include "io/table/schema.hpp"

namespace mercer::io {

/// A model of any type that has a codec (estimators/codecs/codec.hpp).
using AnyModel = std::any;

/// What a model must agree on with its file.
struct Signature {
    std::string_view kind;
    Index features = 0;
    DType dtype = DType::float64;
    std::span<const Label> classes = {};  ///< A classifier's, ascending.
};

Signature signature_of(const AnyModel& model);

/// All that a model file holds.
struct StoredModel {
    AnyModel model;
    Schema schema;
    /// A JSON object: what the user asked for, under the Python estimator's names. Any of them may be absent.
    std::string parameters = "{}";
    /// A JSON object for a front end's own use, such as the NumPy type of the labels. The library only carries it.
    std::string extras = "{}";
};

/// As `mercer train` takes it, such as "svc".
inline std::string_view kind_of(const AnyModel& model) { return signature_of(model).kind; }

/// The schema of a model that was trained on an array.
Schema plain_schema(const AnyModel& model);

/// Throws `InvalidArgument` if the model and the schema do not fit together. A failure leaves an older file whole.
void save_model(const StoredModel& stored, const std::filesystem::path& path);

/// Throws `FormatError` for a file that is damaged, too new or not a model.
StoredModel load_model(const std::filesystem::path& path);
/// It also throws if the model has another type.
StoredModel load_model(const std::filesystem::path& path, const std::type_info& type);

/// `load_model` for bytes that were already read from the file named `source`.
StoredModel parse_model(std::string_view bytes, const std::string& source);

/// A model alone, in the layout of a file. Pickles hold these bytes.
std::string pack_model(const AnyModel& model);
AnyModel unpack_model(std::string_view bytes);

}  // namespace mercer::io
