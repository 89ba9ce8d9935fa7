#include "backends/cpu/pairs/pair_loops.hpp"

#include <algorithm>
#include <limits>

#include "backends/cpu/device/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/pairs/pair_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "backends/cpu/pairs/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

template <class T>
class Loops {
    using D = hn::ScalableTag<T>;
    using V = hn::Vec<D>;
    static constexpr D d{};
    static constexpr Index lanes = Tile<T>::lanes;
    static constexpr Index width = Tile<T>::width;

public:
    explicit Loops(const PairBlock& pairs) : tile_(pairs), pairs_(pairs) {}

    void add_sums(Weights weights, Totals totals) {
        constexpr int wide = 4;
        for_each_tile([&](Range rows, Index j) {
            tile_.to_values();
            const T* block_weights = static_cast<const T*>(weights.values) + rows.first * weights.columns;
            Index r = 0;
            for (; r + wide <= weights.columns; r += wide) {
                add_weighted<wide>(rows.count, block_weights + r, weights.columns,
                                   totals.values + r * totals.stride + j, totals.stride);
            }
            for (; r < weights.columns; ++r) {
                add_weighted<1>(rows.count, block_weights + r, weights.columns, totals.values + r * totals.stride + j,
                                0);
            }
        });
    }

    void add_mutual_sums(Weights weights, Totals totals, Weights column_weights, double* row_totals) {
        HWY_ALIGN T row_sums[rows_per_block * lanes];
        for_each_tile([&](Range rows, Index j) {
            tile_.to_values();
            add_weighted<1>(rows.count, static_cast<const T*>(weights.values) + rows.first, 1, totals.values + j, 0);
            const T* tile_weights = static_cast<const T*>(column_weights.values) + pairs_.columns.first + j;
            const bool last = j + width >= pairs_.columns.count;
            for (Index i = 0; i < rows.count; ++i) {
                V sum = j == 0 ? hn::Zero(d) : hn::Load(d, row_sums + i * lanes);
                for (Index p = 0; p < width; p += lanes)
                    sum = hn::MulAdd(hn::Load(d, tile_weights + p), hn::Load(d, tile_.row(i) + p), sum);
                hn::Store(sum, d, row_sums + i * lanes);
                if (last) row_totals[rows.first + i] += hn::GetLane(hn::SumOfLanes(d, sum));
            }
        });
    }

    void add_log_sums(Weights log_weights, Totals totals) {
        with_tailed_profile<T>(pairs_.plan.profile, [&](auto phi) {
            for_each_tile([&](Range rows, Index j) {
                if (pairs_.plan.is_factored()) {
                    tile_.to_factored_exponents();
                } else {
                    tile_.transform([=](T s) { return phi.exponent(s); });
                }
                add_powers<decltype(phi)>(rows.count, static_cast<const T*>(log_weights.values) + rows.first,
                                          totals.values + j, totals.values + totals.stride + j);
            });
        });
    }

    void add_gradients(Weights weights, MatrixView cofactors, Totals totals) {
        const Metric metric = pairs_.plan.profile.metric;
        for_each_tile([&](Range rows, Index j) {
            tile_.to_derivatives();
            for (Index i = 0; i < rows.count; ++i) {
                const V weight = hn::Set(d, static_cast<const T*>(weights.values)[rows.first + i]);
                for (T* place = tile_.row(i); place < tile_.row(i) + width; place += lanes) {
                    hn::Store(hn::Mul(weight, hn::Load(d, place)), d, place);
                }
                for (Index p = 0; p < std::min(width, cofactors.cols() - pairs_.columns.first - j); ++p) {
                    tile_.row(i)[p] *= static_cast<T>(cofactors(rows.first + i, pairs_.columns.first + j + p));
                }
            }
            const Totals tile_totals{totals.values + j, totals.stride};
            if (metric == Metric::squared || metric == Metric::crossed)
                add_deltas<Metric::squared>(rows.count, tile_totals);
            if (metric == Metric::split_squared) add_deltas<Metric::split_squared>(rows.count, tile_totals);
            if (metric == Metric::absolute) add_deltas<Metric::absolute>(rows.count, tile_totals);
            if (metric == Metric::chi2) add_deltas<Metric::chi2>(rows.count, tile_totals);
            if (metric == Metric::product) add_deltas<Metric::product>(rows.count, tile_totals);
        });
    }

    void store(std::span<void* const> out) {
        for_each_tile([&](Range rows, Index j) {
            tile_.to_values();
            const Index count = pairs_.columns.count - j;
            for (Index i = 0; i < rows.count; ++i) {
                T* place = static_cast<T*>(out[rows.first + i]) + pairs_.columns.first + j;
                if (count < width) {
                    std::copy_n(tile_.row(i), count, place);
                    continue;
                }
                for (Index p = 0; p < width; p += lanes) hn::StoreU(hn::Load(d, tile_.row(i) + p), d, place + p);
            }
        });
    }

    void screen(const T* row_bounds, const T* column_bounds, PairMask mask) {
        const Range columns = pairs_.columns;
        const auto words_of = [&](Index row) { return mask.words + row * mask.words_per_row + columns.first / 32; };
        for (Index row = pairs_.rows.first; row < pairs_.rows.end(); ++row)
            std::fill_n(words_of(row), divide_up(columns.count, 32), 0);
        for_each_tile([&](Range rows, Index j) {
            const T* bounds = column_bounds + columns.first + j;
            for (Index i = 0; i < rows.count; ++i) {
                const T row_bound = row_bounds[rows.first + i];
                auto all_fail = hn::FirstN(d, lanes);
                for (Index p = 0; p < width; p += lanes) {
                    const V bound = hn::Add(hn::Set(d, row_bound), hn::LoadU(d, bounds + p));
                    all_fail = hn::And(all_fail, hn::Lt(hn::Load(d, tile_.row(i) + p), bound));
                }
                if (HWY_LIKELY(hn::AllTrue(d, all_fail))) continue;
                std::uint32_t* words = words_of(rows.first + i);
                for (Index p = 0; p < std::min(width, columns.count - j); ++p) {
                    if (!(tile_.row(i)[p] < row_bound + bounds[p])) words[(j + p) / 32] |= 1U << (j + p) % 32;
                }
            }
        });
    }

private:
    /// Calls use(rows, j) with the tile measured for those rows and the columns from `columns.first` + j on.
    template <class Use>
    HWY_INLINE void for_each_tile(const Use& use) {
        for (Index first = pairs_.rows.first; first < pairs_.rows.end(); first += rows_per_block) {
            const Range rows = piece_at(first, rows_per_block, pairs_.rows.end());
            for (Index j = 0; j < pairs_.columns.count; j += width) {
                tile_.measure(rows, pairs_.columns.first + j);
                use(rows, j);
            }
        }
    }

    HWY_INLINE static void add_to(double* totals, const V (&sums)[panels_per_tile]) {
        HWY_ALIGN T partial[width];
        for (Index p = 0; p < panels_per_tile; ++p) hn::Store(sums[p], d, partial + p * lanes);
        for (Index j = 0; j < width; ++j) totals[j] += partial[j];
    }

    template <int Columns>
    void add_weighted(Index rows, const T* weights, Index weight_stride, double* totals, Index stride) {
        V sums[Columns][panels_per_tile];
        for (auto& column : sums) {
            for (V& sum : column) sum = hn::Zero(d);
        }
        for (Index i = 0; i < rows; ++i) {
            for (int r = 0; r < Columns; ++r) {
                const V weight = hn::Set(d, weights[i * weight_stride + r]);
                for (Index p = 0; p < panels_per_tile; ++p) {
                    sums[r][p] = hn::MulAdd(weight, hn::Load(d, tile_.row(i) + p * lanes), sums[r][p]);
                }
            }
        }
        for (int r = 0; r < Columns; ++r) add_to(totals + r * stride, sums[r]);
    }

    /// The δ of one coordinate.
    template <Metric metric>
    HWY_INLINE static V delta(V target, V source) {
        if constexpr (metric == Metric::product) {
            return source;
        } else if constexpr (metric == Metric::absolute) {
            return hn::IfThenZeroElse(hn::Eq(target, source), hn::CopySign(hn::Set(d, 1), hn::Sub(target, source)));
        } else if constexpr (metric == Metric::chi2) {
            const V ratio = Tile<T>::contrast(target, source);
            return hn::Mul(ratio, hn::Sub(hn::Set(d, 2), ratio));
        } else {
            return hn::Sub(target, source);
        }
    }

    /// The tile holds each pair's weight times its derivative.
    template <Metric metric>
    void add_deltas(Index rows, Totals totals) {
        constexpr Index parts = metric == Metric::split_squared ? 2 : 1;
        for (Index k = 0; k < pairs_.plan.dims; k += parts) {
            V sums[panels_per_tile];
            V columns[panels_per_tile][parts];
            for (Index p = 0; p < panels_per_tile; ++p) {
                sums[p] = hn::Zero(d);
                for (Index part = 0; part < parts; ++part)
                    columns[p][part] = hn::Load(d, tile_.column_coordinates(p, k + part));
            }
            for (Index i = 0; i < rows; ++i) {
                for (Index p = 0; p < panels_per_tile; ++p) {
                    V difference = delta<metric>(columns[p][0], hn::Set(d, tile_.row_coordinate(i, k)));
                    if constexpr (parts == 2)
                        difference =
                            hn::Add(difference, hn::Sub(columns[p][1], hn::Set(d, tile_.row_coordinate(i, k + 1))));
                    sums[p] = hn::MulAdd(hn::Load(d, tile_.row(i) + p * lanes), difference, sums[p]);
                }
            }
            add_to(totals.values + k / parts * totals.stride, sums);
        }
    }

    /// The tile holds exponents. Each column's terms are measured from the largest that it has met.
    template <class Shape>
    void add_powers(Index rows, const T* log_weights, double* totals, double* shifts) {
        HWY_ALIGN T largest[width];
        HWY_ALIGN T sums[width] = {};
        for (Index j = 0; j < width; ++j)
            largest[j] = static_cast<T>(std::max<double>(shifts[j], std::numeric_limits<T>::lowest()));
        for (Index i = 0; i < rows; ++i) {
            for (Index p = 0; p < width; p += lanes) {
                const V exponent = hn::Add(hn::Load(d, tile_.row(i) + p), hn::Set(d, log_weights[i]));
                hn::Store(hn::Max(exponent, hn::Load(d, largest + p)), d, largest + p);
            }
        }
        for (Index i = 0; i < rows; ++i) {
            const T* exponents = tile_.row(i);
#pragma omp simd
            for (Index j = 0; j < width; ++j) {
                sums[j] += Shape::factor(exponents[j]) * fast_exp2(exponents[j] + log_weights[i] - largest[j]);
            }
        }
#pragma omp simd
        for (Index j = 0; j < width; ++j) {
            totals[j] = totals[j] * fast_exp2(shifts[j] - largest[j]) + sums[j];
            shifts[j] = largest[j];
        }
    }

    Tile<T> tile_;
    const PairBlock& pairs_;
};

template <class Use>
void with_loops(const PairBlock& pairs, const Use& use) {
    pairs.plan.dtype == DType::float32 ? use(Loops<float>(pairs)) : use(Loops<double>(pairs));
}

void add_sums_here(const PairBlock& pairs, Weights weights, Totals totals) {
    with_loops(pairs, [&](auto&& loops) { loops.add_sums(weights, totals); });
}

void add_mutual_sums_here(const PairBlock& pairs, Weights weights, Totals totals, Weights column_weights,
                          double* row_totals) {
    with_loops(pairs, [&](auto&& loops) { loops.add_mutual_sums(weights, totals, column_weights, row_totals); });
}

void add_log_sums_here(const PairBlock& pairs, Weights log_weights, Totals totals) {
    with_loops(pairs, [&](auto&& loops) { loops.add_log_sums(log_weights, totals); });
}

void add_gradients_here(const PairBlock& pairs, Weights weights, MatrixView cofactors, Totals totals) {
    with_loops(pairs, [&](auto&& loops) { loops.add_gradients(weights, cofactors, totals); });
}

void store_here(const PairBlock& pairs, std::span<void* const> out) {
    with_loops(pairs, [&](auto&& loops) { loops.store(out); });
}

void screen_here(const PairBlock& pairs, const float* row_bounds, const float* column_bounds, PairMask mask) {
    Loops<float>(pairs).screen(row_bounds, column_bounds, mask);
}

Index lanes_here(DType dtype) { return dtype == DType::float32 ? Tile<float>::lanes : Tile<double>::lanes; }

const char* name_here() { return HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET); }

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(add_sums_here);
HWY_EXPORT(add_mutual_sums_here);
HWY_EXPORT(add_log_sums_here);
HWY_EXPORT(add_gradients_here);
HWY_EXPORT(store_here);
HWY_EXPORT(screen_here);
HWY_EXPORT(lanes_here);
HWY_EXPORT(name_here);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(name_here)(); }

Index lanes(DType dtype) { return HWY_DYNAMIC_DISPATCH(lanes_here)(dtype); }

void add_pair_sums(const PairBlock& pairs, Weights weights, Totals totals) {
    HWY_DYNAMIC_DISPATCH(add_sums_here)(pairs, weights, totals);
}

void add_mutual_pair_sums(const PairBlock& pairs, Weights weights, Totals totals, Weights column_weights,
                          double* row_totals) {
    HWY_DYNAMIC_DISPATCH(add_mutual_sums_here)(pairs, weights, totals, column_weights, row_totals);
}

void add_pair_log_sums(const PairBlock& pairs, Weights log_weights, Totals totals) {
    HWY_DYNAMIC_DISPATCH(add_log_sums_here)(pairs, log_weights, totals);
}

void add_pair_gradients(const PairBlock& pairs, Weights weights, MatrixView cofactors, Totals totals) {
    HWY_DYNAMIC_DISPATCH(add_gradients_here)(pairs, weights, cofactors, totals);
}

void store_pairs(const PairBlock& pairs, std::span<void* const> out) { HWY_DYNAMIC_DISPATCH(store_here)(pairs, out); }

void screen_pairs(const PairBlock& pairs, const float* row_bounds, const float* column_bounds, PairMask mask) {
    HWY_DYNAMIC_DISPATCH(screen_here)(pairs, row_bounds, column_bounds, mask);
}

}  // namespace mercer::cpu
#endif
