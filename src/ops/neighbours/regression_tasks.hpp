#pragma once

#include <cmath>

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"
#include "ops/device/matrix_tasks.hpp"

// The tasks that regress each of some targets on its own few sources, under a kernel. Everything is float64.

namespace mercer::tasks {

/// A symmetric matrix for each target, over its k neighbours and last itself. Only the lower triangle is used.
struct LocalMatrices {
    Index targets;
    Index k;
    const Index* neighbours;  ///< k for each target, where -1 is none.

    MERCER_PORTABLE Index side() const { return k + 1; }
    /// Where a column of a target's matrix starts, in an array of them all.
    MERCER_PORTABLE Index column(Index target, Index c) const { return (target * side() + c) * side(); }
    /// A team takes the rows of a column.
    MERCER_PORTABLE Shape shape(Index cost_per_entry) const { return {targets, k, side() * cost_per_entry / 2}; }
};

/// out = multiple × profile × `partial` + keep × out, entry by entry, where a null `partial` is 1. A missing neighbour
/// has the profile 0. The coordinates are contiguous.
struct EvaluateLocalMatrices {
    LocalMatrices matrices;
    Profile profile;
    double multiple;
    MatrixView targets;
    MatrixView sources;
    const double* partial;
    double keep;
    double* out;

    MERCER_PORTABLE Shape shape() const { return matrices.shape(sources.cols() + 16); }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index target, const Team& team) const {
        constexpr Index lanes = Team::lanes;
        const Index member = team.member;
        const Index size = team.size;
        const auto fill = [&](auto phi) {
            for (Index c = 0; c < matrices.side(); ++c) {
                const double* a = point(target, c);
                const Index start = matrices.column(target, c);
                for (Index first = c + member * lanes; first < matrices.side(); first += size * lanes) {
                    const Index count = piece_at(first, lanes, matrices.side()).count;
                    double values[lanes] = {};
                    double multiples[lanes] = {};
                    for (Index l = 0; l < count && a != nullptr; ++l) {
                        if (const double* b = point(target, first + l)) {
                            values[l] = metric(a, b);
                            multiples[l] = multiple;
                        }
                    }
                    for (Index l = 0; l < lanes; ++l) values[l] = multiples[l] * phi.value(values[l]);
                    for (Index l = 0, e = start + first; l < count; ++l, ++e)
                        out[e] = added_to(partial == nullptr ? values[l] : values[l] * partial[e], keep, out[e]);
                }
            }
        };
        decays(profile.shape) ? with_decaying_profile<double>(profile, fill)
                              : with_product_profile<double>(profile, fill);
    }

private:
    MERCER_PORTABLE const double* point(Index target, Index place) const {
        if (place == matrices.k) return elements<double>(targets) + target * targets.cols();
        const Index source = matrices.neighbours[target * matrices.k + place];
        return source < 0 ? nullptr : elements<double>(sources) + source * sources.cols();
    }

    MERCER_PORTABLE double metric(const double* a, const double* b) const {
        const Index dims = sources.cols();
        double sum = 0;
        if (profile.metric == Metric::squared) {
            for (Index d = 0; d < dims; ++d) sum += (a[d] - b[d]) * (a[d] - b[d]);
        } else if (profile.metric == Metric::product) {
            for (Index d = 0; d < dims; ++d) sum += a[d] * b[d];
        } else {
            sum = distance_between(profile.metric, MatrixView(a, 1, dims), 0, MatrixView(b, 1, dims), 0);
        }
        return sum;
    }
};

/// Takes f_a·f_b off each entry, for the contiguous features f of its two points. Target j is source `first_target` +
/// j.
struct SubtractLocalProducts {
    LocalMatrices matrices;
    MatrixView features;
    Index first_target;
    double* values;

    MERCER_PORTABLE Shape shape() const { return matrices.shape(features.cols()); }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index target, const Team& team) const {
        const auto source_at = [&](Index place) {
            return place == matrices.k ? first_target + target : matrices.neighbours[target * matrices.k + place];
        };
        for (Index c = 0; c < matrices.side(); ++c) {
            for (Index i = c + team.member; i < matrices.side(); i += team.size) {
                if (source_at(c) >= 0 && source_at(i) >= 0)
                    values[matrices.column(target, c) + i] -= product(source_at(c), source_at(i));
            }
        }
    }

private:
    MERCER_PORTABLE double product(Index first, Index second) const {
        constexpr int chains = 8;
        const double* a = &features.at<double>(first, 0);
        const double* b = &features.at<double>(second, 0);
        double sums[chains] = {};
        Index r = 0;
        for (; r + chains <= features.cols(); r += chains) {
            MERCER_UNROLL
            for (int chain = 0; chain < chains; ++chain) sums[chain] += a[r + chain] * b[r + chain];
        }
        double total = 0;
        for (; r < features.cols(); ++r) total += a[r] * b[r];
        for (const double sum : sums) total += sum;
        return total;
    }
};

/// For each matrix [K c; cᵀ p] in `values`, which it overwrites, and A = K + diag(the neighbours' noise):
/// weights(target, :) = A⁻¹ c, and variances(target, 0) = p - c·A⁻¹c. By left-looking Cholesky, with each pivot left
/// in place of its root.
struct SolveLocalMatrices {
    LocalMatrices matrices;
    double* values;
    MatrixView noise;  ///< Positive, with a row for each source.
    MutableMatrixView weights;
    MutableMatrixView variances;

    MERCER_PORTABLE Shape shape() const { return matrices.shape(1 + matrices.k / 4); }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index target, const Team& team) const {
        const Index k = matrices.k;
        double* const matrix = values + matrices.column(target, 0);
        for (Index c = 0; c <= k; ++c) {
            double* const column = matrix + c * matrices.side();
            subtract_earlier_columns(matrix, c, team.member, team.size);
            // Rounding may take a variance below 0, where it is best put back.
            if (team.member == 0) column[c] = (column[c] < 0 ? 0 : column[c]) + (c < k ? noise_at(target, c) : 0);
            team.meet();
            if (c == k) break;
            const double scale = 1 / std::sqrt(column[c]);
            for (Index i = c + 1 + team.member; i <= k; i += team.size) column[i] *= scale;
            team.meet();
        }

        // The last row is now L⁻¹ c, and the weights are L⁻ᵀ times that.
        for (Index c = k - 1; c >= 0; --c) {
            const double* const column = matrix + c * matrices.side();
            double part = 0;
            for (Index i = c + 1 + team.member; i < k; i += team.size)
                part += column[i] * weights.at<double>(target, i);
            const double known = team.sum(part);
            if (team.member == 0) weights.at<double>(target, c) = (column[k] - known) / std::sqrt(column[c]);
            team.meet();
        }
        if (team.member == 0) variances.at<double>(target, 0) = matrix[k * matrices.side() + k];
    }

    MERCER_PORTABLE double noise_at(Index target, Index place) const {
        const Index source = matrices.neighbours[target * matrices.k + place];
        return source < 0 ? 1 : noise.at<double>(source, 0);
    }

private:
    /// From the rows c + first, c + first + step, ... of column c. Four columns at a time share each load and store.
    MERCER_PORTABLE void subtract_earlier_columns(double* matrix, Index c, Index first, Index step) const {
        const Index side = matrices.side();
        double* const column = matrix + c * side;
        const double* earlier = matrix;
        for (; earlier + 4 * side <= column; earlier += 4 * side) {
            const double row[4] = {earlier[c], earlier[side + c], earlier[2 * side + c], earlier[3 * side + c]};
            for (Index i = c + first; i < side; i += step) {
                column[i] -= (row[0] * earlier[i] + row[1] * earlier[side + i]) +
                             (row[2] * earlier[2 * side + i] + row[3] * earlier[3 * side + i]);
            }
        }
        for (; earlier < column; earlier += side) {
            const double entry = earlier[c];
            for (Index i = c + first; i < side; i += step) column[i] -= entry * earlier[i];
        }
    }
};

/// Gives a matrix's entries in the order of its transpose: `places` are among rows of k `values`, and become their
/// rows.
struct TransposeEntries {
    Index count;
    Index k;
    const double* values;
    Index* places;
    double* out;

    MERCER_PORTABLE Shape shape() const { return {count, 1, 8}; }
    MERCER_PORTABLE void operator()(Index e, Index /*col*/) const {
        out[e] = values[places[e]];
        places[e] /= k;
    }
};

/// out = (I - W) in, for a square W in compressed rows, where a row may end in columns of -1, which are no entries.
/// `out` is not `in`.
struct SubtractSparseProduct {
    const Index* starts;
    const Index* columns;
    const double* values;
    Index entries_per_row;  ///< On average.
    MatrixView in;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols(), 1 + entries_per_row}; }
    MERCER_PORTABLE double sum(Index i, Index r, Index first, Index step) const {
        double total = 0;
        for (Index e = starts[i] + first; e < starts[i + 1]; e += step) {
            if (columns[e] >= 0) total += values[e] * in.at<double>(columns[e], r);
        }
        return total;
    }
    MERCER_PORTABLE void store(Index i, Index r, double total) const {
        out.at<double>(i, r) = in.at<double>(i, r) - total;
    }
};

/// The same for many columns, which are contiguous. An element is `width` of them in one row.
struct SubtractWideProduct {
    static constexpr Index width = 8;

    SubtractSparseProduct of;

    MERCER_PORTABLE Shape shape() const {
        return {of.out.rows(), of.out.cols() / width, width * (1 + of.entries_per_row)};
    }
    MERCER_PORTABLE void operator()(Index i, Index group) const {
        double totals[width] = {};
        for (Index e = of.starts[i]; e < of.starts[i + 1] && of.columns[e] >= 0; ++e) {
            const double* row = &of.in.at<double>(of.columns[e], group * width);
            MERCER_UNROLL
            for (Index r = 0; r < width; ++r) totals[r] += of.values[e] * row[r];
        }
        MERCER_UNROLL
        for (Index r = 0; r < width; ++r) of.store(i, group * width + r, totals[r]);
    }
};

}  // namespace mercer::tasks
