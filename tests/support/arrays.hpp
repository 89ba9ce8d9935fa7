#pragma once

#include <cstring>
#include <functional>
#include <initializer_list>
#include <random>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::test {

inline void set(Matrix& matrix, Index row, Index col, double value) {
    if (matrix.dtype() == DType::float32) {
        matrix.mutable_view().at<float>(row, col) = static_cast<float>(value);
    } else {
        matrix.mutable_view().at<double>(row, col) = value;
    }
}

inline Matrix generate(DType dtype, Index rows, Index cols, const std::function<double(Index, Index)>& value) {
    Matrix matrix(dtype, rows, cols);
    for (Index i = 0; i < rows; ++i) {
        for (Index k = 0; k < cols; ++k) set(matrix, i, k, value(i, k));
    }
    return matrix;
}

inline Matrix column(DType dtype, std::initializer_list<double> values) {
    return generate(dtype, std::ssize(values), 1, [&](Index i, Index) { return values.begin()[i]; });
}

inline Matrix normal(DType dtype, Index rows, Index cols, unsigned seed, double deviation = 1, double mean = 0) {
    std::mt19937 engine(seed);
    std::normal_distribution<double> distribution(mean, deviation);
    return generate(dtype, rows, cols, [&](Index, Index) { return distribution(engine); });
}

/// Rows that are uniform on the simplex, with an exact zero here and there.
inline Matrix histograms(DType dtype, Index rows, Index cols, unsigned seed) {
    std::mt19937 engine(seed);
    std::exponential_distribution<double> distribution;
    std::vector<double> totals(rows);
    const Matrix counts = generate(DType::float64, rows, cols, [&](Index i, Index k) {
        const double count = i % 7 == 0 && k == 1 ? 0 : distribution(engine);
        totals[i] += count;
        return count;
    });
    return generate(dtype, rows, cols, [&](Index i, Index k) { return counts(i, k) / totals[i]; });
}

/// Rows 0, step, 2 step, ...
inline MatrixView every(Index step, MatrixView all) {
    return {all.data(),      all.dtype(), (all.rows() + step - 1) / step, all.cols(), step * all.row_stride(),
            all.col_stride()};
}

inline bool same_bits(const Matrix& a, const Matrix& b) {
    return a.dtype() == b.dtype() && a.rows() == b.rows() && a.cols() == b.cols() &&
           std::memcmp(a.view().data(), b.view().data(), a.rows() * a.cols() * size_of(a.dtype())) == 0;
}

}  // namespace mercer::test
