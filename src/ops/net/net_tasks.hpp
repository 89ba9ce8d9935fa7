#pragma once

#include <array>

#include "core/numeric.hpp"
#include "math/net_rules.hpp"
#include "ops/device/device_sparse.hpp"
#include "ops/device/matrix_tasks.hpp"
#include "ops/net/net_ops.hpp"

// A row of `sums` is what a network's output layer gives before its link, and is contiguous.

namespace mercer::tasks {

/// Replaces the sums by the answers.
struct ApplyLink {
    OutputLink link;
    MutableMatrixView sums;

    MERCER_PORTABLE Shape shape() const { return {sums.rows(), 1, 16 * sums.cols()}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const Outputs<> outputs{static_cast<int>(sums.cols())};
        sums.dtype() == DType::float32 ? apply_link(link, outputs, &sums.at<float>(row, 0))
                                       : apply_link(link, outputs, &sums.at<double>(row, 0));
    }
};

/// The index of each row's likeliest class.
struct ChooseClasses {
    MatrixView sums;
    std::int32_t* classes;

    MERCER_PORTABLE Shape shape() const { return {sums.rows(), 1, sums.cols()}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const Outputs<> outputs{static_cast<int>(sums.cols())};
        classes[row] = sums.dtype() == DType::float32 ? likeliest(outputs, &sums.at<float>(row, 0))
                                                      : likeliest(outputs, &sums.at<double>(row, 0));
    }
};

// The first layer over sparse rows. An element of these tasks is a strip of neighbouring units, whose sums stay in
// registers. Views are contiguous and of one type.

inline constexpr int strip_width = 8;

/// The sums over the entries e of values[e] × dense(columns[e] - first, k), for the units k of one strip.
template <class T>
MERCER_PORTABLE std::array<T, strip_width> strip_sums(const SparseRows& x, Range entries, MatrixView dense, Index first,
                                                      Index unit) {
    const auto add_up = [&](const auto& is_inside) {
        std::array<T, strip_width> sums = {};
        for (Index e = entries.first; e < entries.end(); ++e) {
            const T value = elements<T>(x.values)[e];
            const T* row = &dense.at<T>(x.columns[e] - first, unit);
            MERCER_UNROLL
            for (int k = 0; k < strip_width; ++k) sums[k] += is_inside(k) ? value * row[k] : 0;
        }
        return sums;
    };
    const Index left = dense.cols() - unit;
    return left >= strip_width ? add_up([](int /*k*/) { return true; }) : add_up([=](int k) { return k < left; });
}

/// out = activation(x W + b), for the rows of x from `first`.
struct SparseForward {
    SparseRows x;
    Index first;
    Layer layer;
    Activation activation;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), divide_up(out.cols(), strip_width), 256}; }
    MERCER_PORTABLE void operator()(Index row, Index strip) const {
        out.dtype() == DType::float32 ? run<float>(row, strip * strip_width) : run<double>(row, strip * strip_width);
    }

    template <class T>
    MERCER_PORTABLE void run(Index row, Index unit) const {
        const Index start = x.starts[first + row];
        const auto sums = strip_sums<T>(x, {start, x.starts[first + row + 1] - start}, layer.weights, 0, unit);
        MERCER_UNROLL
        for (int k = 0; k < strip_width; ++k) {
            if (unit + k < out.cols())
                out.at<T>(row, unit + k) = activated(activation, sums[k] + layer.biases.at<T>(0, unit + k));
        }
    }
};

/// Blends xᵀ deltas into the weights of `out`, for the rows of x from `first`, and the sum of the deltas into its
/// biases. `features` is xᵀ, so each sum has one owner and a fixed order.
struct SparseGradient {
    SparseRows features;
    Index first;
    MatrixView deltas;
    Blend blend;
    Layer out;

    /// The biases are the last row.
    MERCER_PORTABLE Shape shape() const {
        return {out.weights.rows() + 1, divide_up(deltas.cols(), strip_width), 2 * strip_width};
    }
    MERCER_PORTABLE void operator()(Index row, Index strip) const {
        deltas.dtype() == DType::float32 ? run<float>(row, strip * strip_width) : run<double>(row, strip * strip_width);
    }

    /// The first entry of a feature that belongs to this row of x or a later one.
    MERCER_PORTABLE Index entry_from(Index feature, Index row) const {
        Index low = features.starts[feature];
        for (Index high = features.starts[feature + 1]; low < high;) {
            const Index middle = (low + high) / 2;
            features.columns[middle] < row ? low = middle + 1 : high = middle;
        }
        return low;
    }

    template <class T>
    MERCER_PORTABLE void run(Index row, Index unit) const {
        const bool is_bias = row == out.weights.rows();
        std::array<T, strip_width> sums = {};
        if (is_bias) {
            for (Index i = 0; i < deltas.rows(); ++i) {
                MERCER_UNROLL
                for (int k = 0; k < strip_width; ++k)
                    sums[k] += unit + k < deltas.cols() ? deltas.at<T>(i, unit + k) : 0;
            }
        } else {
            const Index start = entry_from(row, first);
            const Range entries{start, entry_from(row, first + deltas.rows()) - start};
            if (entries.count == 0 && blend.keep == 1) return;
            sums = strip_sums<T>(features, entries, deltas, first, unit);
        }
        T* const to = is_bias ? &out.biases.at<T>(0, unit) : &out.weights.at<T>(row, unit);
        const auto factor = static_cast<T>(blend.factor);
        const auto keep = static_cast<T>(blend.keep);
        MERCER_UNROLL
        for (int k = 0; k < strip_width; ++k) {
            if (unit + k < deltas.cols()) to[k] = factor * sums[k] + (keep == 0 ? 0 : keep * to[k]);
        }
    }
};

}  // namespace mercer::tasks
