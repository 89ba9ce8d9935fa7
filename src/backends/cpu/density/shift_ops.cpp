#include "ops/density/shift_ops.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/device/simd_targets.hpp"
#include "core/parallel.hpp"
#include "core/selection.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/density/shift_ops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The lanes lie along a row of the window, and go down it strip by strip.
WindowSum sum_window(const LuvImage& image, const PixelWindow& window, Index pixel, const PixelMode& mode,
                     PixelSpan rows, PixelSpan columns) {
    constexpr hn::ScalableTag<float> d;
    constexpr int lanes = hn::MaxLanes(d);
    static_assert(lanes <= LuvImage::padding);
    const auto colour_limit = hn::Set(d, window.colour * window.colour);
    auto count = hn::Zero(d), down = count, right = count, l = count, u = count, v = count;
    for (int first = columns.first; first <= columns.last; first += lanes) {
        const auto column = hn::Iota(d, static_cast<float>(first));
        const auto dx = hn::Sub(column, hn::Set(d, mode.right));
        // What is left of the squared radius for the rows; below 0 beyond the last column.
        const auto room =
            hn::IfThenElse(hn::Le(column, hn::Set(d, static_cast<float>(columns.last))),
                           hn::NegMulAdd(dx, dx, hn::Set(d, window.spatial * window.spatial)), hn::Set(d, -1));
        for (int row = rows.first; row <= rows.last; ++row) {
            const Index at = pixel + Index{row} * image.width + first;
            const auto dy = hn::Set(d, static_cast<float>(row) - mode.down);
            const auto dl = hn::Sub(hn::LoadU(d, image.l + at), hn::Set(d, mode.colour.l));
            const auto du = hn::Sub(hn::LoadU(d, image.u + at), hn::Set(d, mode.colour.u));
            const auto dv = hn::Sub(hn::LoadU(d, image.v + at), hn::Set(d, mode.colour.v));
            const auto colour = hn::MulAdd(dv, dv, hn::MulAdd(du, du, hn::Mul(dl, dl)));
            const auto inside = hn::And(hn::Le(hn::Mul(dy, dy), room), hn::Le(colour, colour_limit));
            const auto weight = hn::IfThenElseZero(inside, hn::Set(d, 1));
            count = hn::Add(count, weight);
            down = hn::MulAdd(weight, dy, down);
            right = hn::MulAdd(weight, dx, right);
            l = hn::MulAdd(weight, dl, l);
            u = hn::MulAdd(weight, du, u);
            v = hn::MulAdd(weight, dv, v);
        }
    }
    const auto total = [&](auto sums) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(d, sums)); };
    return {total(count), {total(down), total(right), {total(l), total(u), total(v)}}};
}

PixelMode mode_here(const LuvImage& image, const PixelWindow& window, Index pixel) {
    return climb_from(image, window, pixel, [&](const PixelMode& mode, PixelSpan rows, PixelSpan columns) {
        return sum_window(image, window, pixel, mode, rows, columns);
    });
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {
namespace {

HWY_EXPORT(mode_here);

class CpuShiftOps final : public ShiftOps {
public:
    explicit CpuShiftOps(int threads) : threads_(threads) {}

    Index advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const override {
        Index count = 0;
        for (Index j = 0; j < sums.rows(); ++j) {
            if (climbers.step(active[j], sums, j)) still_active[count++] = active[j];
        }
        return count;
    }

    void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const override {
        parallel_ranges(threads_, rows.count, divide_up(rows.count, Index{4} * threads_), [&](Range piece) {
            std::vector<double> squares(points.rows());
            for (Index r = piece.first; r < piece.end(); ++r) {
                std::ranges::fill(squares, 0);
                for (Index k = 0; k < points.cols(); ++k) {
                    const double* column = &points.at<double>(0, k);
                    const double centre = column[rows.first + r];
                    for (Index i = 0; i < points.rows(); ++i) squares[i] += (column[i] - centre) * (column[i] - centre);
                }
                distances[r] = std::sqrt(values_at_rank(squares, rank).value);
            }
        });
    }

    void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const override {
        // Under a wide window a strip has few pixels, which must still keep every thread busy.
        constexpr Index tasks_per_thread = 32;
        const Index pixels_per_task = std::clamp<Index>(pixels.count / (tasks_per_thread * threads_), 1, 512);
        parallel_ranges(threads_, pixels.count, pixels_per_task, [&](Range piece) {
            for (Index p = piece.first; p < piece.end(); ++p) {
                modes[p] = HWY_DYNAMIC_DISPATCH(mode_here)(image, window, pixels.first + p);
            }
        });
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const ShiftOps> make_shift_ops(int threads) { return std::make_shared<const CpuShiftOps>(threads); }

}  // namespace mercer::cpu
#endif
