#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "io/text/input.hpp"
#include "mercer/error.hpp"

namespace mercer::io {

namespace fs = std::filesystem;

namespace {

constexpr const char* open_files = "/proc/self/fd";

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

fs::path temporary_name_beside(const fs::path& file) {
    return folder_of(file) / fmt::format(".mercer-{:08x}.tmp", std::random_device()());
}

/// A file with no name, or -1 if there is no way to make one in `folder` and name it later.
int open_unnamed(const fs::path& folder) {
    return access(open_files, X_OK) == 0 ? open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
}

/// Standard output or error if it goes to this file, or else -1.
int standard_stream_to(const fs::path& path) {
    struct stat file = {};
    if (stat(path.c_str(), &file) != 0) return -1;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
        struct stat opened = {};
        if (fstat(stream, &opened) == 0 && opened.st_dev == file.st_dev && opened.st_ino == file.st_ino) return stream;
    }
    return -1;
}

}  // namespace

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
    if (const int stream = standard_stream_to(path_); stream >= 0) {
        descriptor_ = fcntl(stream, F_DUPFD_CLOEXEC, 0);
        if (descriptor_ < 0) fail_to("write", path_, errno);
        return;
    }

    // A link keeps pointing at the file, and the file keeps its permissions.
    destination_ = fs::exists(old) ? fs::canonical(path_, error) : path_;
    if (destination_.empty()) fail_to("write", path_, error.value());
    descriptor_ = open_unnamed(folder_of(destination_));
    if (descriptor_ < 0) {
        temporary_ = temporary_name_beside(destination_);
        descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (descriptor_ < 0) fail_to("write", path_, errno);
    if (fs::exists(old)) fchmod(descriptor_, static_cast<mode_t>(old.permissions()));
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
    if (destination_.empty()) return;
    if (fsync(descriptor_) != 0) fail_to("write", path_, errno);
    if (temporary_.empty()) {
        // Linking cannot replace a file, and renaming can.
        const std::string unnamed = fmt::format("{}/{}", open_files, descriptor_);
        const fs::path name = temporary_name_beside(destination_);
        if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
            fail_to("write", path_, errno);
        temporary_ = name;
    }
    if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to("write", path_, errno);
    temporary_.clear();
}

void write_file(const fs::path& path, std::span<const std::string_view> parts) {
    PendingFile file(path);
    for (const std::string_view part : parts) file.append(part);
    file.commit();
}

void require_writable(const fs::path& path) { const PendingFile trial(path); }

}  // namespace mercer::io
