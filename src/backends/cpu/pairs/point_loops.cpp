// The part of `CpuKernelOps` that passes over single points.

#include <algorithm>
#include <limits>

#include "backends/cpu/pairs/kernel_ops.hpp"
#include "backends/cpu/pairs/pair_loops.hpp"
#include "core/parallel.hpp"
#include "core/system/host_memory.hpp"

namespace mercer::cpu {
namespace {

/// Pieces whose partial results are added in order. Their number does not depend on the threads.
Index reduction_grain(MatrixView points) {
    return std::max(rows_per_task(points.cols()), divide_up(points.rows(), 64));
}

template <class T>
Spread spread_of_row(const T* point, Index row, Index dims, const double* centre) {
    double squares = 0;
    T poison = 0;  // 0 x is 0 unless x is NaN or infinite.
    T least = 0;
#pragma omp simd reduction(+ : squares, poison) reduction(min : least)
    for (Index k = 0; k < dims; ++k) {
        const double offset = point[k] - centre[k];
        squares += offset * offset;
        least = point[k] < least ? point[k] : least;
        poison += 0 * point[k];
    }
    return Spread::of_row(row, squares, poison == 0, least < 0);
}

/// Writes one point into its lane, and into that of `swapped` if there is one. Returns <a, a> as packed.
template <class In, class T>
double pack_point(const KernelPlan& plan, const In* point, T* lane, T* swapped, Index lane_count) {
    constexpr double limit = std::numeric_limits<T>::max() / 2;
    double form = 0;
    for (Index k = 0; k < plan.features(); ++k) {
        const double offset = plan.centre == nullptr ? point[k] : point[k] - plan.centre[k];
        const double value = std::clamp(offset * plan.stretch, -limit, limit);
        const auto packed = static_cast<T>(value);
        if (plan.splits_coordinates()) {
            lane[2 * k * lane_count] = packed;
            lane[(2 * k + 1) * lane_count] = static_cast<T>(value - packed);
        } else {
            lane[k * lane_count] = packed;
        }
        form += static_cast<double>(packed) * packed;
    }
    if (swapped == nullptr) return form;
    form = 0;
    for (Index k = 0; k < plan.dims; ++k) {
        swapped[k * lane_count] = lane[(k ^ 1) * lane_count];
        form += static_cast<double>(lane[k * lane_count]) * swapped[k * lane_count];
    }
    return form;
}

template <class In, class T>
void pack_range(const KernelPlan& plan, MatrixView points, RowChoice rows, Range range, const PackedPoints& packed) {
    const Index width = lanes(plan.dtype);
    for (Index i = range.first; i < range.end(); ++i) {
        // Padding repeats the last point, so that it is as harmless as any other.
        const Index chosen = std::min(i, rows.count - 1);
        const In* point = &points.at<In>(rows.list == nullptr ? chosen : rows.list[chosen], 0);
        const Index lane = (i - i % width) * plan.dims + i % width;
        T* swapped = packed.swapped ? static_cast<T*>(packed.swapped.get()) + lane : nullptr;
        T* coordinates = static_cast<T*>(packed.coordinates.get()) + lane;
        double norm = pack_point(plan, point, coordinates, swapped, width) / 2;
        if (plan.is_guarded()) {
            static_cast<T*>(packed.thresholds.get())[i] =
                static_cast<T>(i < rows.count ? plan.guard.threshold(norm) : -infinity);
            if (!(norm <= Guard::largest_norm)) {
                for (Index k = 0; k < plan.dims; ++k) coordinates[k * width] = 0;
                norm = 0;
            }
        }
        static_cast<T*>(packed.norms.get())[i] = static_cast<T>(-norm);
    }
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
            Spread partial;
            for (Index i = rows.first; i < rows.end(); ++i) {
                partial.include(spread_of_row(&points.at<T>(i, 0), i, points.cols(), centre ? centre : origin.data()));
            }
            partials[rows.first / grain] = partial;
        });
    });
    Spread all;
    for (const Spread& partial : partials) all.include(partial);
    return all;
}

PackedPoints CpuKernelOps::pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const {
    const Index width = lanes(plan.dtype);
    const Index padded = round_up(rows.count, panels_per_tile * width);
    const Index bytes = padded * size_of(plan.dtype);
    PackedPoints packed{rows.count, allocate_host(bytes * plan.dims),
                        plan.swaps_coordinates() ? allocate_host(bytes * plan.dims) : nullptr, allocate_host(bytes)};
    if (plan.is_guarded()) {
        packed.thresholds = allocate_host(bytes);
        packed.points = points;
        if (rows.list != nullptr) {
            packed.list = allocate_host(rows.count * Index{sizeof(Index)});
            std::copy_n(rows.list, rows.count, static_cast<Index*>(packed.list.get()));
        }
    }
    with_type(points.dtype(), [&]<class In>(In) {
        with_type(plan.dtype, [&]<class T>(T) {
            parallel_ranges(threads_, padded, round_up(rows_per_task(4 * plan.dims), width),
                            [&](Range range) { pack_range<In, T>(plan, points, rows, range, packed); });
        });
    });
    return packed;
}

}  // namespace mercer::cpu
