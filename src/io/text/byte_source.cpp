#include "io/text/byte_source.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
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
    archive_read_free(archive_);
    if (gzip_) inflateEnd(gzip_.get());
    close(descriptor_);
}

std::size_t ByteSource::read(std::span<char> buffer) {
    if (archive_ == nullptr) open_archive();
    // Once libarchive has handed on all that it saw of a plain file, the rest is read without its extra copy.
    const auto is_caught_up = [&](std::size_t done) {
        return !gzip_ && archive_format(archive_) == ARCHIVE_FORMAT_RAW && archive_filter_count(archive_) == 1 &&
               unpacked_bytes_ + static_cast<Index>(done) >= given_bytes_;
    };
    std::size_t done = 0;
    while (done < buffer.size() && (!unpacked_.empty() || (!is_caught_up(done) && unpack_more()))) {
        const std::size_t count = unpacked_.copy(&buffer[done], buffer.size() - done);
        unpacked_.remove_prefix(count);
        done += count;
    }
    if (is_caught_up(done)) done += read_raw(buffer.subspan(done));
    unpacked_bytes_ += static_cast<Index>(done);
    // A pipe's writer can be stopped.
    if (is_seekable() && unpacked_bytes_ > std::max(limits::unpacked_bytes, limits::unpacked_ratio * raw_bytes_)) {
        throw FormatError(fmt::format(
            "{}: {} unpack to {}, beyond the limit of {} times their size; if that is meant, unpack the file first",
            source_name(path_), readable_size(raw_bytes_), readable_size(unpacked_bytes_), limits::unpacked_ratio));
    }
    return done;
}

void ByteSource::rewind() {
    if (lseek(descriptor_, start_, SEEK_SET) < 0) fail_to("read", path_, errno);
    archive_read_free(std::exchange(archive_, nullptr));
    waiting_ = {};
    unpacked_ = {};
    in_member_ = in_file_ = ended_ = false;
    files_ = raw_bytes_ = given_bytes_ = unpacked_bytes_ = 0;
}

void ByteSource::open_archive() {
    if (!gzip_ && has_waiting() && std::string_view(waiting_.data(), waiting_.size()).starts_with("\x1F\x8B")) {
        gzip_ = std::make_unique<z_stream>();
        inflated_.resize(raw_.size());
        if (inflateInit2(gzip_.get(), 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
    }
    if (archive_ = archive_read_new(); archive_ == nullptr) throw std::bad_alloc();
    for (const auto support : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                               archive_read_support_filter_zstd, archive_read_support_format_zip_streamable,
                               archive_read_support_format_raw, archive_read_support_format_empty})
        support(archive_);
    const auto supply = [](archive* /*reader*/, void* self, const void** start) -> la_ssize_t {
        ByteSource& source = *static_cast<ByteSource*>(self);
        try {
            const std::span<const char> block = source.next_block();
            source.given_bytes_ += std::ssize(block);
            *start = block.data();
            return std::ssize(block);
        } catch (...) {
            source.failure_ = std::current_exception();
            return ARCHIVE_FATAL;
        }
    };
    if (archive_read_open(archive_, this, nullptr, supply, nullptr) < ARCHIVE_WARN)
        fail(archive_error_string(archive_));
}

bool ByteSource::unpack_more() {
    while (unpacked_.empty() && !ended_) {
        archive_entry* entry = nullptr;
        const void* start = nullptr;
        std::size_t size = 0;
        la_int64_t offset = 0;
        const int status = in_file_ ? archive_read_data_block(archive_, &start, &size, &offset)
                                    : archive_read_next_header(archive_, &entry);
        // A header's warning is about its name, which is not used.
        if (status < (in_file_ ? ARCHIVE_OK : ARCHIVE_WARN) || failure_) fail(archive_error_string(archive_));
        ended_ = !in_file_ && status == ARCHIVE_EOF;
        in_file_ = status != ARCHIVE_EOF;
        unpacked_ = {static_cast<const char*>(start), in_file_ ? size : 0};
        if (unpacked_.empty() || offset > 0) continue;
        if (files_ > 0 && unpacked_.starts_with(std::string_view("\0\5\x16\7", 4))) {
            unpacked_ = {};  // The notes that macOS adds to each file in a zip.
            in_file_ = false;
        } else if (++files_ > 1) {
            throw FormatError(source_name(path_) +
                              ": this zip holds several files, as an Excel workbook does; give one CSV file");
        }
    }
    if (ended_ && archive_format(archive_) == ARCHIVE_FORMAT_RAW && archive_filter_bytes(archive_, -1) < given_bytes_)
        fail("other bytes follow its end");
    return !unpacked_.empty();
}

std::span<const char> ByteSource::next_block() {
    if (!gzip_) return has_waiting() ? std::exchange(waiting_, {}) : std::span<char>();
    gzip_->next_out = reinterpret_cast<Bytef*>(inflated_.data());
    for (gzip_->avail_out = inflated_.size(); gzip_->avail_out == inflated_.size();) {
        // Zeros after a member are padding, as tar and tapes leave it.
        while (!in_member_ && has_waiting() && waiting_.front() == 0) waiting_ = waiting_.subspan(1);
        if (!has_waiting() && in_member_) fail("it is cut short");
        if (waiting_.empty()) break;
        if (!in_member_ && waiting_.front() != '\x1F') fail("other bytes follow its end");
        if (!in_member_) inflateReset(gzip_.get());
        gzip_->next_in = reinterpret_cast<Bytef*>(waiting_.data());
        gzip_->avail_in = waiting_.size();
        const int status = inflate(gzip_.get(), Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) fail(gzip_->msg);
        in_member_ = status == Z_OK;
        waiting_ = waiting_.last(gzip_->avail_in);
    }
    return std::span(inflated_).first(inflated_.size() - gzip_->avail_out);
}

bool ByteSource::has_waiting() {
    if (waiting_.empty()) waiting_ = std::span(raw_).first(read_raw(raw_));
    return !waiting_.empty();
}

std::size_t ByteSource::read_raw(std::span<char> buffer) {
    std::size_t done = 0;
    for (ssize_t count = 1; count != 0 && done < buffer.size(); done += std::max<ssize_t>(count, 0)) {
        count = ::read(descriptor_, &buffer[done], buffer.size() - done);
        if (count < 0 && errno != EINTR) fail_to("read", path_, errno);
    }
    raw_bytes_ += static_cast<Index>(done);
    return done;
}

void ByteSource::fail(const char* cause) const {
    if (failure_) std::rethrow_exception(failure_);
    throw FormatError(fmt::format("{}: the compressed data cannot be read: {}; fetch or pack the file again",
                                  source_name(path_), cause != nullptr ? cause : "it is damaged"));
}

}  // namespace mercer::io
