#pragma once

#include <atomic>
#include <cmath>
#include <variant>

#include "ops/device/backend.hpp"
#include "ops/svm/dual_batch.hpp"

// From the sums of one-vs-one machines to answers. Each struct is the work of one thread, as a function of its number.

namespace mercer {

/// What the machines say of some rows. Each class's support vectors give one sum per other class, and a decision adds
/// two of those.
struct PairSums {
    const double* sums = nullptr;  ///< Per row: classes × (classes - 1).
    const double* intercepts = nullptr;
    Index rows = 0;
    Index classes = 0;

    MERCER_PORTABLE Index pairs() const { return classes * (classes - 1) / 2; }
    MERCER_PORTABLE Index pair(Index a, Index b) const { return a * (2 * classes - a - 1) / 2 + b - a - 1; }
    /// For a < b. Positive for class a.
    MERCER_PORTABLE double decision(Index row, Index a, Index b) const {
        const double* own = sums + row * classes * (classes - 1);
        return intercepts[pair(a, b)] + (own[a * (classes - 1) + b - 1] + own[b * (classes - 1) + a]);
    }
};

/// A thread per row and class writes that class's decisions against the later ones.
struct WriteDecisions {
    PairSums from;
    double* decisions;

    MERCER_PORTABLE Index count() const { return from.rows * from.classes; }
    MERCER_PORTABLE void operator()(Index i) const {
        const Index row = i / from.classes;
        const Index a = i - row * from.classes;
        for (Index b = a + 1; b < from.classes; ++b) {
            decisions[row * from.pairs() + from.pair(a, b)] = from.decision(row, a, b);
        }
    }
};

/// A thread per row and class counts its wins; -1 if a decision is not finite.
struct CountVotes {
    PairSums from;
    int* votes;

    MERCER_PORTABLE Index count() const { return from.rows * from.classes; }
    MERCER_PORTABLE void operator()(Index i) const {
        const Index row = i / from.classes;
        const Index own = i - row * from.classes;
        int wins = 0;
        bool finite = true;
        for (Index other = 0; other < from.classes; ++other) {
            if (other == own) continue;
            const double decision = own < other ? from.decision(row, own, other) : from.decision(row, other, own);
            wins += (decision > 0) == (own < other) ? 1 : 0;
            finite = finite && std::isfinite(decision);
        }
        votes[i] = finite ? wins : -1;
    }
};

/// A thread per row finds the first class with the most votes; NaN if any count is negative.
struct Elect {
    const int* votes;
    Index rows;
    Index classes;
    double* winners;

    MERCER_PORTABLE Index count() const { return rows; }
    MERCER_PORTABLE void operator()(Index row) const {
        const int* own = votes + row * classes;
        Index best = 0;
        bool valid = true;
        for (Index c = 0; c < classes; ++c) {
            best = own[c] > own[best] ? c : best;
            valid = valid && own[c] >= 0;
        }
        winners[row] = valid ? static_cast<double>(best) : std::numeric_limits<double>::quiet_NaN();
    }
};

/// Reads the decisions at held-out rows off the gradient of solved problems, as p - g + intercept, with a thread per
/// listed problem and variable.
///
/// A lone machine writes the decision. Of many, only those of a row's own class see it. If it wins them all, no other
/// class can have as many votes. So they mark the rows that lose, and keep their coefficients to vote on those later.
struct RecordHeldOut {
    struct Problem {
        const Index* slots;  ///< For each training row: its place in `results`, or -1.
        double intercept;
        /// The rows of LIBSVM's table of coefficients for each side; null for a lone machine.
        std::array<double*, 2> coefficients;
    };

    DualBatch batch;
    const Problem* problems;
    double* results;

    static constexpr double contested = 1;

    MERCER_PORTABLE Index count() const { return Index{batch.listed_count} * batch.most_variables; }
    MERCER_PORTABLE void operator()(Index i) const {
        const DualView problem(batch, i / batch.most_variables);
        const Problem& own = problems[problem.index];
        const auto v = static_cast<int>(i % batch.most_variables);
        if (v >= problem.layout.distinct_rows()) return;
        const Index row = problem.layout.row(v);
        const int side = problem.layout.side(v);
        if (own.coefficients[side] != nullptr) own.coefficients[side][row] = problem.coefficients[v];
        if (own.slots[row] < 0) return;
        const double decision = problem.linear[v] - problem.gradient[v] + own.intercept;
        if (own.coefficients[side] == nullptr) {
            results[own.slots[row]] = decision;
        } else if ((decision > 0) != (side == 0)) {
            // Several machines may mark one row, all alike.
#ifdef __CUDA_ARCH__
            results[own.slots[row]] = contested;
#else
            std::atomic_ref(results[own.slots[row]]).store(contested, std::memory_order_relaxed);
#endif
        }
    }
};

class VoteOps {
public:
    using Task = std::variant<WriteDecisions, CountVotes, Elect, RecordHeldOut>;

    virtual ~VoteOps() = default;

    /// Calls task(0), ..., task(task.count() - 1) in any order. Its pointers are to the device's memory.
    virtual void run(const Task& task) const = 0;
};

/// The place of the class that each row elects; NaN where a decision is not finite.
inline std::vector<double> winners(const Backend& backend, const PairSums& sums) {
    const DeviceArray<int> votes(backend, sums.rows * sums.classes);
    const DeviceArray<double> places(backend, sums.rows);
    backend.votes().run(CountVotes{sums, votes.data()});
    backend.votes().run(Elect{votes.data(), sums.rows, sums.classes, places.data()});
    return places.download(backend);
}

}  // namespace mercer
