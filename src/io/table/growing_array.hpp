#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "mercer/matrix.hpp"

namespace mercer::io {

/// Items of one size, which are not known in number. It grows by moving pages, never by copying, and a page takes
/// memory only once it is written.
class GrowingArray {
public:
    /// `what` names an array of the given size in a refusal.
    GrowingArray(Index item_bytes, std::function<std::string(Index)> what);

    /// Adds items of zeros. Throws `OutOfMemory` with the size if they cannot fit. Earlier pointers become invalid.
    void add(Index count) {
        size_ += count;
        if (size_ > capacity_) grow();
    }
    Index size() const { return size_; }
    void* data() const { return mapping_->start; }

    /// Gives back the memory of the items before this one, which are not read again.
    void release_before(Index item);
    std::shared_ptr<void> finish() &&;

private:
    struct Mapping {
        Mapping() = default;
        Mapping(const Mapping&) = delete;
        Mapping& operator=(const Mapping&) = delete;
        ~Mapping();
        bool resize(std::size_t bytes);

        void* start = nullptr;
        std::size_t size = 0;
    };

    void grow();

    std::shared_ptr<Mapping> mapping_ = std::make_shared<Mapping>();
    Index item_bytes_;
    std::function<std::string(Index)> what_;
    Index size_ = 0;
    Index capacity_ = 0;
};

/// A matrix whose rows are not known in number.
class GrowingRows {
public:
    /// `source` names the file in a refusal.
    GrowingRows(DType dtype, Index cols, std::string source);

    /// As `GrowingArray::add`.
    void add(Index count) { rows_.add(count); }
    MutableMatrixView view() const { return {rows_.data(), dtype_, rows_.size(), cols_, cols_, 1}; }
    Matrix finish() &&;

private:
    DType dtype_;
    Index cols_;
    GrowingArray rows_;
};

}  // namespace mercer::io
