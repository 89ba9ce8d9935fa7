#include "io/text/text_stream.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "io/limits.hpp"
#include "io/memory_limit.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t npos = std::string_view::npos;
/// Small enough to be parsed while it is still in the processor's cache.
constexpr std::size_t chunk_size = 1 << 18;

void append_utf8(std::string& text, char32_t code) {
    if (code < 0x80) return text.push_back(static_cast<char>(code));
    const int followers = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text.push_back(static_cast<char>(0xFF80U >> followers | code >> 6 * followers));
    for (int i = followers - 1; i >= 0; --i) text.push_back(static_cast<char>(0x80U | (code >> 6 * i & 0x3FU)));
}

/// Windows-1252 differs from Unicode only from 0x80 to 0x9F.
char32_t from_windows1252(unsigned char byte) {
    constexpr std::u16string_view own = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
    static_assert(own.size() == 32);
    return byte >= 0x80 && byte < 0xA0 ? own[byte - 0x80] : byte;
}

/// Without a byte-order mark: the high bytes of Latin text are mostly zero, and the low ones never.
bool has_zero_high_bytes(std::string_view start, std::size_t high) {
    std::size_t zeros = 0;
    for (std::size_t i = 0; i + 1 < start.size(); i += 2) {
        if (start[i + 1 - high] == 0) return false;
        zeros += start[i + high] == 0 ? 1 : 0;
    }
    return zeros > 1 && 4 * zeros > start.size();
}

bool is_little_utf16(std::string_view start) { return start.starts_with("\xFF\xFE") || has_zero_high_bytes(start, 1); }

bool is_utf16(std::string_view start) {
    return is_little_utf16(start) || start.starts_with("\xFE\xFF") || has_zero_high_bytes(start, 0);
}

}  // namespace

TextStream::TextStream(Input& input) : input_(input) {
    if (const std::string start = input.peek(64); is_utf16(start)) {
        charset_ = is_little_utf16(start) ? Charset::utf16_little : Charset::utf16_big;
    }
    constexpr Index lines_wanted = 1000;
    constexpr std::size_t bytes_that_do = 16 << 20;
    for (Index lines = 0; !ended_ && lines < (text_.size() < bytes_that_do ? lines_wanted : 3);) {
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
    input_.rewind();
    text_.clear();
    pending_.clear();
    units_.clear();
    consumed_ = 0;
    line_ = 1;
    at_start_ = true;
    ended_ = false;
    extend();
}

void TextStream::read_chunk() {
    const std::size_t before = pending_.size();
    pending_.resize(before + chunk_size);
    pending_.resize(before + input_.read(std::span(pending_).subspan(before)));
    ended_ = pending_.size() < before + chunk_size;
    if (charset_ == Charset::utf16_little || charset_ == Charset::utf16_big) {
        units_.append(pending_, before);
        pending_.resize(before);
        decode_utf16();
    }
    if (const std::size_t zero = pending_.find('\0', before); zero != npos) {
        fail_at_pending(zero, "a zero byte, so this is binary data; give text in UTF-8, UTF-16 or Windows-1252");
    }
}

void TextStream::decode_utf16() {
    const std::size_t high = charset_ == Charset::utf16_little ? 1 : 0;
    const auto unit = [&](std::size_t at) {
        return static_cast<char32_t>(static_cast<unsigned char>(units_[at + high]) << 8 |
                                     static_cast<unsigned char>(units_[at + 1 - high]));
    };
    std::size_t at = 0;
    for (; at + 2 <= units_.size(); at += 2) {
        char32_t code = unit(at);
        if (code >= 0xD800 && code < 0xE000) {
            if (at + 4 > units_.size()) break;
            const char32_t second = unit(at += 2);
            if (code >= 0xDC00 || second < 0xDC00 || second >= 0xE000) {
                fail_at_pending(pending_.size(), "the UTF-16 text is damaged; save the file again");
            }
            code = 0x10000 + ((code - 0xD800) << 10) + (second - 0xDC00);
        }
        append_utf8(pending_, code);
    }
    units_.erase(0, at);
    if (ended_ && !units_.empty())
        fail_at_pending(pending_.size(), "the UTF-16 text is cut short; save the file again");
}

/// Text is UTF-8 if its first character beyond ASCII is valid as such.
void TextStream::accept(std::string_view lines) {
    if (charset_ == Charset::ascii && !is_ascii(lines)) {
        const std::string_view first(std::ranges::find_if(lines, [](char c) { return (c & 0x80) != 0; }), lines.end());
        charset_ = find_invalid_utf8(first) == 0 ? Charset::windows1252 : Charset::utf8;
    }
    if (const std::size_t bad = charset_ == Charset::utf8 ? find_invalid_utf8(lines) : npos; bad != npos) {
        fail_at_pending(bad, "the text is UTF-8 above here and something else from here; save all of it as UTF-8");
    }
    if (std::exchange(at_start_, false)) lines = without_byte_order_mark(lines);
    if (ended_ && lines.ends_with('\x1A')) lines.remove_suffix(1);  // How DOS ends a file.
    if (charset_ != Charset::windows1252) {
        text_ += lines;
        return;
    }
    for (const char c : lines) append_utf8(text_, from_windows1252(static_cast<unsigned char>(c)));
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
