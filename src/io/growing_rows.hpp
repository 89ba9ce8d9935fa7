#pragma once

#include <memory>
#include <string>

#include "mercer/matrix.hpp"

namespace mercer::io {

/// A matrix whose rows are not known in number. It grows by moving pages, never by copying, and a page takes memory
/// only once it is written.
class GrowingRows {
public:
    /// `source` names the file in a refusal.
    GrowingRows(DType dtype, Index cols, std::string source);

    /// Adds rows of zeros. Throws `OutOfMemory` with the size if they cannot fit. Earlier views become invalid.
    void add(Index count) {
        rows_ += count;
        if (rows_ > capacity_) grow();
    }
    MutableMatrixView view() const { return {mapping_->start, dtype_, rows_, cols_, cols_, 1}; }
    Matrix finish() &&;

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
    DType dtype_;
    Index cols_;
    std::string source_;
    Index rows_ = 0;
    Index capacity_ = 0;
};

}  // namespace mercer::io
