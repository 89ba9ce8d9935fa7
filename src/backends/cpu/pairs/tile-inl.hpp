// Highway includes this file once per instruction set, so its guard toggles.
#if defined(MERCER_CPU_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MERCER_CPU_TILE_INL
#undef MERCER_CPU_TILE_INL
#else
#define MERCER_CPU_TILE_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "backends/cpu/pairs/pair_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// One block of rows against one tile of columns, in the first-level cache: first the number s of each pair, then
/// what the kernel makes of it. The profiles are the scalar ones of math/, in loops that the compiler vectorises.
template <class T>
class Tile {
    using D = hn::ScalableTag<T>;
    using V = hn::Vec<D>;
    static constexpr D d{};

public:
    static constexpr Index lanes = hn::MaxLanes(d);
    static constexpr Index width = panels_per_tile * lanes;

    explicit Tile(const PairBlock& pairs) : pairs_(pairs), plan_(pairs.plan) {}

    void measure(Range rows, Index first_column) {
        rows_ = rows;
        first_column_ = first_column;
        const Metric metric = plan_.method == Method::differences ? plan_.profile.metric : Metric::product;
        if (metric == Metric::squared) accumulate<Metric::squared>();
        if (metric == Metric::split_squared) accumulate<Metric::split_squared>();
        if (metric == Metric::absolute) accumulate<Metric::absolute>();
        if (metric == Metric::chi2) accumulate<Metric::chi2>();
        if (metric == Metric::crossed) accumulate<Metric::crossed>();
        if (metric == Metric::product) {
            pairs_.short_rows == nullptr ? accumulate<Metric::product>() : accumulate_short(*pairs_.short_rows);
        }
        if (plan_.is_guarded()) to_guarded_distances();
    }

    void to_values() {
        const Profile& profile = plan_.profile;
        if (plan_.is_factored()) {
            to_factored_exponents();
            transform([](T exponent) { return fast_exp2(exponent); });
        } else if (decays(profile.shape)) {
            with_decaying_profile<T>(profile, [&](auto phi) { transform([=](T s) { return phi.value(s); }); });
        } else {
            to_product_values();
        }
    }

    void to_derivatives() {
        const auto use = [&](auto phi) { transform([=](T s) { return phi.derivative(s); }); };
        decays(plan_.profile.shape) ? with_decaying_profile<T>(plan_.profile, use)
                                    : with_product_profile<T>(plan_.profile, use);
    }

    /// The norms hold -<a, a>/2. Adding them to each other first keeps k(a, b) and k(b, a) equal to the bit.
    void to_factored_exponents() {
        const T* row_norms = static_cast<const T*>(pairs_.row_points.norms.get()) + rows_.first;
        const T* column_norms = static_cast<const T*>(pairs_.column_points.norms.get()) + first_column_;
        for (Index i = 0, count = rows_.count; i < count; ++i) {
            for (Index j = 0; j < width; j += lanes) {
                const V norms = hn::Add(hn::Set(d, row_norms[i]), hn::Load(d, column_norms + j));
                hn::Store(hn::Min(hn::Add(hn::Load(d, row(i) + j), norms), hn::Zero(d)), d, row(i) + j);
            }
        }
    }

    template <class Function>
    HWY_NOINLINE void transform(Function function) {
        const Index size = rows_.count * width;
        T* values = values_;
#pragma omp simd aligned(values : sizeof(V))
        for (Index e = 0; e < size; ++e) values[e] = function(values[e]);
    }

    T* row(Index i) { return values_ + i * width; }

    /// Coordinate k of a row of the block, and of panel p of the tile.
    T row_coordinate(Index i, Index k) const { return row_panels()[(i / lanes * plan_.dims + k) * lanes + i % lanes]; }
    const T* column_coordinates(Index p, Index k) const { return column_panels() + (p * plan_.dims + k) * lanes; }

    /// As in math/metric.hpp.
    HWY_INLINE static V contrast(V a, V b) {
        return hn::Div(hn::Sub(a, b), hn::Add(hn::Add(a, b), hn::Set(d, std::numeric_limits<T>::min())));
    }

private:
    /// Rows in registers at once: 12 accumulators of 16 registers, or 24 of 32.
    static constexpr Index group = std::min<Index>(lanes, HWY_TARGET == HWY_AVX3 ? 8 : 4);

    const T* row_panels() const {
        const PackedPoints& points = pairs_.row_points;
        return static_cast<const T*>((points.swapped ? points.swapped : points.coordinates).get()) +
               rows_.first * plan_.dims;
    }
    const T* column_panels() const {
        return static_cast<const T*>(pairs_.column_points.coordinates.get()) + first_column_ * plan_.dims;
    }

    template <Metric metric>
    HWY_NOINLINE void accumulate() {
        const Index dims = plan_.dims;
        const Index rows = rows_.count;
        const T* all_rows = row_panels();
        const T* panels = column_panels();
        for (Index first = 0; first < dims; first += dims_per_run(metric)) {
            const Index count = std::min(dims_per_run(metric), dims - first);
            for (Index i = 0; i < rows; i += group) {
                const T* broadcast = all_rows + (i / lanes * dims + first) * lanes + i % lanes;
                accumulate_run<metric>(broadcast, panels + first * lanes, dims * lanes, count, first > 0, row(i));
            }
        }
    }

    template <Metric metric>
    HWY_INLINE static void accumulate_run(const T* broadcast, const T* panels, Index panel_size, Index count, bool add,
                                          T* out) {
        V sums[group][panels_per_tile];
        for (auto& row_sums : sums) {
            for (V& sum : row_sums) sum = hn::Zero(d);
        }
        for (Index k = 0; k < count; k += takes_pairs(metric) ? 2 : 1) {
            V columns[panels_per_tile];
            for (Index p = 0; p < panels_per_tile; ++p) columns[p] = hn::Load(d, panels + p * panel_size + k * lanes);
#pragma GCC unroll 8
            for (Index i = 0; i < group; ++i) {
                const V coordinate = hn::Set(d, broadcast[k * lanes + i]);
                for (Index p = 0; p < panels_per_tile; ++p) {
                    V& sum = sums[i][p];
                    const V difference = hn::Sub(coordinate, columns[p]);
                    if constexpr (metric == Metric::squared) sum = hn::MulAdd(difference, difference, sum);
                    if constexpr (metric == Metric::absolute) sum = hn::Add(hn::Abs(difference), sum);
                    if constexpr (metric == Metric::product) sum = hn::MulAdd(coordinate, columns[p], sum);
                    if constexpr (metric == Metric::chi2)
                        sum = hn::MulAdd(difference, contrast(coordinate, columns[p]), sum);
                    if constexpr (takes_pairs(metric)) {
                        const V next = hn::Sub(hn::Set(d, broadcast[(k + 1) * lanes + i]),
                                               hn::Load(d, panels + p * panel_size + (k + 1) * lanes));
                        const V whole = hn::Add(difference, next);
                        sum = metric == Metric::crossed ? hn::MulAdd(difference, next, sum)
                                                        : hn::MulAdd(whole, whole, sum);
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

    HWY_NOINLINE void accumulate_short(const ShortRows& rows) {
        const T* panels = column_panels();
        const Index panel_size = plan_.dims * lanes;
        // totals += Σ_e value(e) × coordinate(e) of the columns, in runs.
        const auto add = [&](V(&totals)[panels_per_tile], Range entries, auto value, auto coordinate) HWY_ATTR {
            constexpr Index run = dims_per_run(Metric::product);
            for (Index first = entries.first; first < entries.end(); first += run) {
                V sums[panels_per_tile];
                for (V& sum : sums) sum = hn::Zero(d);
                for (Index e = first, end = std::min(first + run, entries.end()); e < end; ++e) {
                    const V factor = hn::Set(d, static_cast<T>(value(e)));
                    for (Index p = 0; p < panels_per_tile; ++p) {
                        sums[p] =
                            hn::MulAdd(factor, hn::Load(d, panels + p * panel_size + coordinate(e) * lanes), sums[p]);
                    }
                }
                for (Index p = 0; p < panels_per_tile; ++p) totals[p] = hn::Add(totals[p], sums[p]);
            }
        };
        V shared[panels_per_tile];
        for (V& sum : shared) sum = hn::Zero(d);
        add(shared, {0, plan_.dims}, [&](Index k) { return rows.origin[k]; }, std::identity());
        for (Index i = 0; i < rows_.count; ++i) {
            V sums[panels_per_tile];
            std::copy_n(shared, panels_per_tile, sums);
            const Index first = rows.starts[rows_.first + i];
            add(
                sums, {first, rows.starts[rows_.first + i + 1] - first}, [&](Index e) { return rows.values[e]; },
                [&](Index e) { return rows.coordinates[e]; });
            for (Index p = 0; p < panels_per_tile; ++p) hn::Store(sums[p], d, row(i) + p * lanes);
        }
    }

    /// s = n_a + n_b - <a, b>, where the norms hold -n. It is the same to the bit for (a, b) and (b, a).
    HWY_NOINLINE void to_guarded_distances() {
        const auto of = [](const std::shared_ptr<void>& values) { return static_cast<const T*>(values.get()); };
        const T* row_norms = of(pairs_.row_points.norms) + rows_.first;
        const T* row_thresholds = of(pairs_.row_points.thresholds) + rows_.first;
        const T* column_norms = of(pairs_.column_points.norms) + first_column_;
        const T* column_thresholds = of(pairs_.column_points.thresholds) + first_column_;
        for (Index i = 0, count = rows_.count; i < count; ++i) {
            const V row_norm = hn::Set(d, row_norms[i]);
            const V local_threshold = hn::Set(d, row_thresholds[i]);
            auto unsafe = hn::FirstN(d, 0);
            for (Index j = 0; j < width; j += lanes) {
                const V s = hn::Abs(hn::Add(hn::Load(d, row(i) + j), hn::Add(row_norm, hn::Load(d, column_norms + j))));
                hn::Store(s, d, row(i) + j);
                unsafe = hn::Or(unsafe, hn::Lt(s, hn::Add(local_threshold, hn::Load(d, column_thresholds + j))));
            }
            if (HWY_LIKELY(hn::AllFalse(d, unsafe))) continue;
            for (Index j = 0; j < width; ++j) {
                if (!(row(i)[j] < row_thresholds[i] + column_thresholds[j])) continue;
                const bool narrow = pairs_.row_points.points.dtype() == DType::float32;
                row(i)[j] = narrow ? by_differences<float>(i, j) : by_differences<double>(i, j);
            }
        }
    }

    template <class Original>
    HWY_NOINLINE T by_differences(Index i, Index j) const {
        const Originals rows = pairs_.row_points.originals();
        const Originals columns = pairs_.column_points.originals();
        const Original* a = &rows.points.at<Original>(rows.row(rows_.first + i), 0);
        const Original* b = &columns.points.at<Original>(columns.row(first_column_ + j), 0);
        const double stretch = plan_.stretch;
        const Index dims = plan_.dims;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (Index k = 0; k < dims; ++k) {
            const double difference = (static_cast<double>(a[k]) - b[k]) * stretch;
            sum += difference * difference;
        }
        return static_cast<T>(sum / 2);
    }

    /// A loop over the degree, and the library's tanh, would keep the compiler from vectorising these.
    HWY_NOINLINE void to_product_values() {
        const Profile profile = plan_.profile;
        const V gain = hn::Set(d, static_cast<T>(profile.gain));
        const V offset = hn::Set(d, static_cast<T>(profile.offset));
        for (Index e = 0, size = rows_.count * width; e < size; e += lanes) {
            V value = hn::MulAdd(hn::Load(d, values_ + e), gain, offset);
            if (profile.shape == ProfileShape::sigmoid) value = hn::Tanh(d, value);
            if (profile.shape == ProfileShape::polynomial) {
                V base = value;
                value = hn::Set(d, 1);
                for (int bits = profile.degree; bits > 0; bits /= 2, base = hn::Mul(base, base)) {
                    if (bits % 2 == 1) value = hn::Mul(value, base);
                }
            }
            hn::Store(value, d, values_ + e);
        }
    }

    HWY_ALIGN T values_[rows_per_block * width];
    const PairBlock& pairs_;
    const KernelPlan& plan_;
    Range rows_;
    Index first_column_ = 0;
};

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
