#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "ops/device/backend.hpp"
#include "ops/pairs/block_ops.hpp"
#include "support/arrays.hpp"

namespace mercer::test {

/// One run of an operator's test case: a back end, a type, a size and a layout. It owns what it puts on the device.
struct OperatorRig {
    using Formula = std::function<double(Index, Index)>;

    const Backend& backend;
    DType dtype;
    Index rows;
    Index cols;
    bool by_columns;

    std::vector<std::shared_ptr<void>> memory = {};
    std::minstd_rand engine{1};

    /// On the host, uniform in [low, high].
    Matrix random(DType type, Index height, Index width, double low = -2, double high = 2) {
        const double step = (high - low) / std::minstd_rand::max();
        return generate(type, height, width, [&](Index, Index) { return low + step * engine(); });
    }
    Matrix random(DType type) { return random(type, rows, cols); }

    /// A copy on the device with contiguous rows, or with contiguous columns.
    MutableMatrixView put(MatrixView values, bool transpose) {
        if (transpose) return transposed(put(transposed(values), false));
        const Index bytes = values.rows() * values.cols() * size_of(values.dtype());
        void* data = memory.emplace_back(backend.allocate(bytes)).get();
        backend.upload(Matrix::copy_of(values).view().data(), data, bytes);
        return {data, values.dtype(), values.rows(), values.cols(), values.cols(), 1, backend.space()};
    }
    MutableMatrixView put(MatrixView values) { return put(values, by_columns); }
    /// NaN, so that an operator must write every element and may read none.
    MutableMatrixView blank(DType type, Index height, Index width) {
        return put(generate(type, height, width, [](Index, Index) { return NAN; }));
    }

    template <class T>
    T* put_array(const std::vector<T>& values) {
        void* data = memory.emplace_back(backend.allocate(values.size() * sizeof(T))).get();
        backend.upload(values.data(), data, values.size() * sizeof(T));
        return static_cast<T*>(data);
    }
    template <class T>
    std::vector<T> get(const T* array, Index count) const {
        std::vector<T> values(count);
        backend.download(array, values.data(), count * sizeof(T));
        return values;
    }

    /// Each element must be within `ulps` roundings of its type, at the size of the expected value or of 1.
    void expect(MatrixView on_device, const Formula& formula, double ulps = 4) const {
        Matrix found(on_device.dtype(), on_device.rows(), on_device.cols());
        backend.copy(on_device, found.mutable_view());
        for (Index i = 0; i < found.rows(); ++i) {
            for (Index r = 0; r < found.cols(); ++r) {
                const double expected = formula(i, r);
                const double allowed = ulps * epsilon_of(found.dtype()) * std::max(std::abs(expected), 1.0);
                if (std::isnan(expected) ? std::isnan(found(i, r)) : std::abs(found(i, r) - expected) <= allowed)
                    continue;
                FAIL() << "element (" << i << ", " << r << ") is " << found(i, r) << ", not " << expected;
            }
        }
    }
    template <Real T>
    void expect(const T* array, Index count, const std::function<double(Index)>& formula, double ulps = 4) const {
        expect({array, count, 1, backend.space()}, [&](Index i, Index) { return formula(i); }, ulps);
    }
};

}  // namespace mercer::test
