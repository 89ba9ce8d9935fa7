#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

#include "io/memory_limit.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error = errno) {
    throw FileError(
        fmt::format("{}: cannot {}: {}", source_name(path), action, std::generic_category().message(error)));
}

/// zlib passes a file that is not gzipped through as it is.
auto open_unpacking(const fs::path& path) {
    const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) fail("read", path);
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(descriptor, "rb"), gzclose);
    if (!file) {
        close(descriptor);
        fail("read", path, ENOMEM);
    }
    return file;
}

/// A file that takes its name only on `commit`.
class PendingFile {
public:
    explicit PendingFile(fs::path path) : path_(std::move(path)) {
        std::error_code error;
        const fs::file_status old = fs::status(path_, error);
        if (!fs::status_known(old)) fail("write", path_, error.value());
        if (path_.empty()) fail("write", path_, ENOENT);
        if (fs::is_directory(old)) fail("write", path_, EISDIR);
        if (fs::exists(old) && access(path_.c_str(), W_OK) != 0) fail("write", path_);
        if (fs::is_other(old)) return;

        // A link keeps pointing at the file, and the file keeps its permissions.
        destination_ = fs::exists(old) ? fs::canonical(path_, error) : path_;
        temporary_ = destination_.parent_path() / fmt::format(".mercer-{:08x}.tmp", std::random_device()());
        descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor_ < 0) fail("write", path_);
        if (fs::exists(old)) fs::permissions(temporary_, old.permissions(), error);
    }
    PendingFile(const PendingFile&) = delete;
    PendingFile& operator=(const PendingFile&) = delete;
    ~PendingFile() {
        if (descriptor_ >= 0) close(descriptor_);
        if (!temporary_.empty()) unlink(temporary_.c_str());
    }

    void append(std::string_view bytes) {
        if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);  // Waits for a pipe's reader.
        if (descriptor_ < 0) fail("write", path_);
        while (!bytes.empty()) {
            const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
            if (written < 0 && errno != EINTR) fail("write", path_);
            if (written > 0) bytes.remove_prefix(written);
        }
    }

    void commit() {
        if (temporary_.empty()) return;
        if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), destination_.c_str()) != 0) fail("write", path_);
        temporary_.clear();
    }

private:
    fs::path path_;
    fs::path destination_;
    fs::path temporary_;  ///< Empty for a device or a pipe.
    int descriptor_ = -1;
};

}  // namespace

std::string source_name(const fs::path& path) { return path == "-" ? "standard input" : path.string(); }

std::string read_file(const fs::path& path) {
    constexpr unsigned chunk = 1 << 18;
    const auto file = open_unpacking(path);
    gzbuffer(file.get(), chunk / 2);

    std::error_code unknown;
    const std::uintmax_t packed_size = fs::file_size(path, unknown);
    std::string bytes;
    for (int count = 1; count > 0;) {
        const std::size_t size = bytes.size();
        if (size + chunk > bytes.capacity()) {
            const std::size_t capacity = std::max<std::size_t>(2 * size, unknown ? 0 : packed_size) + chunk;
            require_memory(static_cast<double>(size + capacity), source_name(path) + ": reading it");
            bytes.reserve(capacity);
        }
        bytes.resize(size + chunk);
        count = gzread(file.get(), &bytes[size], chunk);
        bytes.resize(size + std::max(count, 0));
    }

    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) fail("read", path);
    if (status != Z_OK) {
        throw FormatError(fmt::format("{}: the gzip data is {}; fetch or pack the file again", source_name(path),
                                      status == Z_BUF_ERROR ? "cut short" : "damaged"));
    }
    return bytes;
}

void write_file(const fs::path& path, std::span<const std::string_view> parts) {
    PendingFile file(path);
    for (const std::string_view part : parts) file.append(part);
    file.commit();
}

void require_writable(const fs::path& path) { const PendingFile trial(path); }

}  // namespace mercer::io
