#pragma once

#include <type_traits>

#include "mercer/matrix.hpp"

namespace mercer {

/// Where a view's elements start, for a loop or a library that knows their type and layout.
template <class T, class Void>
constexpr auto* elements(BasicMatrixView<Void> view) {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(view.data());
}

/// Rounds `value` to the view's type.
constexpr void set_element(const MutableMatrixView& view, Index row, Index col, double value) {
    if (view.dtype() == DType::float32) {
        view.at<float>(row, col) = static_cast<float>(value);
    } else {
        view.at<double>(row, col) = value;
    }
}

}  // namespace mercer
