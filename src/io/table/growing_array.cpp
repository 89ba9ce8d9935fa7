#include "io/table/growing_array.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "core/numeric.hpp"
#include "io/memory_limit.hpp"

namespace mercer::io {
namespace {

constexpr Index huge_page = 2 << 20;
constexpr Index worth_huge_pages = 8 * huge_page;

}  // namespace

GrowingArray::Mapping::~Mapping() {
    if (start != nullptr) munmap(start, size);
}

bool GrowingArray::Mapping::resize(std::size_t bytes) {
    bytes = std::max<std::size_t>(bytes, 1);
    void* moved = start == nullptr ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                   : mremap(start, size, bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) return false;
    start = moved;
    size = bytes;
    if (size >= worth_huge_pages) madvise(start, size, MADV_HUGEPAGE);
    return true;
}

GrowingArray::GrowingArray(Index item_bytes, std::function<std::string(Index)> what)
    : item_bytes_(item_bytes), what_(std::move(what)) {
    grow();
}

void GrowingArray::grow() {
    const double needed = static_cast<double>(size_) * static_cast<double>(item_bytes_);
    require_memory(needed, what_(size_));
    capacity_ = size_ + size_ / 4 + (Index{1} << 16) / (item_bytes_ + 1);
    const Index bytes = capacity_ * item_bytes_;
    // Linux aligns a mapping of whole huge pages, and then moves them without splitting them.
    if (mapping_->resize(bytes < worth_huge_pages ? bytes : round_up(bytes, huge_page))) return;
    throw OutOfMemory(fmt::format("{} needs {} of memory, and no more is free; use fewer rows or columns", what_(size_),
                                  readable_size(needed)));
}

void GrowingArray::release_before(Index item) {
    madvise(data(), item * item_bytes_ / huge_page * huge_page, MADV_DONTNEED);
}

std::shared_ptr<void> GrowingArray::finish() && {
    mapping_->resize(size_ * item_bytes_);
    void* start = data();
    return {std::move(mapping_), start};
}

GrowingRows::GrowingRows(DType dtype, Index cols, std::string source)
    : dtype_(dtype), cols_(cols), rows_(cols * size_of(dtype), [cols, source = std::move(source)](Index rows) {
          return fmt::format("{}: a table of {} rows and {} columns", source, rows, cols);
      }) {}

Matrix GrowingRows::finish() && {
    const Index rows = rows_.size();
    return {std::move(rows_).finish(), dtype_, rows, cols_};
}

}  // namespace mercer::io
