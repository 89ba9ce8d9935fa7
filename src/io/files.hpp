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

/// Throws `FileError` with "path: cannot ACTION: the system's reason".
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, int error);

/// A file that is written under a temporary name, and synced and renamed on `commit`, so that a failure leaves an older
/// file whole. A device or a pipe is written directly.
class PendingFile {
public:
    explicit PendingFile(std::filesystem::path path);
    PendingFile(const PendingFile&) = delete;
    PendingFile& operator=(const PendingFile&) = delete;
    ~PendingFile();

    void append(std::string_view bytes);
    void commit();

private:
    std::filesystem::path path_;
    std::filesystem::path destination_;
    std::filesystem::path temporary_;  ///< Empty for a device or a pipe.
    int descriptor_ = -1;
};

/// Through a `PendingFile`.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts);

/// Throws the `FileError` that `write_file` would throw on opening `path`, and leaves nothing behind.
void require_writable(const std::filesystem::path& path);

}  // namespace mercer::io
