#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

struct archive;     // NOLINT(readability-identifier-naming): libarchive's name.
struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace mercer::io {

/// The bytes of a file or a pipe, unpacked if they are gzip, bzip2, xz, zstd or a zip of one file. Gzip is left to
/// zlib, since libarchive does not verify its checksum, and would pass damaged rows on.
class ByteSource {
public:
    /// "-" is standard input.
    explicit ByteSource(std::filesystem::path path);
    ByteSource(const ByteSource&) = delete;
    ByteSource& operator=(const ByteSource&) = delete;
    ~ByteSource();

    bool is_seekable() const { return start_ >= 0; }
    /// Fills `buffer` unless the data ends, and returns how much it wrote.
    std::size_t read(std::span<char> buffer);
    void rewind();

private:
    void open_archive();
    /// Fills `unpacked_`, or returns false at the end.
    bool unpack_more();
    /// The next bytes for libarchive, with any gzip undone. None at the end.
    std::span<const char> next_block();
    /// Whether any bytes are waiting, after reading more if need be.
    bool has_waiting();
    std::size_t read_raw(std::span<char> buffer);
    [[noreturn]] void fail(const char* cause) const;

    std::filesystem::path path_;
    int descriptor_;
    Index start_ = -1;  ///< The offset at which a seekable file was found.
    std::vector<char> raw_ = std::vector<char>(1 << 16);
    std::vector<char> inflated_;
    std::span<char> waiting_;  ///< Read from the file, and not yet used.
    std::string_view unpacked_;
    std::unique_ptr<z_stream_s> gzip_;
    archive* archive_ = nullptr;
    std::exception_ptr failure_;  ///< Of `next_block`, as no exception may pass through libarchive.
    bool in_member_ = false;
    bool in_file_ = false;
    bool ended_ = false;
    Index files_ = 0;
    Index raw_bytes_ = 0;
    Index given_bytes_ = 0;  ///< To libarchive.
    Index unpacked_bytes_ = 0;
};

}  // namespace mercer::io
