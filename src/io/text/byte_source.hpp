#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "mercer/matrix.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace mercer::io {

/// The bytes of a file or a pipe, unpacked if they are gzipped. zlib's own gzread stops without a word at anything that
/// is not a further member, which would lose appended rows.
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
    std::size_t read_raw(std::span<char> buffer);
    /// Whether at least `count` bytes are waiting, after reading more if need be.
    bool has_waiting(std::size_t count);
    bool is_at_member();
    bool start_next_member();
    std::size_t unpack(std::span<char> buffer);

    std::filesystem::path path_;
    int descriptor_;
    Index start_ = -1;  ///< The offset at which a seekable file was found.
    std::vector<char> storage_;
    std::span<char> waiting_;             ///< Read from the file, and not yet used.
    std::unique_ptr<z_stream_s> stream_;  ///< Set once the data has proved to be gzipped.
    bool in_member_ = false;
    Index raw_bytes_ = 0;
    Index unpacked_bytes_ = 0;
};

}  // namespace mercer::io
