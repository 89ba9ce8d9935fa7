#include "io/text/input.hpp"

#include <algorithm>
#include <utility>

#include "io/files.hpp"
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

Input::Input(std::filesystem::path path)
    : path_(std::move(path)), file_(std::make_unique<ByteSource>(path_)), keeps_(!file_->is_seekable()) {}

Input::Input(std::filesystem::path path, std::string_view bytes) : path_(std::move(path)), kept_(bytes) {}

std::string Input::source() const { return source_name(path_); }

std::size_t Input::read(std::span<char> buffer) {
    const std::size_t old = kept_.copy(buffer.data(), buffer.size(), position_);
    position_ += old;
    if (old == buffer.size() || !file_) return old;
    const std::size_t fresh = file_->read(buffer.subspan(old));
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
    if (file_ && file_->is_seekable()) file_->rewind();
}

std::string Input::peek(std::size_t most) {
    rewind();
    std::string start = read(most);
    rewind();
    return start;
}

}  // namespace mercer::io
