#include "io/text/byte_source.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "core/checks.hpp"
#include "io/files.hpp"
#include "io/limits.hpp"

namespace mercer::io {

ByteSource::ByteSource(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(path_ == "-" ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail_to("read", path_, errno);
    struct stat status = {};
    if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) start_ = lseek(descriptor_, 0, SEEK_CUR);
}

ByteSource::~ByteSource() {
    if (stream_) inflateEnd(stream_.get());
    close(descriptor_);
}

std::size_t ByteSource::read(std::span<char> buffer) {
    if (!stream_ && raw_bytes_ == 0 && is_at_member()) {
        constexpr int gzip_window = 16 + MAX_WBITS;
        stream_ = std::make_unique<z_stream>();
        if (inflateInit2(stream_.get(), gzip_window) != Z_OK) throw std::bad_alloc();
    }
    if (stream_) return unpack(buffer);
    const std::size_t old = std::min(waiting_.size(), buffer.size());
    std::ranges::copy(waiting_.first(old), buffer.begin());
    waiting_ = waiting_.subspan(old);
    return old + read_raw(buffer.subspan(old));
}

void ByteSource::rewind() {
    if (lseek(descriptor_, start_, SEEK_SET) < 0) fail_to("read", path_, errno);
    waiting_ = {};
    in_member_ = false;
    raw_bytes_ = unpacked_bytes_ = 0;
}

std::size_t ByteSource::read_raw(std::span<char> buffer) {
    std::size_t done = 0;
    while (done < buffer.size()) {
        const ssize_t count = ::read(descriptor_, &buffer[done], buffer.size() - done);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) fail_to("read", path_, errno);
        if (count > 0) done += count;
    }
    raw_bytes_ += static_cast<Index>(done);
    return done;
}

bool ByteSource::has_waiting(std::size_t count) {
    if (waiting_.size() >= count) return true;
    storage_.resize(std::size_t{1} << 16);
    const std::size_t old = waiting_.size();
    if (old > 0) std::memmove(storage_.data(), waiting_.data(), old);
    waiting_ = std::span(storage_).first(old + read_raw(std::span(storage_).subspan(old)));
    return waiting_.size() >= count;
}

bool ByteSource::is_at_member() { return has_waiting(2) && waiting_[0] == '\x1F' && waiting_[1] == '\x8B'; }

/// Returns false at the end. Zeros after a member are padding, as tar and tapes leave it.
bool ByteSource::start_next_member() {
    while (has_waiting(1) && waiting_.front() == 0) waiting_ = waiting_.subspan(1);
    if (waiting_.empty()) return false;
    if (!is_at_member()) {
        throw FormatError(fmt::format(
            "{}: the gzip data ends at byte {}, and other bytes follow; to add rows, append them packed by gzip",
            source_name(path_), raw_bytes_ - std::ssize(waiting_)));
    }
    inflateReset(stream_.get());
    return in_member_ = true;
}

std::size_t ByteSource::unpack(std::span<char> buffer) {
    const auto damaged = [&](std::string_view how) {
        return FormatError(
            fmt::format("{}: the gzip data is {}; fetch or pack the file again", source_name(path_), how));
    };
    std::size_t done = 0;
    while (done < buffer.size() && (in_member_ || start_next_member())) {
        if (!has_waiting(1)) throw damaged("cut short");
        const auto room = static_cast<uInt>(std::min<std::size_t>(buffer.size() - done, 1 << 30));
        stream_->next_in = reinterpret_cast<Bytef*>(waiting_.data());
        stream_->avail_in = static_cast<uInt>(waiting_.size());
        stream_->next_out = reinterpret_cast<Bytef*>(&buffer[done]);
        stream_->avail_out = room;
        const int status = inflate(stream_.get(), Z_NO_FLUSH);
        if (status == Z_MEM_ERROR) throw std::bad_alloc();
        if (status != Z_OK && status != Z_STREAM_END) throw damaged("damaged");
        in_member_ = status == Z_OK;
        waiting_ = waiting_.last(stream_->avail_in);
        done += room - stream_->avail_out;
    }
    unpacked_bytes_ += static_cast<Index>(done);
    // A pipe's writer can be stopped.
    const Index packed = raw_bytes_ - std::ssize(waiting_);
    if (is_seekable() && unpacked_bytes_ > limits::unpacked_bytes &&
        unpacked_bytes_ / limits::unpacked_ratio > packed) {
        throw FormatError(fmt::format(
            "{}: {} of gzip data unpack to {}, beyond the limit of {} times their size; if that is meant, unpack the "
            "file first",
            source_name(path_), readable_size(packed), readable_size(unpacked_bytes_), limits::unpacked_ratio));
    }
    return done;
}

}  // namespace mercer::io
