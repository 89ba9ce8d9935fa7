#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mercer::io {

enum class Format : std::uint8_t { csv, libsvm, idx };

std::string_view name_of(Format format);

/// Decides by content. Throws `FormatError`, naming what the file is, if no reader takes it.
/// One number a line is both CSV and LIBSVM text, and `expect_libsvm` settles that.
Format detect_format(std::string_view bytes, const std::string& source, bool expect_libsvm = false);

/// Throws `FormatError` for binary data or UTF-16.
void require_utf8_text(std::string_view bytes, const std::string& source);

bool is_idx(std::string_view bytes);
bool is_safetensors(std::string_view bytes);

std::string_view without_byte_order_mark(std::string_view text);

}  // namespace mercer::io
