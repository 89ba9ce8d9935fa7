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
        const std::size_t before = window().size();
        extend();
        lines += count_lines(window().substr(before));
    }
}

void TextStream::advance_to(std::string_view rest, Index line) {
    consumed_ = whole_ - rest.size();
    line_ = line;
}

void TextStream::extend() {
    text_.erase(0, consumed_);
    whole_ -= std::exchange(consumed_, 0);
    while (!ended_) {
        // A carriage return at the very end may yet get its line feed.
        const std::size_t searched = text_.size() - (text_.size() > whole_ ? 1 : 0);
        read_chunk();
        const std::string_view fresh = std::string_view(text_).substr(searched);
        const std::size_t last = fresh.substr(0, fresh.size() - (fresh.ends_with('\r') ? 1 : 0)).find_last_of("\r\n");
        if (ended_ && text_.ends_with('\x1A')) text_.pop_back();  // How DOS ends a file.
        if (ended_ || last != npos) {
            const std::size_t end = ended_ ? text_.size() : searched + last + 1;
            const std::size_t bad = find_invalid_utf8(std::string_view(text_).substr(whole_, end - whole_));
            if (bad != npos) fail_on_bytes(whole_ + bad);
            whole_ = end;
            return;
        }
        if (std::ssize(text_) - static_cast<Index>(whole_) > limits::row_bytes)
            fail(whole_, fmt::format("the line is longer than the limit of {}", readable_size(limits::row_bytes)));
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
    text_ = undecoded_ = "";
    consumed_ = whole_ = 0;
    line_ = 1;
    ended_ = false;
    extend();
    while (window().starts_with("\uFEFF")) consumed_ += 3;
}

void TextStream::read_chunk() {
    std::string& bytes = decoder_ ? undecoded_ : text_;
    const std::size_t old = bytes.size();
    const std::size_t before = text_.size();
    bytes.resize(old + chunk_size);
    bytes.resize(old + input_.read(std::span(bytes).subspan(old)));
    ended_ = bytes.size() < old + chunk_size;
    if (decoder_) decode();
    if (const std::size_t zero = text_.find('\0', before); zero != npos) fail_on_bytes(zero);
}

void TextStream::decode() {
    char* from = undecoded_.data();
    std::size_t left = undecoded_.size();
    // A call without input gives a last letter that waited for its accent.
    for (bool flushed = false; left > 0 || (ended_ && !flushed);) {
        flushed = left == 0;
        std::size_t room = chunk_size;
        text_.resize(text_.size() + room);
        char* to = &text_[text_.size() - room];
        const int error = iconv(decoder_.get(), flushed ? nullptr : &from, &left, &to, &room) == npos ? errno : 0;
        text_.resize(text_.size() - room);
        if (error == EINVAL && !ended_) break;  // The next chunk has the rest of this character.
        if (error != 0 && error != E2BIG) fail_on_bytes(text_.size());
    }
    undecoded_.erase(0, undecoded_.size() - left);
}

void TextStream::fail_on_bytes(std::size_t offset) const {
    fail(offset, fmt::format("these bytes are not {} text; name the file's encoding with --encoding, such as "
                             "cp1252 for Excel's CSV or utf-16 for its Unicode Text",
                             encoding_.empty() ? "UTF-8" : encoding_));
}

void TextStream::fail(std::size_t offset, std::string_view cause) const {
    fail_at(input_.source(), line_ + count_lines(text_.substr(consumed_, offset - consumed_) + '.') - 1, cause);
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
