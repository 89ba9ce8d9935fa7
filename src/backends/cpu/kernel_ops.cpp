#include "backends/cpu/kernel_ops.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/pair_loops.hpp"
#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// A task's columns: enough to repay loading a block of rows, and a whole number of tiles on any processor.
constexpr Index columns_per_task = 384;

/// Pieces whose partial results are added in order. Their number does not depend on the threads.
Index reduction_grain(MatrixView points) {
    return std::max(rows_per_task(points.cols()), divide_up(points.rows(), 64));
}

template <class T>
Spread spread_of_row(const T* point, Index row, Index dims, const double* centre) {
    double squares = 0;
    T poison = 0;  // x - x is 0 unless x is NaN or infinite.
#pragma omp simd reduction(+ : squares, poison)
    for (Index k = 0; k < dims; ++k) {
        const double offset = point[k] - centre[k];
        squares += offset * offset;
        poison += point[k] - point[k];  // NOLINT(misc-redundant-expression)
    }
    return Spread::of_row(row, squares, poison == 0);
}

/// Writes one point into its lane, and returns its squared norm as packed.
template <class T>
double pack_point(const KernelPlan& plan, const T* point, T* lane, Index lane_count) {
    constexpr double limit = std::numeric_limits<T>::max();
    double squares = 0;
    for (Index k = 0; k < plan.dims; ++k) {
        const double offset = plan.centre == nullptr ? point[k] : point[k] - plan.centre[k];
        const auto packed = static_cast<T>(std::clamp(offset * plan.stretch, -limit, limit));
        lane[k * lane_count] = packed;
        squares += static_cast<double>(packed) * packed;
    }
    return squares;
}

}  // namespace

std::vector<double> CpuKernelOps::column_means(MatrixView points) const {
    const Index dims = points.cols();
    const Index grain = reduction_grain(points);
    std::vector<std::vector<double>> partials(divide_up(points.rows(), grain));
    with_type(points.dtype(), [&]<class T>(T) {
        parallel_ranges(threads_, points.rows(), grain, [&](Range rows) {
            std::vector<double> sums(dims);
            for (Index i = rows.first; i < rows.end(); ++i) {
                const T* point = &points.at<T>(i, 0);
                for (Index k = 0; k < dims; ++k) sums[k] += point[k];
            }
            partials[rows.first / grain] = std::move(sums);
        });
    });
    std::vector<double> means(dims);
    for (const std::vector<double>& sums : partials) {
        for (Index k = 0; k < dims; ++k) means[k] += sums[k] / static_cast<double>(points.rows());
    }
    return means;
}

Spread CpuKernelOps::spread(MatrixView points, const double* centre) const {
    if (points.empty()) return {};
    const std::vector<double> origin(centre == nullptr ? points.cols() : 0);
    const Index grain = reduction_grain(points);
    std::vector<Spread> partials(divide_up(points.rows(), grain));
    with_type(points.dtype(), [&]<class T>(T) {
        parallel_ranges(threads_, points.rows(), grain, [&](Range rows) {
            Spread own;
            for (Index i = rows.first; i < rows.end(); ++i) {
                own.include(spread_of_row(&points.at<T>(i, 0), i, points.cols(), centre ? centre : origin.data()));
            }
            partials[rows.first / grain] = own;
        });
    });
    Spread all;
    for (const Spread& partial : partials) all.include(partial);
    return all;
}

Method CpuKernelOps::gaussian_method(DType dtype, Index dims, double reach) const {
    // The exponent is a difference of terms as large as `reach`. Rounding the norms and their sum costs three
    // half-units in their last place, and the n additions of a run or of the runs a random walk of about √n / 2.
    const double half_unit = dtype == DType::float32 ? 0x1p-24 : 0x1p-53;
    const double walk = std::sqrt(std::min(dims, dims_per_run) + divide_up(dims, dims_per_run)) / 2;
    const bool accurate = (3 + walk) * half_unit * reach <= 0.9 * promised_accuracy(dtype);
    constexpr Index fewest_dims_that_gain = 4;
    return accurate && dims >= fewest_dims_that_gain ? Method::products : Method::differences;
}

Index CpuKernelOps::bytes_per_point(DType dtype, Index dims, Index columns) const {
    return (dims + 1 + columns) * size_of(dtype) + columns * Index{sizeof(double)};
}

PackedPoints CpuKernelOps::pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const {
    const Index width = lanes(plan.dtype);
    const Index padded = round_up(rows.count, panels_per_tile * width);
    const Index bytes = padded * size_of(plan.dtype);
    PackedPoints packed{rows.count, allocate_host(bytes * plan.dims), allocate_host(bytes)};
    with_type(plan.dtype, [&]<class T>(T) {
        auto* coordinates = static_cast<T*>(packed.coordinates.get());
        auto* norms = static_cast<T*>(packed.norms.get());
        parallel_ranges(threads_, padded, round_up(rows_per_task(4 * plan.dims), width), [&](Range range) {
            for (Index i = range.first; i < range.end(); ++i) {
                // Padding repeats the last point, so that it is as harmless as any other.
                const Index chosen = std::min(i, rows.count - 1);
                const T* point = &points.at<T>(rows.list == nullptr ? chosen : rows.list[chosen], 0);
                T* lane = coordinates + (i - i % width) * plan.dims + i % width;
                norms[i] = static_cast<T>(-pack_point(plan, point, lane, width) / 2);
            }
        });
    });
    return packed;
}

void CpuKernelOps::add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                            MatrixView weights, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const Index columns = weights.cols();
    Matrix converted;
    if (weights.dtype() != plan.dtype || !weights.is_contiguous()) {
        converted = Matrix(plan.dtype, weights.rows(), columns);
        copy_on_host(weights, {}, converted.mutable_view(), threads_);
        weights = converted;
    }

    // With few targets the sources are split too, so that every thread has work.
    const Index target_pieces = divide_up(targets.count, columns_per_task);
    const Index wanted_splits = threads_ == 1 ? 1 : divide_up(Index{8} * threads_, target_pieces);
    const Index source_step = round_up(divide_up(sources.count, wanted_splits), 4 * rows_per_block);
    const Index splits = divide_up(sources.count, source_step);
    const Index stride = std::min(columns_per_task, round_up(targets.count, panels_per_tile * lanes(plan.dtype)));

    const auto compute = [&](Index piece, Index split) {
        std::vector<double> totals(columns * stride);
        add_pair_sums({plan, sources, piece_at(split * source_step, source_step, sources.count), targets,
                       piece_at(piece * columns_per_task, columns_per_task, targets.count)},
                      weights.data(), columns, totals.data(), stride);
        return totals;
    };
    std::vector<std::vector<double>> partials(splits > 1 ? target_pieces * splits : 0);
    parallel_for(threads_, std::ssize(partials),
                 [&](Index task) { partials[task] = compute(task / splits, task % splits); });

    parallel_for(threads_, target_pieces, [&](Index piece) {
        std::vector<double> totals = splits > 1 ? std::move(partials[piece * splits]) : compute(piece, 0);
        for (Index split = 1; split < splits; ++split) {
            std::ranges::transform(totals, partials[piece * splits + split], totals.begin(), std::plus());
        }
        const Range rows = piece_at(piece * columns_per_task, columns_per_task, targets.count);
        with_type(out.dtype(), [&]<class T>(T) {
            for (Index j = 0; j < rows.count; ++j) {
                for (Index r = 0; r < columns; ++r) out.at<T>(rows.first + j, r) += totals[r * stride + j];
            }
        });
    });
}

void CpuKernelOps::block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                         MutableMatrixView out) const {
    std::vector<void*> rows(a.count);
    for (Index i = 0; i < a.count; ++i) rows[i] = out.row_range(i, 1).data();
    scattered_block(plan, a, b, rows);
}

void CpuKernelOps::scattered_block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                                   std::span<void* const> out) const {
    // Consecutive tasks share their columns, which then stay in the shared cache.
    const Index row_blocks = divide_up(a.count, rows_per_block);
    parallel_for(threads_, row_blocks * divide_up(b.count, columns_per_task), [&](Index task) {
        store_pairs({plan, a, piece_at(task % row_blocks * rows_per_block, rows_per_block, a.count), b,
                     piece_at(task / row_blocks * columns_per_task, columns_per_task, b.count)},
                    out);
    });
}

}  // namespace mercer::cpu
