#include "io/text/text_stream.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/checks.hpp"
#include "io/limits.hpp"
#include "io/memory_limit.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t npos = std::string_view::npos;
/// Small enough to be parsed while it is still in the processor's cache.
constexpr std::size_t chunk_size = 1 << 18;

}  // namespace

TextStream::TextStream(Input& input, std::string encoding) : input_(input), encoding_(std::move(encoding)) {
    rewind();
    constexpr Index lines_wanted = 1000;
    constexpr std::size_t bytes_that_do = 16 << 20;
    for (Index lines = count_lines(window()); !ended_ && lines < (text_.size() < bytes_that_do ? lines_wanted : 3);) {
        const std::size_t before = text_.size();
        extend();
        lines += count_lines(window().substr(before));
    }
}

void TextStream::advance_to(std::string_view rest, Index line) {
    consumed_ = text_.size() - rest.size();
    line_ = line;
}

void TextStream::extend() {
    text_.erase(0, std::exchange(consumed_, 0));
    while (!ended_) {
        // A carriage return at the very end may yet get its line feed.
        const std::size_t searched = pending_.size() - std::min<std::size_t>(pending_.size(), 1);
        read_chunk();
        const std::string_view fresh = std::string_view(pending_).substr(searched);
        const std::size_t last = fresh.substr(0, fresh.size() - (fresh.ends_with('\r') ? 1 : 0)).find_last_of("\r\n");
        if (ended_ || last != npos) {
            const std::size_t size = ended_ ? pending_.size() : searched + last + 1;
            accept(std::string_view(pending_).substr(0, size));
            pending_.erase(0, size);
            return;
        }
        if (std::ssize(pending_) > limits::row_bytes) {
            fail_at_pending(0,
                            fmt::format("the line is longer than the limit of {}", readable_size(limits::row_bytes)));
        }
    }
}

void TextStream::extend_to_batch() {
    constexpr std::size_t batch_size = 8 << 20;
    if (window().size() >= batch_size / 2) return;
    while (!ended_ && window().size() < batch_size) extend();
}

void TextStream::rewind() {
    if (!encoding_.empty()) {
        iconv_t opened = iconv_open("UTF-8", encoding_.c_str());
        if (reinterpret_cast<std::intptr_t>(opened) == -1)
            throw InvalidArgument(quote(encoding_) + " is no known encoding; 'iconv --list' has the names");
        decoder_.reset(opened, iconv_close);
    }
    input_.rewind();
    text_ = pending_ = undecoded_ = "";
    consumed_ = 0;
    line_ = 1;
    at_start_ = true;
    ended_ = false;
    extend();
}

void TextStream::read_chunk() {
    std::string& bytes = decoder_ ? undecoded_ : pending_;
    const std::size_t old = bytes.size();
    const std::size_t before = pending_.size();
    bytes.resize(old + chunk_size);
    bytes.resize(old + input_.read(std::span(bytes).subspan(old)));
    ended_ = bytes.size() < old + chunk_size;
    if (decoder_) decode();
    if (const std::size_t zero = pending_.find('\0', before); zero != npos) fail_on_bytes(zero);
}

void TextStream::decode() {
    char* from = undecoded_.data();
    std::size_t left = undecoded_.size();
    // A call without input gives a last letter that waited for its accent.
    for (bool flushed = false; left > 0 || (ended_ && !flushed);) {
        flushed = left == 0;
        std::size_t room = chunk_size;
        pending_.resize(pending_.size() + room);
        char* to = &pending_[pending_.size() - room];
        const int error = iconv(decoder_.get(), flushed ? nullptr : &from, &left, &to, &room) == npos ? errno : 0;
        pending_.resize(pending_.size() - room);
        if (error == EINVAL && !ended_) break;  // The next chunk has the rest of this character.
        if (error != 0 && error != E2BIG) fail_on_bytes(pending_.size());
    }
    undecoded_.erase(0, undecoded_.size() - left);
}

void TextStream::accept(std::string_view lines) {
    if (const std::size_t bad = find_invalid_utf8(lines); bad != npos) fail_on_bytes(bad);
    while (at_start_ && lines.starts_with("\uFEFF")) lines.remove_prefix(3);
    if (ended_ && lines.ends_with('\x1A')) lines.remove_suffix(1);  // How DOS ends a file.
    at_start_ = false;
    text_ += lines;
}

void TextStream::fail_on_bytes(std::size_t offset) const {
    fail_at_pending(offset,
                    fmt::format("these bytes are not {} text; name the file's encoding with --encoding, such as "
                                "cp1252 for Excel's CSV or utf-16 for its Unicode Text",
                                encoding_.empty() ? "UTF-8" : encoding_));
}

void TextStream::fail_at_pending(std::size_t offset, std::string_view cause) const {
    fail_at(input_.source(), line_ + count_lines(window()) + count_lines(pending_.substr(0, offset) + '.') - 1, cause);
}

std::string read_text(Input& input) {
    TextStream stream(input);
    input.keep_nothing();
    while (!stream.is_last()) {
        require_memory(4 * static_cast<double>(stream.window().size()), input.source() + ": reading it");
        stream.extend();
    }
    return std::string(stream.window());
}

std::string read_whole_lines(Input& input) {
    std::string text = read_text(input);
    if (!trim(std::string_view(text).substr(text.find_last_of("\r\n") + 1)).empty()) {
        fail_at(input.source(), count_lines(text),
                "the last line has no end, so the file looks cut short; copy it again, or end the line if it is whole");
    }
    return text;
}

}  // namespace mercer::io
