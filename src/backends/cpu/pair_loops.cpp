#include "backends/cpu/pair_loops.hpp"

#include <algorithm>

#include "backends/cpu/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pair_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/profile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

/// The kernel values of one block of rows against one tile of columns, made in the first-level cache.
template <class T>
class Tile {
    using D = hn::ScalableTag<T>;
    using V = hn::Vec<D>;
    static constexpr D d{};

public:
    static constexpr Index lanes = hn::MaxLanes(d);
    static constexpr Index width = panels_per_tile * lanes;

    void compute(const PairBlock& pairs, Range rows, Index first_column) {
        const KernelPlan& plan = pairs.plan;
        rows_ = rows.count;
        const T* row_panels = static_cast<const T*>(pairs.row_points.coordinates.get()) + rows.first * plan.dims;
        const T* panels = static_cast<const T*>(pairs.column_points.coordinates.get()) + first_column * plan.dims;
        if (plan.method == Method::differences) {
            accumulate<true>(row_panels, panels, plan.dims);
        } else {
            accumulate<false>(row_panels, panels, plan.dims);
        }
        if (plan.profile.family == Family::gaussian && plan.method == Method::products) {
            gaussian_from_products(static_cast<const T*>(pairs.row_points.norms.get()) + rows.first,
                                   static_cast<const T*>(pairs.column_points.norms.get()) + first_column);
        } else {
            apply(plan.profile);
        }
    }

    const T* row(Index i) const { return values_ + i * width; }

    /// totals[r × stride + j] += Σ_i weights[i × weight_stride + r] value(i, j), for r < Columns.
    template <int Columns>
    void add_weighted(const T* weights, Index weight_stride, double* totals, Index stride) const {
        V sums[Columns][panels_per_tile];
        for (auto& column : sums) {
            for (V& sum : column) sum = hn::Zero(d);
        }
        for (Index i = 0; i < rows_; ++i) {
            for (int r = 0; r < Columns; ++r) {
                const V weight = hn::Set(d, weights[i * weight_stride + r]);
                for (Index p = 0; p < panels_per_tile; ++p) {
                    sums[r][p] = hn::MulAdd(weight, hn::Load(d, row(i) + p * lanes), sums[r][p]);
                }
            }
        }
        for (int r = 0; r < Columns; ++r) {
            HWY_ALIGN T partial[width];
            for (Index p = 0; p < panels_per_tile; ++p) hn::Store(sums[r][p], d, partial + p * lanes);
            for (Index j = 0; j < width; ++j) totals[r * stride + j] += partial[j];
        }
    }

private:
    /// Rows in registers at once: 12 accumulators of 16 registers, or 24 of 32.
    static constexpr Index group = std::min<Index>(lanes, HWY_TARGET == HWY_AVX3 ? 8 : 4);

    template <bool Differences>
    HWY_NOINLINE void accumulate(const T* row_panels, const T* panels, Index dims) {
        for (Index first = 0; first < dims; first += dims_per_run) {
            const Index count = std::min(dims_per_run, dims - first);
            for (Index i = 0; i < rows_; i += group) {
                const T* broadcast = row_panels + (i / lanes * dims + first) * lanes + i % lanes;
                accumulate_run<Differences>(broadcast, panels + first * lanes, dims * lanes, count, first > 0,
                                            values_ + i * width);
            }
        }
    }

    template <bool Differences>
    HWY_INLINE static void accumulate_run(const T* broadcast, const T* panels, Index panel_size, Index count, bool add,
                                          T* out) {
        V sums[group][panels_per_tile];
        for (auto& own : sums) {
            for (V& sum : own) sum = hn::Zero(d);
        }
        for (Index k = 0; k < count; ++k) {
            V columns[panels_per_tile];
            for (Index p = 0; p < panels_per_tile; ++p) columns[p] = hn::Load(d, panels + p * panel_size + k * lanes);
#pragma GCC unroll 8
            for (Index i = 0; i < group; ++i) {
                const V coordinate = hn::Set(d, broadcast[k * lanes + i]);
                for (Index p = 0; p < panels_per_tile; ++p) {
                    if constexpr (Differences) {
                        const V difference = hn::Sub(coordinate, columns[p]);
                        sums[i][p] = hn::MulAdd(difference, difference, sums[i][p]);
                    } else {
                        sums[i][p] = hn::MulAdd(coordinate, columns[p], sums[i][p]);
                    }
                }
            }
        }
#pragma GCC unroll 8
        for (Index i = 0; i < group; ++i) {
            for (Index p = 0; p < panels_per_tile; ++p) {
                T* place = out + i * width + p * lanes;
                hn::Store(add ? hn::Add(sums[i][p], hn::Load(d, place)) : sums[i][p], d, place);
            }
        }
    }

    /// The norms hold -|a|²/2. Adding them to each other first keeps k(a, b) and k(b, a) equal to the bit.
    HWY_NOINLINE void gaussian_from_products(const T* row_norms, const T* column_norms) {
        for (Index i = 0; i < rows_; ++i) {
            const V row_norm = hn::Set(d, row_norms[i]);
            for (Index j = 0; j < width; j += lanes) {
                T* place = values_ + i * width + j;
                const V exponent = hn::Add(hn::Load(d, place), hn::Add(row_norm, hn::Load(d, column_norms + j)));
                hn::Store(power_of_two(d, hn::Min(exponent, hn::Zero(d))), d, place);
            }
        }
    }

    template <Family family>
    HWY_NOINLINE void apply(const Profile& profile) {
        const V gain = hn::Set(d, static_cast<T>(profile.gain));
        const V offset = hn::Set(d, static_cast<T>(profile.offset));
        const int degree = profile.degree;
        for (Index j = 0, end = rows_ * width; j < end; j += lanes) {
            V value = hn::MulAdd(hn::Load(d, values_ + j), gain, offset);
            if constexpr (family == Family::gaussian) value = power_of_two(d, value);
            if constexpr (family == Family::polynomial) value = whole_power(d, value, degree);
            if constexpr (family == Family::sigmoid) value = hn::Tanh(d, value);
            hn::Store(value, d, values_ + j);
        }
    }

    void apply(const Profile& profile) {
        switch (profile.family) {
            case Family::gaussian:
                return apply<Family::gaussian>(profile);
            case Family::linear:
                return apply<Family::linear>(profile);
            case Family::polynomial:
                return apply<Family::polynomial>(profile);
            case Family::sigmoid:
                return apply<Family::sigmoid>(profile);
        }
    }

    HWY_ALIGN T values_[rows_per_block * width];
    Index rows_ = 0;
};

template <class T>
void add_sums_as(const PairBlock& pairs, const T* weights, Index weight_columns, double* totals, Index stride) {
    constexpr int wide = 4;
    Tile<T> tile;
    for (Index first = pairs.rows.first; first < pairs.rows.end(); first += rows_per_block) {
        const T* own_weights = weights + first * weight_columns;
        for (Index j = 0; j < pairs.columns.count; j += Tile<T>::width) {
            tile.compute(pairs, piece_at(first, rows_per_block, pairs.rows.end()), pairs.columns.first + j);
            Index r = 0;
            for (; r + wide <= weight_columns; r += wide) {
                tile.template add_weighted<wide>(own_weights + r, weight_columns, totals + r * stride + j, stride);
            }
            for (; r < weight_columns; ++r) {
                tile.template add_weighted<1>(own_weights + r, weight_columns, totals + r * stride + j, stride);
            }
        }
    }
}

template <class T>
void store_as(const PairBlock& pairs, std::span<void* const> out) {
    const hn::ScalableTag<T> d;
    Tile<T> tile;
    for (Index first = pairs.rows.first; first < pairs.rows.end(); first += rows_per_block) {
        const Range rows = piece_at(first, rows_per_block, pairs.rows.end());
        for (Index j = pairs.columns.first; j < pairs.columns.end(); j += Tile<T>::width) {
            tile.compute(pairs, rows, j);
            const Index count = pairs.columns.end() - j;
            for (Index i = 0; i < rows.count; ++i) {
                T* place = static_cast<T*>(out[first + i]) + j;
                if (count < Tile<T>::width) {
                    std::copy_n(tile.row(i), count, place);
                    continue;
                }
                for (Index p = 0; p < Tile<T>::width; p += Tile<T>::lanes) {
                    hn::StoreU(hn::Load(d, tile.row(i) + p), d, place + p);
                }
            }
        }
    }
}

void add_sums_here(const PairBlock& pairs, const void* weights, Index weight_columns, double* totals, Index stride) {
    if (pairs.plan.dtype == DType::float32) {
        add_sums_as(pairs, static_cast<const float*>(weights), weight_columns, totals, stride);
    } else {
        add_sums_as(pairs, static_cast<const double*>(weights), weight_columns, totals, stride);
    }
}

void store_here(const PairBlock& pairs, std::span<void* const> out) {
    if (pairs.plan.dtype == DType::float32) {
        store_as<float>(pairs, out);
    } else {
        store_as<double>(pairs, out);
    }
}

Index lanes_here(DType dtype) { return dtype == DType::float32 ? Tile<float>::lanes : Tile<double>::lanes; }

const char* name_here() { return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET); }

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(add_sums_here);
HWY_EXPORT(store_here);
HWY_EXPORT(lanes_here);
HWY_EXPORT(name_here);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(name_here)(); }

Index lanes(DType dtype) { return HWY_DYNAMIC_DISPATCH(lanes_here)(dtype); }

void add_pair_sums(const PairBlock& pairs, const void* weights, Index weight_columns, double* totals, Index stride) {
    HWY_DYNAMIC_DISPATCH(add_sums_here)(pairs, weights, weight_columns, totals, stride);
}

void store_pairs(const PairBlock& pairs, std::span<void* const> out) { HWY_DYNAMIC_DISPATCH(store_here)(pairs, out); }

}  // namespace mercer::cpu
#endif
