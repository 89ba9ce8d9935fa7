#pragma once

#include <filesystem>
#include <optional>

#include "mercer/table.hpp"

// The files that the `mercer` program and the Python package read and write.

namespace mercer {

/// Pass the training table's `encoding` for a model that takes raw files. A failure leaves an older file whole.
template <class Model>
void save(const Model& model, const std::filesystem::path& path, const std::optional<Encoding>& encoding = {});

template <class Model>
struct Loaded {
    Model model;
    Encoding encoding;  ///< For `ReadOptions::like`.
};

/// Throws `FormatError` if the file is damaged, too new, or holds another kind of model.
template <class Model>
Loaded<Model> load(const std::filesystem::path& path);

}  // namespace mercer
