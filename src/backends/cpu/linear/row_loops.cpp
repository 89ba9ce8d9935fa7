#include "backends/cpu/linear/row_loops.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/device/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linear/row_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using tasks::DesignRows;

template <class T>
struct DenseRow {
    const T* values;
    Index count;

    DenseRow(const DesignRows& x, Index i) : values(elements<T>(x.stored.values) + i * x.features), count(x.features) {}

    HWY_INLINE double dot(const double* v) const {
        const hn::ScalableTag<double> d;
        constexpr Index lanes = hn::MaxLanes(d);
        const auto term = [&](Index j, auto sum) HWY_ATTR {
            const auto stored = hn::LoadU(hn::Rebind<T, decltype(d)>(), values + j);
            if constexpr (std::is_same_v<T, float>) {
                return hn::MulAdd(hn::PromoteTo(d, stored), hn::LoadU(d, v + j), sum);
            } else {
                return hn::MulAdd(stored, hn::LoadU(d, v + j), sum);
            }
        };
        std::array sums = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
        Index j = 0;
        for (; j + 4 * lanes <= count; j += 4 * lanes) {
            for (int way = 0; way < 4; ++way) sums[way] = term(j + way * lanes, sums[way]);
        }
        for (; j + lanes <= count; j += lanes) sums[0] = term(j, sums[0]);
        double total = hn::GetLane(hn::SumOfLanes(d, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
        for (; j < count; ++j) total += values[j] * v[j];
        return total;
    }

    template <bool Squares>
    HWY_INLINE void add_to(double factor, double* out) const {
#pragma omp simd
        for (Index j = 0; j < count; ++j) out[j] += (Squares ? factor * values[j] : factor) * values[j];
    }
};

template <class T>
struct SparseRow {
    const T* values;
    const std::int32_t* columns;
    Index count;

    SparseRow(const DesignRows& x, Index i)
        : values(elements<T>(x.stored.values) + x.stored.starts[i]),
          columns(x.stored.columns + x.stored.starts[i]),
          count(x.stored.starts[i + 1] - x.stored.starts[i]) {}

    HWY_INLINE double dot(const double* v) const {
        std::array<double, 4> sums{};
        Index e = 0;
        for (; e + 4 <= count; e += 4) {
            for (int way = 0; way < 4; ++way) sums[way] += values[e + way] * v[columns[e + way]];
        }
        for (; e < count; ++e) sums[0] += values[e] * v[columns[e]];
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }

    template <bool Squares>
    HWY_INLINE void add_to(double factor, double* out, Index first = 0) const {
#pragma GCC unroll 4
        for (Index e = first; e < count; ++e) out[columns[e]] += (Squares ? factor * values[e] : factor) * values[e];
    }
};

constexpr Index most_rows_per_tile = 256;

/// Calls visit(tile, k) for each live column. A tile of rows stays in the cache for all of them.
template <class Visit>
HWY_INLINE void for_tiles(const DesignRows& x, Range rows, Problems live, Index cols, const Visit& visit) {
    constexpr Index entries_per_tile = 1 << 14;
    const Index step = std::min(divide_up(entries_per_tile, x.entries_per_row()), most_rows_per_tile);
    for (Index first = rows.first; first < rows.end(); first += step) {
        for (Index k = 0; k < cols; ++k) {
            if (live[k]) visit(piece_at(first, step, rows.end()), k);
        }
    }
}

template <class Row>
void multiply_as(const DesignRows& x, Range rows, MatrixView w, Problems live, MutableMatrixView out) {
    for (Index k = 0; k < w.cols(); ++k) {
        if (!live[k]) std::fill_n(&out.at<double>(rows.first, k), rows.count, 0.0);
    }
    for_tiles(x, rows, live, w.cols(), [&](Range tile, Index k) HWY_ATTR {
        const double* column = &w.at<double>(0, k);
        const double intercept = x.bias * column[x.features];
        for (Index i = tile.first; i < tile.end(); ++i) out.at<double>(i, k) = Row(x, i).dot(column) + intercept;
    });
}

template <class Row>
void add_weighted_as(const DesignRows& x, Range rows, MatrixView weights, bool squares, MatrixView v, Problems live,
                     MutableMatrixView out) {
    for_tiles(x, rows, live, out.cols(), [&](Range tile, Index k) HWY_ATTR {
        // Listing the rows first spares a branch that cannot be predicted.
        const double* factors = &weights.at<double>(0, k);
        std::array<Index, most_rows_per_tile> listed;  // NOLINT(*-member-init)
        Index count = 0;
        for (Index i = tile.first; i < tile.end(); ++i) {
            listed[count] = i;
            count += static_cast<Index>(factors[i] != 0);
        }
        const double* column = v.empty() ? nullptr : &v.at<double>(0, k);
        double* sums = &out.at<double>(0, k);
        double total = 0;
        for (Index m = 0; m < count; ++m) {
            const Row row(x, listed[m]);
            double factor = factors[listed[m]];
            if (column != nullptr) factor *= row.dot(column) + x.bias * column[x.features];
            squares ? row.template add_to<true>(factor, sums) : row.template add_to<false>(factor, sums);
            total += factor;
        }
        sums[x.features] += total * (squares ? x.bias * x.bias : x.bias);
    });
}

template <class T>
void add_outer_products_as(const DesignRows& x, Range rows, MatrixView weights, MutableMatrixView out) {
    for (Index i = rows.first; i < rows.end(); ++i) {
        const double weight = weights.at<double>(i, 0);
        if (weight == 0) continue;
        const SparseRow<T> row(x, i);
        for (Index e = 0; e < row.count; ++e) {
            double* column = &out.at<double>(0, row.columns[e]);
            row.template add_to<false>(weight * row.values[e], column, e);
            column[x.features] += weight * row.values[e] * x.bias;
        }
        out.at<double>(x.features, x.features) += weight * x.bias * x.bias;
    }
}

/// Calls use(std::type_identity<Row>()) with the kind of row that `x` has.
template <class Use>
void with_row_type(const DesignRows& x, const Use& use) {
    with_type(x.stored.values.dtype(), [&]<class T>(T) {
        x.is_dense() ? use(std::type_identity<DenseRow<T>>()) : use(std::type_identity<SparseRow<T>>());
    });
}

void multiply_rows_here(const DesignRows& x, Range rows, MatrixView w, Problems live, MutableMatrixView out) {
    with_row_type(x, [&]<class Row>(std::type_identity<Row>) { multiply_as<Row>(x, rows, w, live, out); });
}

void add_weighted_rows_here(const DesignRows& x, Range rows, MatrixView weights, bool squares, MatrixView v,
                            Problems live, MutableMatrixView out) {
    with_row_type(
        x, [&]<class Row>(std::type_identity<Row>) { add_weighted_as<Row>(x, rows, weights, squares, v, live, out); });
}

void add_outer_products_here(const DesignRows& x, Range rows, MatrixView weights, MutableMatrixView out) {
    with_type(x.stored.values.dtype(), [&]<class T>(T) { add_outer_products_as<T>(x, rows, weights, out); });
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(multiply_rows_here);
HWY_EXPORT(add_weighted_rows_here);
HWY_EXPORT(add_outer_products_here);

void multiply_rows(const tasks::DesignRows& x, Range rows, MatrixView w, Problems live, MutableMatrixView out) {
    HWY_DYNAMIC_DISPATCH(multiply_rows_here)(x, rows, w, live, out);
}

void add_weighted_rows(const tasks::DesignRows& x, Range rows, MatrixView weights, bool squares, MatrixView v,
                       Problems live, MutableMatrixView out) {
    HWY_DYNAMIC_DISPATCH(add_weighted_rows_here)(x, rows, weights, squares, v, live, out);
}

void add_outer_products(const tasks::DesignRows& x, Range rows, MatrixView weights, MutableMatrixView out) {
    HWY_DYNAMIC_DISPATCH(add_outer_products_here)(x, rows, weights, out);
}

}  // namespace mercer::cpu
#endif
