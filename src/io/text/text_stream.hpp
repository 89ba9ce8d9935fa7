#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/text/input.hpp"
#include "mercer/matrix.hpp"

namespace mercer::io {

/// A text file as UTF-8 with no byte-order mark, seen through a window of whole lines.
/// Throws `FormatError` for bytes that are not text in the given encoding, and for too long a row.
class TextStream {
public:
    /// The first window holds enough lines to tell the format by. An empty `encoding` is UTF-8.
    explicit TextStream(Input& input, std::string encoding = {});

    Input& input() const { return input_; }
    std::string_view window() const { return std::string_view(text_).substr(consumed_, whole_ - consumed_); }
    /// The number of the window's first line.
    Index line() const { return line_; }
    /// Whether the file ends with the window.
    bool is_last() const { return ended_; }
    bool is_spent() const { return ended_ && window().empty(); }

    /// Moves the window's start to `rest`, which is its tail, on the line `line`.
    void advance_to(std::string_view rest, Index line);
    /// Adds at least one line, unless the file ends.
    void extend();
    /// Extends the window to about the text of one batch of rows.
    void extend_to_batch();
    void rewind();

private:
    void read_chunk();
    void decode();
    [[noreturn]] void fail_on_bytes(std::size_t offset) const;
    [[noreturn]] void fail(std::size_t offset, std::string_view cause) const;

    Input& input_;
    std::string encoding_;
    std::shared_ptr<void> decoder_;  ///< iconv's.
    std::string text_;
    std::size_t consumed_ = 0;
    std::size_t whole_ = 0;  ///< Where the last whole line of `text_` ends.
    std::string undecoded_;  ///< Not yet a whole character.
    Index line_ = 1;
    bool ended_ = false;
};

/// A whole file, as `TextStream` gives it.
std::string read_text(Input& input);
/// The same for a format whose writers end every line, so that a last line without an end has been cut.
std::string read_whole_lines(Input& input);

}  // namespace mercer::io
