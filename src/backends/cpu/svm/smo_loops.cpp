#include "backends/cpu/svm/smo_loops.hpp"

#include <algorithm>
#include <limits>

#include "backends/cpu/device/simd_targets.hpp"
#include "math/smo_rules.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/svm/smo_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

smo::Extremes find_extremes_here(const DualView& problem, int group) {
    const Range range = problem.variables_in(group);
    const double* gradient = problem.gradient;
    const double* coefficients = problem.coefficients;
    const double* bounds = problem.bounds;
    double highest = -infinity;
    double lowest = infinity;
    double poison = 0;  // 0 x is 0 unless x is NaN or infinite.
#pragma omp simd reduction(max : highest) reduction(min : lowest) reduction(+ : poison)
    for (Index v = range.first; v < range.first + range.count; ++v) {
        const double g = gradient[v];
        const double rising = smo::can_rise(coefficients[v], bounds[v]) ? g : -infinity;
        const double falling = smo::can_fall(coefficients[v], bounds[v]) ? g : infinity;
        highest = rising > highest ? rising : highest;
        lowest = falling < lowest ? falling : lowest;
        poison += 0 * g;
    }
    return {highest + poison, lowest};
}

void find_bins_here(const DualView& problem, int group, const smo::Urgency urgency, int* bins) {
    const Range range = problem.variables_in(group);
    const double* gradient = problem.gradient;
    const double* coefficients = problem.coefficients;
    const double* bounds = problem.bounds;
    const smo::Extremes extremes = problem.status.extremes[group];
    const double per_violation = 1 / problem.status.violation();
    const auto end = static_cast<int>(range.end());
#pragma omp simd
    for (auto v = static_cast<int>(range.first); v < end; ++v) {
        bins[v] = urgency.bin(v, group, {gradient[v], coefficients[v], bounds[v], extremes, per_violation});
    }
}

/// The first place at which the largest of a stream of vectors lies.
template <class D>
class ArgMax {
    using T = hn::TFromD<D>;
    using V = hn::Vec<D>;
    static constexpr D d{};

public:
    HWY_INLINE explicit ArgMax(T floor)
        : best_(hn::Set(d, floor)), best_place_(hn::Set(d, -1)), place_(hn::Iota(d, 0)) {}

    HWY_INLINE void include(V values) {
        best_place_ = hn::IfThenElse(hn::Gt(values, best_), place_, best_place_);
        best_ = hn::Max(values, best_);
        place_ = hn::Add(place_, hn::Set(d, hn::MaxLanes(d)));
    }

    /// -1 if nothing passed the floor.
    HWY_INLINE int place() const {
        const auto winners = hn::Ge(best_, hn::MaxOfLanes(d, best_));
        const V places = hn::IfThenElse(winners, best_place_, hn::Set(d, std::numeric_limits<int>::max() / 2));
        return static_cast<int>(hn::GetLane(hn::MinOfLanes(d, places)));
    }

private:
    V best_;
    V best_place_;
    V place_;
};

template <class T>
class Smo {
    using D = hn::ScalableTag<T>;
    using V = hn::Vec<D>;
    static constexpr D d{};
    static constexpr Index lanes = hn::MaxLanes(d);
    static constexpr T barred = -std::numeric_limits<T>::infinity();

public:
    Smo(const DualView& problem, std::span<double> coefficients)
        : problem_(problem),
          set_(problem.batch.set + problem.list),
          block_(problem.batch.block<T>(problem.index)),
          coefficients_(coefficients),
          padded_(round_up(std::ssize(coefficients), lanes)),
          memory_(hwy::AllocateAligned<T>((2 + 2 * problem.batch.groups) * padded_)),
          gradient_(memory_.get()),
          diagonal_(gradient_ + padded_) {
        std::fill_n(gradient_, 2 * padded_, 0);
        std::fill_n(rise_penalties(0), 2 * problem.batch.groups * padded_, barred);
        for (int v = 0; v < std::ssize(coefficients); ++v) {
            const double middle = problem.status.extremes[problem.group(set_[v])].middle();
            gradient_[v] = static_cast<T>(problem.gradient[set_[v]] - middle);
            diagonal_[v] = row(v)[v];
            update_penalties(v);
        }
    }

    /// The groups take turns, until none has a step left to take.
    int run() {
        const int groups = problem_.batch.groups;
        const smo::Run run = problem_.status.next_run(problem_.layout.variables(), problem_.batch.capacity,
                                                      problem_.batch.pace.reduction);
        int steps = 0;
        for (int group = 0, idle = 0, i = move_and_pick(0, 0, 0, 0); idle < groups && steps < run.most_steps;) {
            const int j = i < 0 ? -1 : pick_partner(i, group, static_cast<T>(run.tolerance));
            group = (group + 1) % groups;
            if (j < 0) {
                if (++idle < groups) i = move_and_pick(0, 0, 0, group);
                continue;
            }
            const double wanted = static_cast<double>(gradient_[i] - gradient_[j]) /
                                  smo::curvature(diagonal_[i], diagonal_[j], row(i)[j]);
            const double step = smo::take_step(wanted, coefficients_[i], bound(i), coefficients_[j], bound(j));
            update_penalties(i);
            update_penalties(j);
            i = move_and_pick(i, j, static_cast<T>(step), group);
            idle = 0;
            ++steps;
        }
        return steps;
    }

private:
    const T* row(int v) const { return block_ + v * problem_.batch.capacity; }
    double bound(int v) const { return problem_.bounds[set_[v]]; }
    /// 0 where a variable of the group can rise, and -∞ elsewhere.
    T* rise_penalties(int group) const { return diagonal_ + (1 + 2 * group) * padded_; }
    T* fall_penalties(int group) const { return rise_penalties(group) + padded_; }

    void update_penalties(int v) {
        const int group = problem_.group(set_[v]);
        rise_penalties(group)[v] = smo::can_rise(coefficients_[v], bound(v)) ? 0 : barred;
        fall_penalties(group)[v] = smo::can_fall(coefficients_[v], bound(v)) ? 0 : barred;
    }

    /// g -= step (K_i - K_j); then the group's variable with the largest gradient that can rise.
    int move_and_pick(int i, int j, T step, int group) {
        const T* row_i = row(i);
        const T* row_j = row(j);
        T* gradient = gradient_;
        const T* penalty = rise_penalties(group);
        ArgMax<D> best(barred);
        for (Index v = 0, end = padded_; v < end; v += lanes) {
            const V change = hn::Sub(hn::Load(d, row_i + v), hn::Load(d, row_j + v));
            const V moved = hn::NegMulAdd(hn::Set(d, step), change, hn::Load(d, gradient + v));
            hn::Store(moved, d, gradient + v);
            best.include(hn::Add(moved, hn::Load(d, penalty + v)));
        }
        return best.place();
    }

    /// Among those that can fall and lie over `tolerance` below i, the one that gains most: gap² / curvature.
    int pick_partner(int i, int group, T tolerance) const {
        const T* row_i = row(i);
        const T* penalty = fall_penalties(group);
        const V gradient_i = hn::Set(d, gradient_[i]);
        const V diagonal_i = hn::Set(d, diagonal_[i]);
        ArgMax<D> best(-1);
        for (Index v = 0; v < padded_; v += lanes) {
            const V value = hn::Load(d, row_i + v);
            const V gap = hn::Add(hn::Sub(gradient_i, hn::Load(d, gradient_ + v)), hn::Load(d, penalty + v));
            const V curvature = hn::Max(hn::Add(hn::Sub(diagonal_i, value), hn::Sub(hn::Load(d, diagonal_ + v), value)),
                                        hn::Set(d, static_cast<T>(smo::curvature_floor)));
            const V gain = hn::Div(hn::Mul(gap, gap), curvature);
            best.include(hn::IfThenElse(hn::Gt(gap, hn::Set(d, tolerance)), gain, hn::Set(d, -1)));
        }
        return best.place();
    }

    const DualView& problem_;
    const int* set_;
    const T* block_;
    std::span<double> coefficients_;
    Index padded_;
    hwy::AlignedFreeUniquePtr<T[]> memory_;
    T* gradient_;
    T* diagonal_;
};

int run_smo_here(const DualView& problem, std::span<double> coefficients) {
    return problem.batch.dtype == DType::float32 ? Smo<float>(problem, coefficients).run()
                                                 : Smo<double>(problem, coefficients).run();
}

template <class T, int Rows>
void add_rows(const void* const* rows, const double* weights, Range columns, double* HWY_RESTRICT gradient) {
    const T* group_rows[Rows];
    double group_weights[Rows];
    for (int m = 0; m < Rows; ++m) {
        group_rows[m] = static_cast<const T*>(rows[m]);
        group_weights[m] = weights[m];
    }
#pragma omp simd
    for (Index j = columns.first; j < columns.first + columns.count; ++j) {
        double sum = gradient[j];
        for (int m = 0; m < Rows; ++m) sum += group_weights[m] * group_rows[m][j];
        gradient[j] = sum;
    }
}

template <class T>
void add_all_rows(std::span<const void* const> rows, const double* weights, Range columns, double* gradient) {
    constexpr int streams = 8;  // Enough to keep memory busy.
    std::size_t m = 0;
    for (; m + streams <= rows.size(); m += streams) add_rows<T, streams>(&rows[m], weights + m, columns, gradient);
    for (; m < rows.size(); ++m) add_rows<T, 1>(&rows[m], weights + m, columns, gradient);
}

void add_rows_here(DType dtype, std::span<const void* const> rows, const double* weights, Range columns,
                   double* gradient) {
    if (dtype == DType::float32) {
        add_all_rows<float>(rows, weights, columns, gradient);
    } else {
        add_all_rows<double>(rows, weights, columns, gradient);
    }
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(run_smo_here);
HWY_EXPORT(add_rows_here);
HWY_EXPORT(find_extremes_here);
HWY_EXPORT(find_bins_here);

smo::Extremes find_extremes(const DualView& problem, int group) {
    return HWY_DYNAMIC_DISPATCH(find_extremes_here)(problem, group);
}

void find_urgency_bins(const DualView& problem, int group, smo::Urgency urgency, int* bins) {
    HWY_DYNAMIC_DISPATCH(find_bins_here)(problem, group, urgency, bins);
}

int run_smo(const DualView& problem, std::span<double> coefficients) {
    return HWY_DYNAMIC_DISPATCH(run_smo_here)(problem, coefficients);
}

void add_weighted_rows(DType dtype, std::span<const void* const> rows, const double* weights, Range columns,
                       double* gradient) {
    HWY_DYNAMIC_DISPATCH(add_rows_here)(dtype, rows, weights, columns, gradient);
}

}  // namespace mercer::cpu
#endif
