#include "models/ranking/swept_pairs.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"
#include "models/ranking/logistic_sums.hpp"

namespace mercer {

struct SweptPairs::Row {
    GriddedScore score;
    Index place;
    double derivative;
};

namespace {

using Row = SweptPairs::Row;

/// A long sweep is cut into pieces of this many rows, for the threads.
constexpr Index rows_per_piece = 2048;

/// The rows that a sweep has passed, of the grades below a cut and of those above.
template <bool Upwards>
class Sweep {
public:
    explicit Sweep(Index cut) : cut_(cut) {}

    Index lower_rows() const { return passed_[0].count(); }

    void pass(std::span<Row> rows) {
        for_each(rows, [](Row&, bool) {});
    }

    void append(const Sweep& later) {
        for (const int side : {0, 1}) passed_[side].append(later.passed_[side]);
    }

    /// Pairs each row with those across the cut that come before it. Adds to its derivative, and returns their loss.
    double pair(std::span<Row> rows) {
        double loss = 0;
        for_each(rows, [&](Row& row, bool is_higher) {
            const LogisticSums<Upwards>& others = passed_[is_higher ? 0 : 1];
            if (others.count() == 0) return;
            auto [pairs_loss, pull] = others.at(row.score);
            // For pairs in the wrong order, log(1 + e^d) = d + log(1 + e^-d).
            if (is_higher != Upwards) {
                pairs_loss += others.distances_to(row.score);
                pull -= static_cast<double>(others.count());
            }
            loss += pairs_loss;
            row.derivative += Upwards ? -pull : pull;
        });
        return loss;
    }

private:
    template <class Visit>
    void for_each(std::span<Row> rows, const Visit& visit) {
        for (std::size_t i = 0; i < rows.size(); ++i) {
            Row& row = rows[Upwards ? i : rows.size() - 1 - i];
            const bool is_higher = row.place >= cut_;
            for (LogisticSums<Upwards>& side : passed_) side.move_to(row.score.edge);
            visit(row, is_higher);
            passed_[is_higher ? 1 : 0].add(row.score);
        }
    }

    Index cut_;
    std::array<LogisticSums<Upwards>, 2> passed_;
};

/// Sweeps one piece both ways, from where the pieces on either side leave off, and deals its rows out in order.
double cut_piece(std::span<Row> rows, Index cut, Sweep<true> up, Sweep<false> down, Row* lower, Row* higher) {
    const double loss = up.pair(rows);
    down.pair(rows);
    for (const Row& row : rows) *(row.place < cut ? lower++ : higher++) = row;
    return loss;
}

/// Returns the loss of the pairs across the cut, and moves the rows on each side of it to `lower` and `higher`.
double cut_rows(int threads, std::span<Row> rows, Index cut, Row* lower, Row* higher) {
    const Index pieces = divide_up(std::ssize(rows), rows_per_piece);
    if (pieces == 1) return cut_piece(rows, cut, Sweep<true>(cut), Sweep<false>(cut), lower, higher);

    const auto piece = [&](Index p) {
        const Range range = piece_at(p * rows_per_piece, rows_per_piece, std::ssize(rows));
        return rows.subspan(range.first, range.count);
    };
    // A prefix sum: up[p] is the state before piece p, and down[p + 1] the state before it on the way back.
    std::vector up(pieces + 1, Sweep<true>(cut));
    std::vector down(pieces + 1, Sweep<false>(cut));
    parallel_for(threads, pieces, [&](Index p) {
        up[p + 1].pass(piece(p));
        down[p].pass(piece(p));
    });
    const auto carry = [](auto before, auto& after) {
        before.append(after);
        after = before;
    };
    for (Index p = 1; p < pieces; ++p) {
        carry(up[p - 1], up[p]);
        carry(down[pieces - p + 1], down[pieces - p]);
    }
    std::vector<double> losses(pieces);
    parallel_for(threads, pieces, [&](Index p) {
        const Index lower_before = up[p].lower_rows();
        losses[p] = cut_piece(piece(p), cut, up[p], down[p + 1], lower + lower_before,
                              higher + (p * rows_per_piece - lower_before));
    });
    return std::accumulate(losses.begin(), losses.end(), 0.0);
}

/// The start of a grade that is nearest to the middle of the places, or their own start if they hold one grade.
Index middle_cut(const Preferences& preferences, Range places) {
    const Index middle = places.first + places.count / 2;
    const Index below = preferences.partners[middle].lower.end();
    const Index above = preferences.partners[middle].higher.first;
    if (above == places.end()) return below;
    return below == places.first || above - middle < middle - below ? above : below;
}

}  // namespace

SweptPairs::SweptPairs(const Preferences& preferences, std::vector<Range> queries, int threads,
                       std::function<void()> poll)
    : preferences_(preferences),
      queries_(std::move(queries)),
      threads_(threads),
      poll_(std::move(poll)),
      buffers_(std::make_unique_for_overwrite<Row[]>(2 * preferences.order.size())) {}

SweptPairs::~SweptPairs() = default;

double SweptPairs::evaluate(std::span<const double> scores, std::span<double> derivatives) {
    parallel_for(threads_, std::ssize(queries_), [&](Index q) { sort_rows(queries_[q], scores); });
    double loss = 0;
    std::vector<Part> left;
    for (const Range query : queries_) loss += add_pairs({query}, derivatives, &left);

    std::vector<double> losses(left.size());
    const Index at_once = Index{8} * threads_;
    for (Index first = 0; first < std::ssize(left); first += at_once) {
        poll_();
        parallel_for(threads_, piece_at(first, at_once, std::ssize(left)).count,
                     [&](Index i) { losses[first + i] = add_pairs(left[first + i], derivatives, nullptr); });
    }
    return std::accumulate(losses.begin(), losses.end(), loss);
}

std::span<Row> SweptPairs::rows_of(Part part) const {
    return {buffers_.get() + part.buffer * std::ssize(preferences_.order) + part.places.first,
            static_cast<std::size_t>(part.places.count)};
}

/// A counting sort on the cells around a typical score. Those beyond them, at either end, are sorted by comparison.
void SweptPairs::sort_rows(Range query, std::span<const double> scores) const {
    const std::span<const double> given = scores.subspan(query.first, query.count);
    std::array sample = {given.front(), given[given.size() / 2], given.back()};
    std::ranges::sort(sample);
    const double centre = GriddedScore::edge_of(sample[1]);
    const auto cell_of = [&](double score) {
        return (GriddedScore::edge_of(score) - centre) / GriddedScore::cell_width;
    };
    const auto [lowest, highest] = std::ranges::minmax(given);
    const double half_width = std::min(std::max(-cell_of(lowest), cell_of(highest)), std::floor(query.count / 8.0)) + 1;
    const auto bucket_of = [&](Index i) {
        return static_cast<Index>(half_width + std::clamp(cell_of(given[i]), -half_width, half_width));
    };

    // Each slab of rows counts its own. The sort is stable, so their number changes nothing.
    const auto buckets = static_cast<Index>(2 * half_width + 1);
    const Index slabs = std::clamp<Index>(query.count / std::max(4 * buckets, rows_per_piece), 1, threads_);
    std::vector next(slabs, std::vector<Index>(buckets));
    parallel_for(threads_, slabs, [&](Index s) {
        const Range slab = share_of(query.count, slabs, s);
        for (Index i = slab.first; i < slab.end(); ++i) ++next[s][bucket_of(i)];
    });
    for (Index bucket = 0, start = 0; bucket < buckets; ++bucket) {
        for (std::vector<Index>& of_slab : next) start += std::exchange(of_slab[bucket], start);
    }
    const std::span<Row> rows = rows_of({query});
    const std::array ends = {rows.first(next.front()[1]), rows.subspan(next.front().back())};
    parallel_for(threads_, slabs, [&](Index s) {
        const Range slab = share_of(query.count, slabs, s);
        for (Index i = slab.first; i < slab.end(); ++i) {
            rows[next[s][bucket_of(i)]++] = {GriddedScore::of(given[i]), query.first + i, 0};
        }
    });
    for (const std::span<Row> end : ends) std::ranges::sort(end, {}, [](const Row& row) { return row.score.edge; });
}

double SweptPairs::add_pairs(Part part, std::span<double> derivatives, std::vector<Part>* left) const {
    constexpr Index most_rows_for_one_thread = 8 * rows_per_piece;
    const Range places = part.places;
    const Index cut = middle_cut(preferences_, places);
    if (left != nullptr && (places.count <= most_rows_for_one_thread || cut == places.first)) {
        left->push_back(part);
        return 0;
    }
    if (cut == places.first) {
        for (const Row& row : rows_of(part)) derivatives[row.place] = row.derivative;
        return 0;
    }
    if (left != nullptr) poll_();
    const Part lower{{places.first, cut - places.first}, 1 - part.buffer};
    const Part higher{{cut, places.end() - cut}, 1 - part.buffer};
    double loss = cut_rows(threads_, rows_of(part), cut, rows_of(lower).data(), rows_of(higher).data());
    for (const Part side : {lower, higher}) loss += add_pairs(side, derivatives, left);
    return loss;
}

}  // namespace mercer
