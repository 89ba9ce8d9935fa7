#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/text/input.hpp"
#include "mercer/error.hpp"

namespace mercer::io {

/// A file without a row of data.
class NoRows : public FormatError {
public:
    using FormatError::FormatError;
};

enum class Format : std::uint8_t { csv, arff, libsvm, idx, npy };

std::string_view name_of(Format format);
constexpr bool has_text_cells(Format format) { return format == Format::csv || format == Format::arff; }

// Both decide by content, and throw `FormatError`, naming what the file is, if no reader takes it.

/// Nothing for what may be text.
std::optional<Format> detect_binary_format(Input& input);
/// One number a line is both CSV and LIBSVM text, and `expect_libsvm` settles that.
Format detect_text_format(std::string_view start, const std::string& source, bool expect_libsvm = false);

bool is_idx(std::string_view bytes);
bool is_npy(std::string_view bytes);
bool is_safetensors(std::string_view bytes);

}  // namespace mercer::io
