#include "io/input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/checks.hpp"
#include "io/files.hpp"
#include "io/limits.hpp"
#include "io/memory_limit.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t chunk_size = 1 << 18;

/// Growing holds the old bytes and the new at once.
void make_room(std::string& bytes, std::size_t more, const std::string& source) {
    if (bytes.size() + more <= bytes.capacity()) return;
    const std::size_t capacity = 2 * bytes.size() + more;
    require_memory(static_cast<double>(bytes.size() + capacity), source + ": reading it");
    bytes.reserve(capacity);
}

}  // namespace

Input::Input(std::filesystem::path path) : path_(std::move(path)), file_(nullptr, gzclose) {
    const int descriptor = path_ == "-" ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) fail_to("read", path_, errno);
    struct stat status = {};
    seekable_ = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    keeps_ = !seekable_;
    file_.reset(gzdopen(descriptor, "rb"));  // zlib passes a file that is not gzipped through as it is.
    if (!file_) {
        close(descriptor);
        fail_to("read", path_, ENOMEM);
    }
    gzbuffer(file_.get(), chunk_size / 4);
}

Input::Input(std::filesystem::path path, std::string_view bytes)
    : path_(std::move(path)), file_(nullptr, gzclose), kept_(bytes) {}

std::string Input::source() const { return source_name(path_); }

std::size_t Input::unpack(std::span<char> buffer) {
    const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail_to("read", path_, errno);
    if (status != Z_OK) {
        throw FormatError(fmt::format("{}: the gzip data is {}; fetch or pack the file again", source(),
                                      status == Z_BUF_ERROR ? "cut short" : "damaged"));
    }
    // A pipe has no offset, and its writer can be stopped.
    const Index unpacked = gztell(file_.get());
    if (seekable_ && unpacked > limits::unpacked_bytes && unpacked / limits::unpacked_ratio > gzoffset(file_.get())) {
        throw FormatError(fmt::format(
            "{}: {} of gzip data unpack to {}, beyond the limit of {} times their size; if that is meant, unpack the "
            "file first",
            source(), readable_size(gzoffset(file_.get())), readable_size(unpacked), limits::unpacked_ratio));
    }
    return count;
}

std::size_t Input::read(std::span<char> buffer) {
    const std::size_t old = kept_.copy(buffer.data(), buffer.size(), position_);
    position_ += old;
    if (old == buffer.size() || !file_) return old;
    const std::size_t fresh = unpack(buffer.subspan(old));
    if (keeps_) {
        make_room(kept_, fresh, source());
        kept_.append(&buffer[old], fresh);
        position_ += fresh;
    }
    return old + fresh;
}

std::string Input::read(std::size_t most) {
    std::string bytes;
    for (bool more = true; more && bytes.size() < most;) {
        const std::size_t size = bytes.size();
        const std::size_t wanted = std::min(chunk_size, most - size);
        make_room(bytes, wanted, source());
        bytes.resize(size + wanted);
        bytes.resize(size + read(std::span(bytes).subspan(size)));
        more = bytes.size() == size + wanted;
    }
    return bytes;
}

std::string Input::read_rest() {
    keep_nothing();
    return read(std::string::npos);
}

void Input::rewind() {
    position_ = 0;
    if (seekable_ && gzrewind(file_.get()) != 0) fail_to("read", path_, errno);
}

std::string Input::peek(std::size_t most) {
    rewind();
    std::string start = read(most);
    rewind();
    return start;
}

}  // namespace mercer::io
