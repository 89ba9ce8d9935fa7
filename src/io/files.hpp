#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace mercer::io {

/// How messages name a file.
std::string source_name(const std::filesystem::path& path);

/// The whole file, unpacked if it is gzipped. "-" is standard input.
std::string read_file(const std::filesystem::path& path);

/// Writes the parts under a temporary name, syncs and renames, so that a failure leaves an older file whole.
/// A device or a pipe is written directly.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts);

/// Throws the `FileError` that `write_file` would throw on opening `path`, and leaves nothing behind.
void require_writable(const std::filesystem::path& path);

}  // namespace mercer::io
