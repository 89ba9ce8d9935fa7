#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "io/input.hpp"
#include "mercer/error.hpp"

namespace mercer::io {

namespace fs = std::filesystem;

std::string source_name(const fs::path& path) { return path == "-" ? "standard input" : path.string(); }

void fail_to(std::string_view action, const fs::path& path, int error) {
    throw FileError(
        fmt::format("{}: cannot {}: {}", source_name(path), action, std::generic_category().message(error)));
}

std::string read_file(const fs::path& path) { return Input(path).read_rest(); }

PendingFile::PendingFile(fs::path path) : path_(std::move(path)) {
    std::error_code error;
    const fs::file_status old = fs::status(path_, error);
    if (!fs::status_known(old)) fail_to("write", path_, error.value());
    if (path_.empty()) fail_to("write", path_, ENOENT);
    if (fs::is_directory(old)) fail_to("write", path_, EISDIR);
    if (fs::exists(old) && access(path_.c_str(), W_OK) != 0) fail_to("write", path_, errno);
    if (fs::is_other(old)) return;

    // A link keeps pointing at the file, and the file keeps its permissions.
    destination_ = fs::exists(old) ? fs::canonical(path_, error) : path_;
    temporary_ = destination_.parent_path() / fmt::format(".mercer-{:08x}.tmp", std::random_device()());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) fail_to("write", path_, errno);
    if (fs::exists(old)) fs::permissions(temporary_, old.permissions(), error);
}

PendingFile::~PendingFile() {
    if (descriptor_ >= 0) close(descriptor_);
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::append(std::string_view bytes) {
    if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);  // Waits for a pipe's reader.
    if (descriptor_ < 0) fail_to("write", path_, errno);
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) fail_to("write", path_, errno);
        if (written > 0) bytes.remove_prefix(written);
    }
}

void PendingFile::commit() {
    if (temporary_.empty()) return;
    if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), destination_.c_str()) != 0)
        fail_to("write", path_, errno);
    temporary_.clear();
}

void write_file(const fs::path& path, std::span<const std::string_view> parts) {
    PendingFile file(path);
    for (const std::string_view part : parts) file.append(part);
    file.commit();
}

void require_writable(const fs::path& path) { const PendingFile trial(path); }

}  // namespace mercer::io
