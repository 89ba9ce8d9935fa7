#include "backends/cpu/pairs/kernel_ops.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "backends/cpu/pairs/pair_loops.hpp"
#include "core/host_copy.hpp"
#include "core/parallel.hpp"
#include "math/log_weights.hpp"
#include "math/product_errors.hpp"

namespace mercer::cpu {
namespace {

/// A task's columns: enough to repay loading a block of rows, and a whole number of tiles on any processor.
constexpr Index columns_per_task = TileLists::size;

/// A contiguous copy in the plan's type, with zeros up to whole tiles.
Matrix padded_weights(const KernelPlan& plan, MatrixView weights, int threads) {
    Matrix copy(plan.dtype, round_up(weights.rows(), panels_per_tile * lanes(plan.dtype)), weights.cols());
    copy_on_host(weights, {}, copy.mutable_view().row_range(0, weights.rows()), threads);
    const MutableMatrixView padding = copy.mutable_view().row_range(weights.rows(), copy.rows() - weights.rows());
    std::fill_n(static_cast<char*>(padding.data()), padding.rows() * padding.cols() * size_of(plan.dtype), 0);
    return copy;
}

Weights as_weights(const Matrix& matrix) { return {matrix.view().data(), matrix.cols()}; }

template <class Update>
void update(MutableMatrixView out, Range rows, const Update& value) {
    with_type(out.dtype(), [&]<class T>(T) {
        for (Index j = 0; j < rows.count; ++j) {
            for (Index r = 0; r < out.cols(); ++r) {
                T& entry = out.at<T>(rows.first + j, r);
                entry = static_cast<T>(value(entry, j, r));
            }
        }
    });
}

/// Cuts all pairs into tasks. `work` adds to a task's totals, whose rows begin at `starts`, and `finish` takes them,
/// for one piece of targets at a time and in the order of the sources. With few targets the sources are cut too.
void reduce(int threads, const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
            std::span<const double> starts, bool may_cut_sources,
            const std::function<void(const PairBlock&, Totals)>& work,
            const std::function<void(Range, Totals)>& finish) {
    const Index pieces = divide_up(targets.count, columns_per_task);
    const Index wanted_splits = threads > 1 && may_cut_sources ? divide_up(Index{8} * threads, pieces) : 1;
    const Index source_step = round_up(divide_up(sources.count, wanted_splits), 4 * rows_per_block);
    const Index splits = divide_up(sources.count, source_step);
    const Index stride = std::min(columns_per_task, round_up(targets.count, panels_per_tile * lanes(plan.dtype)));

    const auto columns_of = [&](Index piece) {
        return piece_at(piece * columns_per_task, columns_per_task, targets.count);
    };
    const auto compute = [&](Index piece, Index split) {
        std::vector<double> totals;
        for (const double start : starts) totals.insert(totals.end(), stride, start);
        work({plan, sources, piece_at(split * source_step, source_step, sources.count), targets, columns_of(piece)},
             {totals.data(), stride});
        return totals;
    };
    std::vector<std::vector<double>> partials(splits > 1 ? pieces * splits : 0);
    parallel_for(threads, std::ssize(partials),
                 [&](Index task) { partials[task] = compute(task / splits, task % splits); });
    parallel_for(threads, pieces, [&](Index piece) {
        for (Index split = 0; split < splits; ++split) {
            std::vector<double> totals = splits > 1 ? std::move(partials[piece * splits + split]) : compute(piece, 0);
            finish(columns_of(piece), {totals.data(), stride});
        }
    });
}

/// The rows in sparse form, if they are mostly zeros and have no large offset, which would cost accuracy uncentred.
template <class T>
std::optional<ShortRows> as_short_rows(const KernelPlan& plan, const PackedPoints& points) {
    constexpr Index fewest_dims = 32;
    constexpr Index dims_per_entry = 5;
    if (plan.method != Method::products || plan.swaps_coordinates() || plan.dims < fewest_dims) return std::nullopt;
    ShortRows rows;
    double origin_square = 0;
    for (Index k = 0; k < plan.dims; ++k) {
        rows.origin.push_back(plan.centre == nullptr ? 0 : static_cast<T>(-plan.centre[k] * plan.stretch));
        origin_square += rows.origin[k] * rows.origin[k];
    }
    const Index width = lanes(plan.dtype);
    double squares = 0;
    for (Index i = 0; i < points.count; ++i) {
        const T* lane = static_cast<const T*>(points.coordinates.get()) + (i - i % width) * plan.dims + i % width;
        for (int k = 0; k < plan.dims; ++k) {
            if (lane[k * width] == rows.origin[k]) continue;
            rows.coordinates.push_back(k);
            rows.values.push_back(lane[k * width] - rows.origin[k]);
        }
        rows.starts.push_back(std::ssize(rows.values));
        if (rows.starts.back() * dims_per_entry > plan.dims * std::min(i + 8, points.count)) return std::nullopt;
        squares -= 2 * static_cast<const T*>(points.norms.get())[i];
    }
    return origin_square * static_cast<double>(points.count) <= 2 * squares ? std::optional(std::move(rows))
                                                                            : std::nullopt;
}

/// Consecutive tasks share their columns, which then stay in the shared cache.
void store_block(int threads, const KernelPlan& plan, const PackedPoints& a, const ShortRows* short_rows,
                 const PackedPoints& b, std::span<void* const> out) {
    const Index row_blocks = divide_up(a.count, rows_per_block);
    parallel_for(threads, row_blocks * divide_up(b.count, columns_per_task), [&](Index task) {
        store_pairs({plan, a, piece_at(task % row_blocks * rows_per_block, rows_per_block, a.count), b,
                     piece_at(task / row_blocks * columns_per_task, columns_per_task, b.count), short_rows},
                    out);
    });
}

}  // namespace

ProductErrors CpuKernelOps::product_errors(DType dtype, Index dims) const {
    // The additions within all the runs err as much as one run's, since their sums add up to at most |a| |b|. Joining
    // the runs adds one rounding each.
    const Index run = dims_per_run(Metric::product);
    const double error =
        (norm_error + addition_error(std::min(dims, run) + divide_up(dims, run) - 1)) * epsilon_of(dtype);
    ProductErrors errors;
    if (dims >= 4) errors.factored = error;
    if (dims >= 10) errors.guarded = error;
    return errors;
}

Index CpuKernelOps::bytes_per_point(DType dtype, Index dims, Index columns) const {
    return (dims + 2 + columns) * size_of(dtype) + columns * Index{sizeof(double)};
}

void CpuKernelOps::add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                            MatrixView weights, MutableMatrixView out, TileLists lists) const {
    if (out.empty() || sources.count == 0) return;
    const Matrix padded = padded_weights(plan, weights, threads_);
    const auto work = [&](PairBlock pairs, Totals totals) {
        if (lists.starts == nullptr) return add_pair_sums(pairs, as_weights(padded), totals);
        const Index tile = pairs.columns.first / TileLists::size;
        for (Index i = lists.starts[tile]; i < lists.starts[tile + 1]; ++i) {
            pairs.rows = piece_at(lists.tiles[i] * TileLists::size, TileLists::size, sources.count);
            add_pair_sums(pairs, as_weights(padded), totals);
        }
    };
    reduce(threads_, plan, targets, sources, std::vector<double>(weights.cols()), lists.starts == nullptr, work,
           [&](Range rows, Totals totals) {
               update(out, rows, [&](double old, Index j, Index r) {
                   return old + plan.factor * totals.values[r * totals.stride + j];
               });
           });
}

void CpuKernelOps::add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const {
    const bool same = &a.points == &b.points;
    const Matrix a_weights = padded_weights(plan, a.weights, threads_);
    const Matrix b_weights = padded_weights(plan, b.weights, threads_);

    // A task takes every n-th piece of a, and keeps its own sums for b; those are added in order afterwards.
    const Index pieces = divide_up(a.points.count, columns_per_task);
    std::vector<std::vector<double>> b_totals(std::min(pieces, Index{4} * threads_),
                                              std::vector<double>(b.points.count));
    parallel_for(threads_, std::ssize(b_totals), [&](Index task) {
        for (Index piece = pieces - 1 - task; piece >= 0; piece -= std::ssize(b_totals)) {
            const Range a_rows = piece_at(piece * columns_per_task, columns_per_task, a.points.count);
            std::vector<double> totals(columns_per_task);
            add_mutual_pair_sums({plan, b.points, {0, same ? a_rows.first : b.points.count}, a.points, a_rows},
                                 as_weights(b_weights), {totals.data()}, as_weights(a_weights), b_totals[task].data());
            if (same) add_pair_sums({plan, a.points, a_rows, a.points, a_rows}, as_weights(a_weights), {totals.data()});
            update(a.sums, a_rows, [&](double old, Index j, Index) { return old + plan.factor * totals[j]; });
        }
    });
    for (const std::vector<double>& totals : b_totals) {
        update(b.sums, {0, b.points.count}, [&](double old, Index i, Index) { return old + plan.factor * totals[i]; });
    }
}

void CpuKernelOps::add_log_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                MatrixView weights, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const bool tailed = has_tail(plan.profile.shape);
    for (Index r = 0; r < weights.cols(); ++r) {
        double largest = -infinity;
        for (Index i = 0; i < sources.count; ++i) largest = std::max(largest, weights(i, r));
        if (largest == -infinity) continue;
        const double shift = log_weight_shift(largest, tailed);
        Matrix relative(plan.dtype, sources.count, 1);
        with_type(plan.dtype, [&]<class T>(T) {
            for (Index i = 0; i < sources.count; ++i) {
                const double logarithm = weights(i, r) - shift;
                relative.mutable_view().at<T>(i, 0) =
                    static_cast<T>(tailed ? std::numbers::log2e * logarithm : std::exp(logarithm));
            }
        });
        const auto work = [&](const PairBlock& pairs, Totals totals) {
            (tailed ? add_pair_log_sums : add_pair_sums)(pairs, as_weights(relative), totals);
        };
        const double offset = shift + std::log(plan.factor);
        reduce(threads_, plan, targets, sources, std::array{0.0, tailed ? -infinity : 0}, true, work,
               [&](Range rows, Totals totals) {
                   update(out.col_range(r, 1), rows, [&](double old, Index j, Index) {
                       return log_add(old, std::log(totals.values[j]) +
                                               std::numbers::ln2 * totals.values[totals.stride + j] + offset);
                   });
               });
    }
}

void CpuKernelOps::add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                 MatrixView weights, MatrixView cofactors, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const Matrix padded = padded_weights(plan, weights, threads_);
    reduce(
        threads_, plan, targets, sources, std::vector<double>(plan.features()), true,
        [&](const PairBlock& pairs, Totals totals) {
            add_pair_gradients(pairs, as_weights(padded), cofactors, totals);
        },
        [&](Range rows, Totals totals) {
            update(out, rows, [&](double old, Index j, Index k) {
                return old + plan.gradient_factor() * totals.values[plan.partner(k) * totals.stride + j];
            });
        });
}

void CpuKernelOps::block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                         MutableMatrixView out) const {
    std::vector<void*> rows(a.count);
    for (Index i = 0; i < a.count; ++i) rows[i] = out.row_range(i, 1).data();
    store_block(threads_, plan, a, nullptr, b, rows);
    if (&a != &b || !plan.swaps_coordinates()) return;
    // These products meet their terms in another order on each side of the diagonal.
    with_type(plan.dtype, [&]<class T>(T) {
        parallel_for(threads_, a.count, [&](Index i) {
            for (Index j = 0; j < i; ++j) out.at<T>(i, j) = out.at<T>(j, i);
        });
    });
}

void CpuKernelOps::screen(const KernelPlan& plan, const BoundedPoints& targets, const BoundedPoints& sources,
                          PairMask mask) const {
    // Consecutive tasks share their sources, which then stay in the shared cache.
    constexpr Index targets_per_task = 6 * rows_per_block;
    const Index target_pieces = divide_up(targets.points.count, targets_per_task);
    parallel_for(threads_, target_pieces * divide_up(sources.points.count, columns_per_task), [&](Index task) {
        const Range rows = piece_at(task % target_pieces * targets_per_task, targets_per_task, targets.points.count);
        const Range columns = piece_at(task / target_pieces * columns_per_task, columns_per_task, sources.points.count);
        screen_pairs({plan, targets.points, rows, sources.points, columns}, targets.bounds, sources.bounds, mask);
    });
}

void CpuKernelOps::scattered_block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                                   std::span<void* const> out) const {
    const auto short_rows = with_type(plan.dtype, [&]<class T>(T) { return as_short_rows<T>(plan, a); });
    store_block(threads_, plan, a, short_rows ? &*short_rows : nullptr, b, out);
}

}  // namespace mercer::cpu
