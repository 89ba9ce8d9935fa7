#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace mercer::io {

/// How messages name a file.
std::string source_name(const std::filesystem::path& path);

/// The whole file, unpacked if it is compressed. "-" is standard input.
std::string read_file(const std::filesystem::path& path);

/// Throws `FileError` with "path: cannot ACTION: the system's reason".
[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, int error);

/// A file that takes its name on `commit`, once synced, so that a failure leaves an older file whole. Until then it has
/// no name, so that a kill leaves nothing behind, or a temporary one where the file system cannot do that.
/// A device, a pipe and the file that standard output or error goes to are written directly.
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
    std::filesystem::path destination_;  ///< Empty if the file is written directly.
    std::filesystem::path temporary_;    ///< Empty unless the file has such a name.
    int descriptor_ = -1;
};

/// Through a `PendingFile`.
void write_file(const std::filesystem::path& path, std::span<const std::string_view> parts);
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
    write_file(path, std::span(&bytes, 1));
}

/// Throws the `FileError` that `write_file` would throw on opening `path`, and leaves nothing behind.
void require_writable(const std::filesystem::path& path);

}  // namespace mercer::io
