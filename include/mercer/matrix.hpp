#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

namespace mercer {

using Index = std::int64_t;

enum class DType : std::uint8_t { float32, float64 };

template <class T>
concept Real = std::same_as<std::remove_const_t<T>, float> || std::same_as<std::remove_const_t<T>, double>;

template <Real T>
inline constexpr DType dtype_of = sizeof(T) == sizeof(float) ? DType::float32 : DType::float64;

/// Bytes per element.
constexpr Index size_of(DType dtype) { return dtype == DType::float32 ? sizeof(float) : sizeof(double); }

/// Where an array lives: in host memory (the default) or on one GPU.
class MemorySpace {
public:
    constexpr MemorySpace() = default;
    static constexpr MemorySpace cuda(int gpu) { return MemorySpace(gpu); }

    constexpr bool is_host() const { return gpu_ < 0; }
    constexpr int gpu() const { return gpu_; }
    constexpr bool operator==(const MemorySpace&) const = default;

private:
    constexpr explicit MemorySpace(int gpu) : gpu_(gpu) {}
    int gpu_ = -1;
};

/// A matrix that someone else owns. Strides count elements and may be zero or negative.
///
/// Work that fills a GPU view must have finished, or be ordered before CUDA's legacy default stream.
template <class Void>
class BasicMatrixView {
    template <class T>
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;

public:
    constexpr BasicMatrixView() = default;

    /// A contiguous row-major matrix.
    template <Real T>
    constexpr BasicMatrixView(T* data, Index rows, Index cols, MemorySpace space = {})
        : BasicMatrixView(data, dtype_of<T>, rows, cols, cols, 1, space) {}

    constexpr BasicMatrixView(Void* data, DType dtype, Index rows, Index cols, Index row_stride, Index col_stride,
                              MemorySpace space = {})
        : data_(data),
          rows_(rows),
          cols_(cols),
          row_stride_(row_stride),
          col_stride_(col_stride),
          space_(space),
          dtype_(dtype) {}

    /// A mutable view converts to a read-only one.
    template <class Other>
        requires(std::is_const_v<Void> && !std::is_const_v<Other>)
    constexpr BasicMatrixView(const BasicMatrixView<Other>& other)
        : BasicMatrixView(other.data(), other.dtype(), other.rows(), other.cols(), other.row_stride(),
                          other.col_stride(), other.space()) {}

    constexpr Void* data() const { return data_; }
    constexpr DType dtype() const { return dtype_; }
    constexpr Index rows() const { return rows_; }
    constexpr Index cols() const { return cols_; }
    constexpr Index row_stride() const { return row_stride_; }
    constexpr Index col_stride() const { return col_stride_; }
    constexpr MemorySpace space() const { return space_; }

    constexpr bool empty() const { return rows_ == 0 || cols_ == 0; }
    constexpr bool is_contiguous() const {
        return (cols_ <= 1 || col_stride_ == 1) && (rows_ <= 1 || row_stride_ == cols_);
    }

    /// The element at (row, col). T must match dtype(), and the caller must run where the data lives.
    template <Real T>
    constexpr Element<T>& at(Index row, Index col) const {
        return static_cast<Element<T>*>(data_)[row * row_stride_ + col * col_stride_];
    }

    /// The element at (row, col), whatever its type.
    constexpr double operator()(Index row, Index col) const {
        return dtype_ == DType::float32 ? at<float>(row, col) : at<double>(row, col);
    }

    BasicMatrixView row_range(Index first, Index count) const {
        return {offset(first * row_stride_), dtype_, count, cols_, row_stride_, col_stride_, space_};
    }
    BasicMatrixView col_range(Index first, Index count) const {
        return {offset(first * col_stride_), dtype_, rows_, count, row_stride_, col_stride_, space_};
    }

private:
    Void* offset(Index elements) const {
        return empty() ? data_ : static_cast<Element<std::byte>*>(data_) + elements * size_of(dtype_);
    }

    Void* data_ = nullptr;
    Index rows_ = 0;
    Index cols_ = 0;
    Index row_stride_ = 0;
    Index col_stride_ = 1;
    MemorySpace space_;
    DType dtype_ = DType::float64;
};

using MatrixView = BasicMatrixView<const void>;
using MutableMatrixView = BasicMatrixView<void>;

/// A contiguous row-major matrix that keeps its memory alive. Copies share that memory.
class Matrix {
public:
    Matrix() = default;

    /// Host memory, not initialised.
    Matrix(DType dtype, Index rows, Index cols);

    /// Adopts `storage`, which holds rows × cols elements in `space`.
    Matrix(std::shared_ptr<void> storage, DType dtype, Index rows, Index cols, MemorySpace space = {})
        : storage_(std::move(storage)), view_(storage_.get(), dtype, rows, cols, cols, 1, space) {}

    /// A copy of a host view.
    static Matrix copy_of(MatrixView source);

    DType dtype() const { return view_.dtype(); }
    Index rows() const { return view_.rows(); }
    Index cols() const { return view_.cols(); }
    MemorySpace space() const { return view_.space(); }
    double operator()(Index row, Index col) const { return view_(row, col); }

    MatrixView view() const { return view_; }
    MutableMatrixView mutable_view() { return view_; }
    operator MatrixView() const { return view_; }

private:
    std::shared_ptr<void> storage_;
    MutableMatrixView view_;
};

}  // namespace mercer
