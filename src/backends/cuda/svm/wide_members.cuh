#pragma once

#include <limits>

#include "backends/cuda/svm/smo_problem.cuh"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {

inline constexpr int wide_threads = 512;

/// One thread's members of a wide set, in runs of four. Every method involves the whole block.
///
/// A member's x is the change in its coefficient, so that its digits are spent on this round alone. Gradients are in
/// units of the problem's violation, and x in the units that follow. Places past the set's end cannot move.
template <int Count, int Groups>
class WideMembers {
public:
    /// How a step turned out.
    struct Verdict {
        float curvature;  ///< Along the gradient step, in the metric of the diagonal.
        float gain;       ///< By how much the objective falls.
        bool overshoots;  ///< Whether the gradient step opposes the whole.
    };

    __device__ WideMembers(const DualView& problem, const WideBlock& block)
        : problem_(problem),
          size_(block.size),
          owners_(owners_for(block.size)),
          unit_(problem.status.violation() / *block.scale) {
        each([&](int e) {
            diagonal_[e] = 1;
            if (!is_member(e) || block.waits[place(e)]) return;
            const int v = variable(e);
            const int group = problem.group(v);
            second_group_ |= group << e;
            low_[e] = static_cast<float>((smo::lower_limit(problem.bounds[v]) - problem.coefficients[v]) / unit_);
            high_[e] = static_cast<float>((smo::upper_limit(problem.bounds[v]) - problem.coefficients[v]) / unit_);
            gradient_[e] = static_cast<float>((problem.gradient[v] - problem.status.extremes[group].middle()) /
                                              problem.status.violation());
            diagonal_[e] = max(abs(block.values[place(e) * (Index{block.stride} + 1)]), 0x1p-10F);
        });
    }

    __device__ bool is_owner() const { return threadIdx.x < owners_; }
    __device__ int place(int e) const { return (e / 4 * owners_ + threadIdx.x) * 4 + e % 4; }
    __device__ float step(int e) const { return next_[e] - x_[e]; }

    /// A step far longer than any member's range would lose that range's digits.
    __device__ float first_curvature() const {
        float widest[1] = {std::numeric_limits<float>::min()};
        each([&](int e) { widest[0] = max(widest[0], high_[e] - low_[e]); });
        reduce_over_block<wide_threads>(widest, [](float a, float b) { return max(a, b); });
        return max(1.0F, 0.01F / widest[0]);
    }

    __device__ float violation() const {
        float worst = 0;
        for (int group = 0; group < Groups; ++group) {
            float extremes[2] = {-unbounded, -unbounded};
            each([&](int e) {
                if (is_in(group, e) && x_[e] < high_[e]) extremes[0] = max(extremes[0], gradient_[e]);
                if (is_in(group, e) && x_[e] > low_[e]) extremes[1] = max(extremes[1], -gradient_[e]);
            });
            reduce_over_block<wide_threads>(extremes, [](float a, float b) { return max(a, b); });
            worst = max(worst, extremes[0] + extremes[1]);
        }
        return worst;
    }

    /// Goes on by `momentum` times the last step, takes a gradient step for this curvature from there, and projects.
    __device__ void propose(float momentum, float curvature) {
        const float rate = __fdividef(1, curvature);
        float scales[Count];
        each([&](int e) {
            scales[e] = __fdividef(rate, diagonal_[e]);
            next_[e] = x_[e] + momentum * last_step_[e] + scales[e] * (gradient_[e] - momentum * last_product_[e]);
        });
        for (int group = 0; group < Groups; ++group) {
            const float level = balancing_level(group, scales, curvature);
            each([&](int e) {
                if (!is_in(group, e)) return;
                next_[e] = clamped(e, next_[e] - scales[e] * level);
                gradient_[e] -= level;  // A constant changes no step, and keeps the next level small.
            });
        }
    }

    /// Takes the step unless its curvature is over the limit, or it does not descend. `products` is the kernel block
    /// times the step, padded with zeros.
    __device__ Verdict try_step(float momentum, float most_curvature, const float* products) {
        alignas(16) float product[Count];
        for (int e = 0; e < Count && is_owner(); e += 4)
            reinterpret_cast<float4&>(product[e]) = __ldcg(reinterpret_cast<const float4*>(products + place(e)));
        float sums[4] = {};
        each([&](int e) {
            const float fresh = step(e) - momentum * last_step_[e];
            sums[0] += fresh * (product[e] - momentum * last_product_[e]);
            sums[1] += fresh * fresh * diagonal_[e];
            sums[2] += step(e) * (gradient_[e] - product[e] / 2);
            sums[3] += step(e) * fresh * diagonal_[e];
        });
        add_over_block<wide_threads>(sums);
        const Verdict verdict{sums[1] > 0 ? __fdividef(sums[0], sums[1]) : 0, sums[2], sums[3] < 0};
        if (verdict.curvature > most_curvature || !(verdict.gain > 0)) return verdict;
        each([&](int e) {
            last_step_[e] = step(e);
            x_[e] = next_[e];
            gradient_[e] -= last_product_[e] = product[e];
        });
        return verdict;
    }

    /// Writes the coefficients, and lists those that moved. Returns their number.
    __device__ int store() const {
        double changes[Count];
        each([&](int e) { changes[e] = is_member(e) ? reached(e) - problem_.coefficients[variable(e)] : 0; });
        for (int group = 0; group < Groups; ++group) balance(group, changes);
        int moved = 0;
        each([&](int e) { moved += changes[e] != 0; });
        const Rank rank = rank_in_block<wide_threads>(moved);
        int listed = rank.before;
        each([&](int e) {
            if (changes[e] == 0) return;
            double& coefficient = problem_.coefficients[variable(e)];
            const double bound = problem_.bounds[variable(e)];
            const double exact = reached(e);
            const double next = changes[e] == exact - coefficient ? exact : within(bound, coefficient + changes[e]);
            problem_.list_move(listed++, variable(e), next - coefficient);
            coefficient = next;
        });
        return rank.total;
    }

private:
    static constexpr float unbounded = std::numeric_limits<float>::infinity();

    __device__ static int owners_for(int size) {
        return (size + Count * warp_size - 1) / (Count * warp_size) * warp_size;
    }
    template <class Use>
    __device__ void each(const Use& use) const {
        if (!is_owner()) return;
#pragma unroll
        for (int e = 0; e < Count; ++e) use(e);
    }
    __device__ static double within(double bound, double value) {
        return min(max(value, smo::lower_limit(bound)), smo::upper_limit(bound));
    }
    __device__ bool is_member(int e) const { return place(e) < size_; }
    __device__ bool is_in(int group, int e) const { return Groups == 1 || (second_group_ >> e & 1) == group; }
    __device__ int variable(int e) const { return problem_.batch.set[place(e)]; }
    __device__ float clamped(int e, float x) const { return min(max(x, low_[e]), high_[e]); }

    /// A coefficient that has reached a limit lands on it exactly.
    __device__ double reached(int e) const {
        const double bound = problem_.bounds[variable(e)];
        const double start = problem_.coefficients[variable(e)];
        if (x_[e] == 0) return start;
        if (x_[e] == high_[e]) return smo::upper_limit(bound);
        return x_[e] == low_[e] ? smo::lower_limit(bound) : within(bound, start + unit_ * x_[e]);
    }

    /// The root of the falling, piecewise linear Σ clamped(next - scale × level), by Newton's method within a bracket.
    __device__ float balancing_level(int group, const float (&scales)[Count], float curvature) const {
        constexpr int most_passes = 100;
        float level = 0;
        float below = -unbounded;
        float above = unbounded;
        float stride = 0;
        for (int pass = 0; pass < most_passes; ++pass) {
            float sums[3] = {};
            each([&](int e) {
                const float wanted = next_[e] - scales[e] * level;
                const float x = is_in(group, e) ? clamped(e, wanted) : 0;
                sums[0] += x;
                sums[1] += abs(x);
                sums[2] += is_in(group, e) && wanted > low_[e] && wanted < high_[e] ? scales[e] : 0;
            });
            add_over_block<wide_threads>(sums);
            const auto [total, size, slope] = sums;
            if (!(abs(total) > 0x1p-22F * size)) break;
            (total > 0 ? below : above) = level;
            // Where no member is free the sum is flat, and the strides grow until it is not.
            stride = slope > 0 ? __fdividef(total, slope)
                               : copysign(max(4 * abs(stride), abs(total) * curvature / size_), total);
            const bool is_newton = level + stride > below && level + stride < above;
            const float next = is_newton ? level + stride : (below + above) / 2;
            if (!(next > below && next < above)) break;
            // A step within one piece lands on the root, up to the rounding of that step.
            bool crosses = !is_newton || slope == 0 || abs(total) > size / 4;
            each([&](int e) {
                const float from = next_[e] - scales[e] * level;
                const float to = next_[e] - scales[e] * next;
                crosses |= is_in(group, e) &&
                           (clamped(e, from) == from ? clamped(e, to) != to : clamped(e, to) != clamped(e, from));
            });
            level = next;
            if (__syncthreads_or(crosses) == 0) break;
        }
        return level;
    }

    /// Makes the group's changes add up to 0 in float64. The free members take up the excess, by the room that they
    /// have. If that is too little, the moves that caused it are shortened.
    __device__ void balance(int group, double (&changes)[Count]) const {
        double totals[2] = {};
        each([&](int e) {
            if (!is_in(group, e)) return;
            totals[0] += changes[e];
            totals[1] += abs(changes[e]);
        });
        add_over_block<wide_threads>(totals);
        const double excess = totals[0];
        if (abs(excess) <= 0x1p-48 * totals[1]) return;
        const auto room = [&](int e) {
            if (!is_member(e) || !is_in(group, e) || !(x_[e] > low_[e] && x_[e] < high_[e])) return 0.0;
            const double bound = problem_.bounds[variable(e)];
            return min(min(reached(e) - smo::lower_limit(bound), smo::upper_limit(bound) - reached(e)),
                       abs(changes[e]));
        };
        double all_room[1] = {};
        each([&](int e) { all_room[0] += room(e); });
        add_over_block<wide_threads>(all_room);
        const double one_side = (totals[1] + abs(excess)) / 2;
        each([&](int e) {
            if (all_room[0] >= abs(excess)) {
                changes[e] -= excess * room(e) / all_room[0];
            } else if (is_in(group, e) && changes[e] * excess > 0) {
                changes[e] *= 1 - abs(excess) / one_side;
            }
        });
    }

    const DualView& problem_;
    const int size_;
    const int owners_;  ///< The threads that have members: whole warps.
    const double unit_;
    unsigned second_group_ = 0;  ///< A bit for each member.
    float low_[Count] = {};
    float high_[Count] = {};
    float diagonal_[Count] = {};
    float x_[Count] = {};
    float gradient_[Count] = {};
    float last_step_[Count] = {};
    float last_product_[Count] = {};
    float next_[Count] = {};
};

}  // namespace mercer::cuda
