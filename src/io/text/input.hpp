#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/text/byte_source.hpp"

namespace mercer::io {

/// The bytes of a file, unpacked if it is compressed. What comes from a pipe is kept, so that it too can be read again.
class Input {
public:
    /// "-" is standard input.
    explicit Input(std::filesystem::path path);
    /// Bytes that are at hand already.
    Input(std::filesystem::path path, std::string_view bytes);

    const std::filesystem::path& path() const { return path_; }
    /// How messages name the file.
    std::string source() const;

    /// Fills `buffer` unless the file ends, and returns how much it wrote.
    std::size_t read(std::span<char> buffer);
    std::string read(std::size_t most);
    std::string read_rest();

    void rewind();
    /// The first bytes, after which the file is at its start.
    std::string peek(std::size_t most);
    /// Promises that there will be no further `rewind`.
    void keep_nothing() { keeps_ = false; }

private:
    std::filesystem::path path_;
    std::unique_ptr<ByteSource> file_;
    bool keeps_ = true;
    std::string kept_;
    std::size_t position_ = 0;  ///< In `kept_`.
};

}  // namespace mercer::io
