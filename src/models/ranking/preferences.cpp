#include "models/ranking/preferences.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "mercer/ranking.hpp"
#include "models/host_rows.hpp"

namespace mercer {
namespace {

/// Calls `visit(run)` for each longest run of places within `all` whose keys are equal.
template <class Key, class Visit>
void for_each_run(Range all, const Key& key, const Visit& visit) {
    for (Index first = all.first, end = first; first < all.end(); first = end) {
        while (end < all.end() && key(end) == key(first)) ++end;
        visit(Range{first, end - first});
    }
}

/// Calls `visit(places)` for each set of a query's places that share a score, from the lowest score up.
template <class Visit>
void for_each_tie(const Preferences& preferences, Range query, std::span<const double> scores, const Visit& visit) {
    std::vector<Index> places = numbers_in(query);
    const auto score_of = [&](Index place) { return scores[preferences.order[place]]; };
    std::ranges::stable_sort(places, {}, score_of);
    for_each_run(
        {0, query.count}, [&](Index i) { return score_of(places[i]); },
        [&](Range run) { visit(std::span<const Index>(places).subspan(run.first, run.count)); });
}

/// Counts of marks at places 0, 1, ..., as a Fenwick tree.
class Marks {
public:
    explicit Marks(Index size) : counts_(size + 1) {}

    void add(Index place) {
        for (Index i = place + 1; i < std::ssize(counts_); i += i & -i) ++counts_[i];
    }
    Index before(Index place) const {
        Index count = 0;
        for (Index i = place; i > 0; i -= i & -i) count += counts_[i];
        return count;
    }

private:
    std::vector<Index> counts_;
};

void check_scores(std::span<const double> y, std::span<const double> scores) {
    require(y.size() == scores.size(), "there are {} grades, but {} scores", y.size(), scores.size());
    require_finite_rows(MatrixView(scores.data(), std::ssize(scores), 1), "scores");
}

}  // namespace

Preferences::Preferences(std::span<const double> grades, std::span<const std::int64_t> qid)
    : order(numbers_in({0, std::ssize(grades)})), partners(grades.size()) {
    require(qid.empty() || qid.size() == grades.size(), "y has {} rows, but qid has {}", grades.size(), qid.size());
    require_finite_rows(MatrixView(grades.data(), std::ssize(grades), 1), "y");
    const auto query_of = [&](Index row) { return qid.empty() ? 0 : qid[row]; };
    std::ranges::stable_sort(order, {}, [&](Index row) { return std::pair(query_of(row), grades[row]); });
    for_each_run(
        {0, std::ssize(order)}, [&](Index i) { return query_of(order[i]); },
        [&](Range query) { queries.push_back(query); });
    for (const Range query : queries) {
        for_each_run(
            query, [&](Index i) { return grades[order[i]]; },
            [&](Range grade) {
                const RankedPartners of_grade{{query.first, grade.first - query.first},
                                              {grade.end(), query.end() - grade.end()}};
                std::fill_n(partners.begin() + grade.first, grade.count, of_grade);
                pairs += grade.count * of_grade.lower.count;
            });
    }
}

double wmw(std::span<const double> y, std::span<const double> scores, std::span<const std::int64_t> qid) {
    check_scores(y, scores);
    const Preferences preferences(y, qid);
    // Counting a row's lower partners both before and after its ties are marked counts those half as often.
    Index twice_right = 0;
    for (const Range query : preferences.queries) {
        Marks seen(query.count);
        for_each_tie(preferences, query, scores, [&](std::span<const Index> tied) {
            for (const Index place : tied) twice_right += seen.before(preferences.partners[place].lower.count);
            for (const Index place : tied) seen.add(place - query.first);
            for (const Index place : tied) twice_right += seen.before(preferences.partners[place].lower.count);
        });
    }
    return preferences.pairs == 0 ? NAN : static_cast<double>(twice_right) / 2 / static_cast<double>(preferences.pairs);
}

double ndcg(std::span<const double> y, std::span<const double> scores, std::span<const std::int64_t> qid, Index k) {
    check_scores(y, scores);
    require(k >= 0, "k must not be negative, not {}", k);
    const Preferences preferences(y, qid);
    require(!y.empty() && std::ranges::min(y) >= 0, "NDCG needs some grades, and none that is negative");
    const auto discount = [k](Index rank) {
        return k == 0 || rank <= k ? 1 / std::log2(1 + static_cast<double>(rank)) : 0;
    };
    double total = 0;
    for (const Range query : preferences.queries) {
        double best = 0;
        for (Index place = query.first; place < query.end(); ++place) {
            best += y[preferences.order[place]] * discount(query.end() - place);
        }
        Index rank = query.count;
        for_each_tie(preferences, query, scores, [&](std::span<const Index> tied) {
            double gains = 0;
            double discounts = 0;
            for (const Index place : tied) {
                gains += y[preferences.order[place]];
                discounts += discount(rank--);
            }
            if (best > 0) total += gains * discounts / static_cast<double>(tied.size()) / best;
        });
    }
    return total / static_cast<double>(preferences.queries.size());
}

}  // namespace mercer
