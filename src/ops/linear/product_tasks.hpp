#pragma once

#include <cmath>
#include <cstdint>

#include "core/numeric.hpp"
#include "ops/device/device_sparse.hpp"
#include "ops/device/matrix_tasks.hpp"

// The tasks of products with a linear model's rows X. All but X is float64.

namespace mercer::tasks {

/// Dense or sparse rows whose values are contiguous, and one more feature whose value is always `bias`.
struct DesignRows {
    Index rows = 0;
    Index features = 0;  ///< Without that one.
    double bias = 0;
    SparseRows stored = {};  ///< Dense rows have only `values`.

    MERCER_PORTABLE bool is_dense() const { return stored.starts == nullptr; }
    MERCER_PORTABLE Index entries() const { return stored.values.rows() * stored.values.cols(); }
    MERCER_PORTABLE Index entries_per_row() const { return 1 + entries() / (rows + 1); }
};

/// Σ x_e v_e, or Σ x_e² v_e, over the entries e = first, first + step, ... below `end` of some contiguous values.
/// v_e is v[places[e]], or v[e - origin] without places.
template <class T>
MERCER_PORTABLE double strided_dot(const T* x, const std::int32_t* places, const double* v, Index origin, Index first,
                                   Index end, Index step, bool squares) {
    double total = 0;
    for (Index e = first; e < end; e += step) {
        const double value = x[e];
        total += (squares ? value * value : value) * v[places == nullptr ? e - origin : places[e]];
    }
    return total;
}

/// The same over a part of one row of a matrix that is dense, or else compressed.
MERCER_PORTABLE double row_dot(const SparseRows& x, Index row, const double* v, Index first, Index step, bool squares) {
    const Index start = x.starts == nullptr ? row * x.values.cols() : x.starts[row];
    const Index end = x.starts == nullptr ? start + x.values.cols() : x.starts[row + 1];
    return x.values.dtype() == DType::float32
               ? strided_dot(elements<float>(x.values), x.columns, v, start, start + first, end, step, squares)
               : strided_dot(elements<double>(x.values), x.columns, v, start, start + first, end, step, squares);
}

/// out(i, k) = x_i · w(:, k), times scales(i, k) if there are any. It is 0 unless bit k of `live` is set.
/// `w` has contiguous columns.
struct RowDots {
    DesignRows x;
    MatrixView w;
    MatrixView scales;
    std::uint64_t live;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {x.rows, w.cols(), x.entries_per_row()}; }
    MERCER_PORTABLE double scale(Index i, Index k) const {
        return (live >> k & 1) == 0 ? 0 : scales.empty() ? 1 : scales.at<double>(i, k);
    }
    MERCER_PORTABLE double sum(Index i, Index k, Index first, Index step) const {
        return scale(i, k) == 0 ? 0 : row_dot(x.stored, i, &w.at<double>(0, k), first, step, false);
    }
    MERCER_PORTABLE void store(Index i, Index k, double total) const {
        out.at<double>(i, k) = scale(i, k) * (total + x.bias * w.at<double>(x.features, k));
    }
};

// Xᵀ R is summed in two stages, so that a long column is shared out and the order is fixed. The rows are cut into
// slabs, and partials(s, k × features + j) is Σ x_ij r(i, k), or Σ x_ij² r(i, k), over the rows of slab s.

/// Of S slabs, slab s has the rows s, s + S, ...
struct DenseSlabSums {
    DesignRows x;
    MatrixView r;
    bool squares;
    MutableMatrixView partials;

    MERCER_PORTABLE Shape shape() const { return {partials.rows(), partials.cols(), x.rows / partials.rows()}; }
    MERCER_PORTABLE void operator()(Index slab, Index place) const {
        const Index k = place / x.features;
        const Index j = place - k * x.features;
        partials.at<double>(slab, place) =
            x.stored.values.dtype() == DType::float32 ? total<float>(slab, j, k) : total<double>(slab, j, k);
    }

    template <class T>
    MERCER_PORTABLE double total(Index slab, Index j, Index k) const {
        double sum = 0;
        for (Index i = slab; i < x.rows; i += partials.rows()) {
            const double factor = r.at<double>(i, k);
            const double value = factor == 0 ? 0 : elements<T>(x.stored.values)[i * x.features + j];
            sum += (squares ? value * value : value) * factor;
        }
        return sum;
    }
};

/// Row s × features + j of `slab_columns` is column j of slab s. `r` has contiguous columns.
struct SparseSlabSums {
    SparseRows slab_columns;
    Index features;
    MatrixView r;
    bool squares;
    MutableMatrixView partials;

    MERCER_PORTABLE Shape shape() const { return {partials.rows() * features, r.cols(), 8}; }
    MERCER_PORTABLE double sum(Index row, Index k, Index first, Index step) const {
        return row_dot(slab_columns, row, &r.at<double>(0, k), first, step, squares);
    }
    MERCER_PORTABLE void store(Index row, Index k, double total) const {
        partials.at<double>(row / features, k * features + row % features) = total;
    }
};

/// out(m, :) = √weights[i] x_i, for i = rows[m]. The zeros of sparse rows are not written.
struct WeighRows {
    DesignRows x;
    const double* weights;
    const Index* rows;
    MutableMatrixView out;

    /// An element is a run of a row's entries, or of a sparse row all of them.
    static constexpr Index run = 16;
    MERCER_PORTABLE Shape shape() const { return {out.rows(), x.is_dense() ? divide_up(x.features, run) : 1, run}; }
    MERCER_PORTABLE void operator()(Index m, Index part) const {
        const Index i = rows[m];
        const double root = std::sqrt(weights[i]);
        if (part == 0) out.at<double>(m, x.features) = root * x.bias;
        if (x.is_dense()) {
            const Range features = piece_at(part * run, run, x.features);
            for (Index j = features.first; j < features.end(); ++j) out.at<double>(m, j) = root * x.stored.values(i, j);
        } else {
            for (Index e = x.stored.starts[i]; e < x.stored.starts[i + 1]; ++e)
                out.at<double>(m, x.stored.columns[e]) = root * x.stored.values(e, 0);
        }
    }
};

}  // namespace mercer::tasks
