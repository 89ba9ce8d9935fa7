#include "io/growing_rows.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "core/checks.hpp"
#include "io/memory_limit.hpp"

namespace mercer::io {

GrowingRows::Mapping::~Mapping() {
    if (start != nullptr) munmap(start, size);
}

bool GrowingRows::Mapping::resize(std::size_t bytes) {
    bytes = std::max<std::size_t>(bytes, 1);
    void* moved = start == nullptr ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                   : mremap(start, size, bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) return false;
    start = moved;
    size = bytes;
    constexpr std::size_t worth_huge_pages = 16 << 20;
    if (size >= worth_huge_pages) madvise(start, size, MADV_HUGEPAGE);
    return true;
}

GrowingRows::GrowingRows(DType dtype, Index cols, std::string source)
    : dtype_(dtype), cols_(cols), source_(std::move(source)) {
    grow();
}

void GrowingRows::grow() {
    const Index row_bytes = cols_ * size_of(dtype_);
    const double needed = static_cast<double>(rows_) * static_cast<double>(row_bytes);
    const std::string what = fmt::format("{}: a table of {} rows and {} columns", source_, rows_, cols_);
    require_memory(needed, what);
    capacity_ = rows_ + rows_ / 4 + (Index{1} << 16) / (row_bytes + 1);
    if (mapping_->resize(capacity_ * row_bytes)) return;
    throw OutOfMemory(fmt::format("{} needs {} of memory, and no more is free; use fewer rows or columns", what,
                                  readable_size(needed)));
}

Matrix GrowingRows::finish() && {
    mapping_->resize(rows_ * cols_ * size_of(dtype_));
    void* start = mapping_->start;
    return {std::shared_ptr<void>(std::move(mapping_), start), dtype_, rows_, cols_};
}

}  // namespace mercer::io
