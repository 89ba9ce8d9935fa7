#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "ops/device/backend.hpp"
#include "ops/device/matrix_tasks.hpp"

// From the sums of one-vs-one machines to decisions, classes and probabilities.

namespace mercer {

/// The kernel sums of one-vs-one machines at some rows. Each class's support vectors give one sum per other class, and
/// a decision adds two of those.
struct PairSums {
    const double* sums = nullptr;  ///< Per row: classes × (classes - 1).
    const double* intercepts = nullptr;
    Index rows = 0;
    Index classes = 0;

    MERCER_PORTABLE Index pairs() const { return classes * (classes - 1) / 2; }
    MERCER_PORTABLE Index pair(Index a, Index b) const { return a * (2 * classes - a - 1) / 2 + b - a - 1; }
    /// For a < b. Positive for class a.
    MERCER_PORTABLE double decision(Index row, Index a, Index b) const {
        const double* row_sums = sums + row * classes * (classes - 1);
        return intercepts[pair(a, b)] + (row_sums[a * (classes - 1) + b - 1] + row_sums[b * (classes - 1) + a]);
    }
};

/// The place of the class that each row elects; NaN where a decision is not finite.
std::vector<double> winners(const Backend& backend, const PairSums& sums);

namespace tasks {

/// Writes each class's decisions against the later classes.
struct WriteDecisions {
    PairSums from;
    double* decisions;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 4 * from.classes}; }
    MERCER_PORTABLE void operator()(Index row, Index a) const {
        for (Index b = a + 1; b < from.classes; ++b) {
            decisions[row * from.pairs() + from.pair(a, b)] = from.decision(row, a, b);
        }
    }
};

/// Counts each class's wins; -1 if a decision is not finite.
struct CountVotes {
    PairSums from;
    int* votes;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 4 * from.classes}; }
    MERCER_PORTABLE void operator()(Index row, Index candidate) const {
        int wins = 0;
        bool finite = true;
        for (Index other = 0; other < from.classes; ++other) {
            if (other == candidate) continue;
            const double decision =
                candidate < other ? from.decision(row, candidate, other) : from.decision(row, other, candidate);
            wins += (decision > 0) == (candidate < other) ? 1 : 0;
            finite = finite && std::isfinite(decision);
        }
        votes[row * from.classes + candidate] = finite ? wins : -1;
    }
};

/// Finds each row's first class with the most votes; NaN if any count is negative.
struct Elect {
    const int* votes;
    Index rows;
    Index classes;
    double* winners;

    MERCER_PORTABLE Shape shape() const { return {rows, 1, classes}; }
    MERCER_PORTABLE void operator()(Index row, Index /*col*/) const {
        const int* row_votes = votes + row * classes;
        Index best = 0;
        bool valid = true;
        for (Index c = 0; c < classes; ++c) {
            best = row_votes[c] > row_votes[best] ? c : best;
            valid = valid && row_votes[c] >= 0;
        }
        winners[row] = valid ? static_cast<double>(best) : std::numeric_limits<double>::quiet_NaN();
    }
};

/// scikit-learn's score for each class: its votes, plus its summed margins squeezed into (-1/3, 1/3) to break ties.
struct ScoreClasses {
    PairSums from;
    double* scores;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 4 * from.classes}; }
    MERCER_PORTABLE void operator()(Index row, Index candidate) const {
        int wins = 0;
        double margin = 0;
        for (Index other = 0; other < from.classes; ++other) {
            if (other == candidate) continue;
            const bool is_first = candidate < other;
            const double decision =
                is_first ? from.decision(row, candidate, other) : from.decision(row, other, candidate);
            wins += (decision >= 0) == is_first ? 1 : 0;
            margin += is_first ? decision : -decision;
        }
        scores[row * from.classes + candidate] = wins + margin / (3 * (std::abs(margin) + 1));
    }
};

/// Wu, Lin and Weng's second method, with LIBSVM's constants: the p that minimises Σ (r_ba p_a - r_ab p_b)² = pᵀQp with
/// Σ p = 1, where r_ab is the sigmoid of a pair's decision. It is NaN where a decision is not finite.
struct CoupleClasses {
    PairSums from;
    const double* slopes;
    const double* offsets;
    double* workspace;  ///< Per row: Q, and then Qp.
    double* probabilities;

    MERCER_PORTABLE Shape shape() const { return {from.rows, from.classes, 16 * from.classes}; }

    template <class Team>
    MERCER_PORTABLE void cooperate(Index row, const Team& team) const {
        const Index k = from.classes;
        double* const q = workspace + row * k * (k + 1);
        double* const qp = q + k * k;
        double* const p = probabilities + row * k;
        if (k == 2) {
            for (Index a = team.member; a < k; a += team.size)
                p[a] = a == 0 ? pairwise(row, 0, 1) : 1 - pairwise(row, 0, 1);
            return;
        }
        for (Index a = 0; a < k; ++a) {
            for (Index b = a + 1 + team.member; b < k; b += team.size)
                q[b * k + a] = 1 - (q[a * k + b] = pairwise(row, a, b));
        }
        team.meet();
        const double even = 1 / static_cast<double>(k);
        double objective = 0;
        for (Index a = 0; a < k; ++a) {
            double diagonal = 0;
            double others = 0;
            for (Index b = team.member; b < k; b += team.size) {
                if (b == a) continue;
                const double r = q[a * k + b];
                diagonal += (1 - r) * (1 - r);
                others += q[a * k + b] = -r * (1 - r);
            }
            diagonal = team.sum(diagonal);
            const double product = (diagonal + team.sum(others)) * even;
            objective += product * even;
            if (team.member > 0) continue;
            q[a * k + a] = diagonal;
            qp[a] = product;
        }
        team.meet();
        for (Index a = team.member; a < k; a += team.size) p[a] = std::isnan(objective) ? objective : even;

        // At the minimum every entry of Qp equals the objective. Each step makes that hold for one class.
        for (Index sweep = 0; sweep < (k > 100 ? k : 100); ++sweep) {
            double misses = 0;
            for (Index a = team.member; a < k; a += team.size)
                misses += std::abs(qp[a] - objective) >= 0.005 * even ? 1 : 0;
            if (team.sum(misses) == 0) break;
            for (Index a = 0; a < k; ++a) {
                const double step = (objective - qp[a]) / q[a * k + a];
                const double shrink = 1 / (1 + step);
                objective = (objective + step * (step * q[a * k + a] + 2 * qp[a])) * shrink * shrink;
                team.meet();
                for (Index b = team.member; b < k; b += team.size) {
                    qp[b] = (qp[b] + step * q[a * k + b]) * shrink;
                    p[b] = (b == a ? p[b] + step : p[b]) * shrink;
                }
                team.meet();
            }
        }
    }

    MERCER_PORTABLE double pairwise(Index row, Index a, Index b) const {
        constexpr double least = 1e-7;
        const double decision = from.decision(row, a, b);
        if (!std::isfinite(decision)) return std::numeric_limits<double>::quiet_NaN();
        const double r = 1 / (1 + std::exp(slopes[from.pair(a, b)] * decision + offsets[from.pair(a, b)]));
        return r < least ? least : r > 1 - least ? 1 - least : r;
    }
};

}  // namespace tasks
}  // namespace mercer
