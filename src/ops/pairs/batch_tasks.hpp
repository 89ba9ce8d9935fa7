#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "core/numeric.hpp"
#include "math/few_dims.hpp"
#include "math/kernel_profile.hpp"
#include "ops/device/matrix_tasks.hpp"

namespace mercer::tasks {

enum class BatchOutput : std::uint8_t {
    sum,       ///< out(j, r) += factor Σ_i weights(i, r) k(target j, source i).
    log_sum,   ///< out = log(exp out + that sum), for a decaying profile. `weights` holds their logarithms.
    gradient,  ///< out(j, r d + k) += the sum's derivative by coordinate k of target j, for the squared metric.
};

/// Sums over the pairs of many small problems, whose rows follow one another. The metric is computed as it is written,
/// in type T, which the points and the weights must have.
///
/// An element is four targets of one problem, and one column of weights. It meets four sources at a time, so a
/// coordinate that is loaded serves four pairs. Neighbouring elements take neighbouring targets and the same sources,
/// so on a GPU the targets' columns should be contiguous. Bound by instruction issue.
template <BatchOutput output, class T>
struct AddOverBatch {
    static constexpr int side = few_dims;
    static constexpr bool is_long = true;

    Profile profile;
    double factor;
    Index problems;
    MatrixView targets;
    MatrixView sources;
    MatrixView weights;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const {
        return {problems * weights.cols() * passes() * groups(), 1, sources.rows() / problems * (sources.cols() + 16)};
    }

    MERCER_PORTABLE void operator()(Index element, Index /*col*/) const {
        const Index group = element % groups();
        element /= groups();
        const Index first_coordinate = element % passes() * side;
        element /= passes();
        const Index problem = element / weights.cols();

        const Index per_problem = targets.rows() / problems;
        Work work{.sources = {problem * (sources.rows() / problems), sources.rows() / problems},
                  .column = element % weights.cols()};
        MERCER_UNROLL
        for (int t = 0; t < side; ++t) {
            work.is_real[t] = group + t * groups() < per_problem;
            work.rows[t] = problem * per_problem + group + (work.is_real[t] ? t * groups() : 0);
        }
        if constexpr (output == BatchOutput::gradient) {
            add_gradients(work, first_coordinate);
        } else if (profile.metric == Metric::squared && targets.cols() <= few_dims && sources.col_stride() == 1 &&
                   sources.row_stride() == sources.cols()) {
            add_in_few_dims(work);
        } else {
            add(work, [&](Index first) { return measure(work, first); });
        }
    }

private:
    static constexpr T no_weight = output == BatchOutput::log_sum ? -std::numeric_limits<T>::infinity() : 0;

    struct Work {
        Range sources;
        Index column;
        Index rows[side] = {};    ///< Of the targets.
        bool is_real[side] = {};  ///< Past the end of a problem, a target is repeated and its result dropped.
    };

    /// Four sources against the element's targets. Past the end, the last source is repeated with no weight.
    struct Tile {
        Index rows[side];
        T weights[side];
        T values[side][side];  ///< By source, and then by target.
    };

    MERCER_PORTABLE Index groups() const { return divide_up(targets.rows() / problems, side); }
    /// A gradient takes a pass over the pairs for each four coordinates.
    MERCER_PORTABLE Index passes() const {
        return output == BatchOutput::gradient ? divide_up(targets.cols(), side) : 1;
    }

    template <class Visit>
    MERCER_PORTABLE static void for_each_pair(const Visit& visit) {
        MERCER_UNROLL
        for (int s = 0; s < side; ++s) {
            MERCER_UNROLL
            for (int t = 0; t < side; ++t) visit(s, t);
        }
    }

    MERCER_PORTABLE T difference(Index target, Index source, Index k) const {
        return targets.at<T>(target, k) - sources.at<T>(source, k);
    }

    /// The tile of the metric, for the sources from `first` on.
    MERCER_PORTABLE Tile measure(const Work& work, Index first) const {
        Tile tile{};
        MERCER_UNROLL
        for (int s = 0; s < side; ++s) {
            const bool is_real = first + s < work.sources.end();
            tile.rows[s] = is_real ? first + s : first;
            tile.weights[s] = is_real ? weights.at<T>(first + s, work.column) : no_weight;
        }
        const auto add_terms = [&](auto term) {
            for (Index k = 0; k < targets.cols(); ++k) {
                for_each_pair([&](int s, int t) {
                    tile.values[s][t] += term(targets.at<T>(work.rows[t], k), sources.at<T>(tile.rows[s], k));
                });
            }
        };
        if (output == BatchOutput::gradient || profile.metric == Metric::squared) {
            add_terms([](T a, T b) { return (a - b) * (a - b); });
        } else if (profile.metric == Metric::absolute) {
            add_terms([](T a, T b) { return std::abs(a - b); });
        } else if (profile.metric == Metric::chi2) {
            add_terms([](T a, T b) { return (a - b) * contrast(a, b); });
        } else if (profile.metric == Metric::product) {
            add_terms([](T a, T b) { return a * b; });
        } else {
            for (Index k = 0; k < targets.cols(); k += 2) {
                for_each_pair([&](int s, int t) {
                    tile.values[s][t] +=
                        difference(work.rows[t], tile.rows[s], k) * difference(work.rows[t], tile.rows[s], k + 1);
                });
            }
        }
        return tile;
    }

    /// The targets stay in registers, and a whole tile's sources, which are contiguous, lie at fixed offsets.
    MERCER_PORTABLE void add_in_few_dims(const Work& work) const {
        T points[few_dims][side];
        for_each_pair([&](int k, int t) { points[k][t] = k < targets.cols() ? targets.at<T>(work.rows[t], k) : 0; });
        add(work, [&](Index first) {
            if (first + side > work.sources.end()) return measure(work, first);
            Tile tile{};
            MERCER_UNROLL
            for (int s = 0; s < side; ++s) tile.weights[s] = weights.at<T>(first + s, work.column);
            with_few_dims(targets.cols(), [&]<int Dims>(std::integral_constant<int, Dims>) {
                const T* coordinates = elements<T>(sources) + first * Dims;
                MERCER_UNROLL
                for (int k = 0; k < Dims; ++k) {
                    for_each_pair([&](int s, int t) {
                        const T gap = points[k][t] - coordinates[s * Dims + k];
                        tile.values[s][t] += gap * gap;
                    });
                }
            });
            return tile;
        });
    }

    /// `tile_from(first)` is as `measure`.
    template <class Measure>
    MERCER_PORTABLE void add(const Work& work, const Measure& tile_from) const {
        if constexpr (output == BatchOutput::sum) {
            add_sums(work, tile_from);
        } else {
            add_log_sums(work, tile_from);
        }
    }

    template <class Measure>
    MERCER_PORTABLE void add_sums(const Work& work, const Measure& tile_from) const {
        double totals[side] = {};
        for (Index first = work.sources.first; first < work.sources.end(); first += side) {
            const Tile tile = tile_from(first);
            T sums[side] = {};
            const auto weigh = [&](auto phi) {
                for_each_pair([&](int s, int t) { sums[t] += tile.weights[s] * phi.value(tile.values[s][t]); });
            };
            decays(profile.shape) ? with_decaying_profile<T>(profile, weigh) : with_product_profile<T>(profile, weigh);
            MERCER_UNROLL
            for (int t = 0; t < side; ++t) totals[t] += sums[t];
        }
        MERCER_UNROLL
        for (int t = 0; t < side; ++t) {
            if (work.is_real[t]) add_to(work.rows[t], work.column, factor * totals[t]);
        }
    }

    /// Each target's terms are measured from the largest exponent that it has met.
    template <class Measure>
    MERCER_PORTABLE void add_log_sums(const Work& work, const Measure& tile_from) const {
        constexpr T lowest = std::numeric_limits<T>::lowest();
        double totals[side] = {};
        T shifts[side] = {lowest, lowest, lowest, lowest};
        for (Index first = work.sources.first; first < work.sources.end(); first += side) {
            Tile tile = tile_from(first);
            // A term is values × 2^exponents.
            T exponents[side][side];
            with_decaying_profile<T>(profile, [&](auto phi) {
                for_each_pair([&](int s, int t) {
                    T& value = tile.values[s][t];
                    const T exponent = has_tail(phi.shape) ? phi.exponent(value) : 0;
                    value = has_tail(phi.shape) ? phi.factor(exponent) : phi.value(value);
                    exponents[s][t] = has_tail(phi.shape) || value > 0
                                          ? exponent + std::numbers::log2e_v<T> * tile.weights[s]
                                          : -std::numeric_limits<T>::infinity();
                });
            });
            T largest[side] = {shifts[0], shifts[1], shifts[2], shifts[3]};
            T sums[side] = {};
            for_each_pair(
                [&](int s, int t) { largest[t] = exponents[s][t] > largest[t] ? exponents[s][t] : largest[t]; });
            for_each_pair(
                [&](int s, int t) { sums[t] += tile.values[s][t] * fast_exp2(exponents[s][t] - largest[t]); });
            MERCER_UNROLL
            for (int t = 0; t < side; ++t) {
                if (largest[t] > shifts[t]) totals[t] *= fast_exp2(shifts[t] - largest[t]);
                totals[t] += sums[t];
                shifts[t] = largest[t];
            }
        }
        MERCER_UNROLL
        for (int t = 0; t < side; ++t) {
            if (!work.is_real[t]) continue;
            const double logarithm = std::log(factor) + std::log(totals[t]) + std::numbers::ln2 * shifts[t];
            set_element(out, work.rows[t], work.column, log_add(out(work.rows[t], work.column), logarithm));
        }
    }

    MERCER_PORTABLE void add_gradients(const Work& work, Index first_coordinate) const {
        const Index dims = targets.cols();
        double totals[side][side] = {};
        for (Index first = work.sources.first; first < work.sources.end(); first += side) {
            Tile tile = measure(work, first);
            with_decaying_profile<T>(profile, [&](auto phi) {
                for_each_pair(
                    [&](int s, int t) { tile.values[s][t] = tile.weights[s] * phi.derivative(tile.values[s][t]); });
            });
            MERCER_UNROLL
            for (int c = 0; c < side; ++c) {
                const Index k = first_coordinate + c;
                if (k >= dims) continue;
                T sums[side] = {};
                for_each_pair(
                    [&](int s, int t) { sums[t] += tile.values[s][t] * difference(work.rows[t], tile.rows[s], k); });
                MERCER_UNROLL
                for (int t = 0; t < side; ++t) totals[c][t] += sums[t];
            }
        }
        for_each_pair([&](int c, int t) {
            if (!work.is_real[t] || first_coordinate + c >= dims) return;
            add_to(work.rows[t], work.column * dims + first_coordinate + c, 2 * factor * profile.gain * totals[c][t]);
        });
    }

    MERCER_PORTABLE void add_to(Index row, Index col, double value) const {
        set_element(out, row, col, out(row, col) + value);
    }
};

template <class T>
using AddBatchSums = AddOverBatch<BatchOutput::sum, T>;
template <class T>
using AddBatchLogSums = AddOverBatch<BatchOutput::log_sum, T>;
template <class T>
using AddBatchGradients = AddOverBatch<BatchOutput::gradient, T>;

}  // namespace mercer::tasks
