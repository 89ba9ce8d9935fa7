#include "models/ranking/ranking_loss.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "models/host_rows.hpp"
#include "ops/regression/loss_ops.hpp"

namespace mercer {
namespace {

constexpr double operations_per_ranked_pair = 200;

/// Up to here a row's pairs cost a CPU about as much as its sweeps would, and a GPU far less.
constexpr Index longest_short_query = 512;
static_assert(longest_short_query <= PairLoss::longest_run);

bool is_long(Range query) { return query.count > longest_short_query; }

}  // namespace

RankingLoss::RankingLoss(const Vectors& vectors, const Preferences& preferences, const std::function<void()>& poll)
    : vectors_(vectors), poll_(poll) {
    std::vector<Range> long_queries;
    std::ranges::copy_if(preferences.queries, std::back_inserter(long_queries), is_long);
    if (long_queries.size() < preferences.queries.size()) {
        std::vector<RankedPartners> partners = preferences.partners;
        for (const Range query : long_queries)
            std::fill_n(partners.begin() + query.first, query.count, RankedPartners());
        partners_ = DeviceArray<RankedPartners>(vectors.backend(), partners);
    }
    if (long_queries.empty()) return;
    long_queries_.emplace(preferences, std::move(long_queries), vectors.backend().threads(), poll);
    host_scores_.resize(preferences.order.size());
    host_derivatives_.resize(preferences.order.size());
}

double RankingLoss::operations(const Preferences& preferences) {
    double pairs = 0;
    for (const Range query : preferences.queries) {
        if (!is_long(query)) pairs += static_cast<double>(query.count * query.count) / 2;
    }
    return pairs * operations_per_ranked_pair;
}

double RankingLoss::evaluate(MatrixView scores, MutableMatrixView derivatives) {
    const Backend& backend = vectors_.backend();
    const Index rows = scores.rows();
    double loss = 0;
    if (partners_.size() == 0) {
        backend.fill(derivatives, 0);
    } else {
        Matrix losses = vectors_.empty(rows, 1);
        const Index step = rows_at_once(backend, 1, longest_short_query * operations_per_ranked_pair / 2);
        for (Index first = 0; first < rows; first += step) {
            if (first > 0) backend.finish();
            poll_();
            backend.losses().rank_losses(elements<double>(scores), partners_.data(), piece_at(first, step, rows),
                                         elements<double>(losses.mutable_view()), elements<double>(derivatives));
        }
        loss = vectors_.sums(losses).front();
    }
    if (!long_queries_) return loss;

    if (!std::isfinite(vectors_.dot(scores, scores))) return infinity;
    backend.download(scores.data(), host_scores_.data(), rows * Index{sizeof(double)});
    loss += long_queries_->evaluate(host_scores_, host_derivatives_);
    vectors_.combine(1, vectors_.column_of(host_derivatives_), 1, derivatives);
    return loss;
}

}  // namespace mercer
