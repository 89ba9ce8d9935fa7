#include "models/ranking/ranker.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "core/selection.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/ranking/ranking_loss.hpp"
#include "models/results.hpp"
#include "ops/pairs/point_set.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/optimize/lbfgs.hpp"

namespace mercer {
namespace {

/// The inner quantiles, interpolated linearly.
std::vector<double> quantile_edges(std::span<const double> y, Index grades) {
    constexpr Index most_selections = 8;
    std::vector<double> sorted;
    if (grades > most_selections) sorted.assign(y.begin(), y.end());
    std::ranges::sort(sorted);
    std::vector<double> edges;
    for (Index g = 1; g < grades; ++g) {
        const Index scaled = g * (std::ssize(y) - 1);
        const Index rank = scaled / grades;
        const auto [value, next] =
            sorted.empty() ? values_at_rank(y, rank) : RankedValues{sorted[rank], sorted[rank + 1]};
        edges.push_back(std::lerp(value, next, static_cast<double>(scaled % grades) / static_cast<double>(grades)));
    }
    return edges;
}

std::vector<double> graded(std::span<const double> y, std::span<const double> edges) {
    std::vector<double> grades(y.begin(), y.end());
    for (double& value : grades) {
        if (!edges.empty() && std::isfinite(value))
            value = static_cast<double>(std::ranges::lower_bound(edges, value) - edges.begin());
    }
    return grades;
}

/// Weights w = Bᵀ v, such that the loss has about the same curvature in every direction of v. At w = 0 its Hessian is
/// near H = Σ_i partners_i x_i x_iᵀ / 4 + alpha I for centred rows, and B is the inverse of H's Cholesky factor. For
/// very many features it is that of H's diagonal.
class Whitening {
public:
    Whitening(const Vectors& vectors, MatrixView x, const Preferences& preferences, double alpha,
              const ProgressCallback& poll)
        : vectors_(vectors) {
        constexpr Index most_features = 1024;
        const auto pairs = static_cast<double>(preferences.pairs);
        std::vector<double> roots;
        roots.reserve(x.rows());
        for (const auto& [lower, higher] : preferences.partners) {
            roots.push_back(std::sqrt(static_cast<double>(lower.count + higher.count) / 4 / pairs));
        }
        Matrix weighted = vectors.empty(x.rows(), x.cols());
        vectors.apply(Rule::product, x, vectors.column_of(roots), weighted.mutable_view());
        std::vector<double> diagonal = vectors.dots(weighted, weighted);
        for (double& entry : diagonal) {
            require(std::isfinite(entry), "X is too large to square; scale it down");
            entry = entry > 0 ? entry * (1 + 1e-8) + alpha / pairs : 1;
        }
        factor_ = vectors.column_of(diagonal);
        if (x.cols() <= most_features) {
            Matrix hessian = vectors.product(transposed(weighted.view()), weighted);
            vectors.combine(1, factor_, 0, diagonal_of(hessian.mutable_view()));
            if (const auto cholesky = Cholesky::of(vectors, hessian, poll)) {
                factor_ = cholesky->inverse_factor(poll);
                return;
            }
        }
        for (double& entry : diagonal) entry = 1 / std::sqrt(entry);
        factor_ = vectors.column_of(diagonal);
    }

    /// B v, or Bᵀ v.
    Matrix times(MatrixView v, bool transpose) const {
        if (factor_.cols() > 1) return vectors_.product(transpose ? transposed(factor_.view()) : factor_.view(), v);
        Matrix result = vectors_.empty(v.rows(), 1);
        vectors_.apply(Rule::product, factor_, v, result.mutable_view());
        return result;
    }

private:
    const Vectors& vectors_;
    Matrix factor_;
};

Matrix centred_rows(const Vectors& vectors, MatrixView x, std::span<const Index> order) {
    Matrix rows = vectors.empty(x.rows(), x.cols());
    vectors.backend().gather(x, order, rows.mutable_view());
    checked_spread(vectors.backend(), rows, nullptr, {"X", 0, order});
    // Subtracting one row first makes a constant feature exactly 0.
    vectors.combine(-1, vectors.copy_of(rows.view().row_range(0, 1)), 1, rows.mutable_view());
    const Matrix means = vectors.column_of(vectors.backend().kernels().column_means(rows));
    vectors.combine(-1, transposed(means.view()), 1, rows.mutable_view());
    return rows;
}

std::shared_ptr<const Backend> backend_to_score(const Context& context, MatrixView x) {
    // Sending rows to a GPU takes longer than scoring them where they are.
    return context.impl().backend_for({0, x.space()});
}

RankerModel fit_ranker(const Context& context, MatrixView x, std::span<const double> y, const RankerOptions& options,
                       std::span<const std::int64_t> qid) {
    context.impl().communicator->require_alone("a ranker");
    require(!x.empty() && x.rows() == std::ssize(y), "X has {} rows of {} features, and y has {} rows", x.rows(),
            x.cols(), y.size());
    require(options.grades == 0 || (options.grades >= 2 && options.grades <= x.rows()),
            "grades must be at least 2 and at most the {} rows, not {}", x.rows(), options.grades);
    require_finite_rows(MatrixView(y.data(), x.rows(), 1), "y");
    const std::vector<double> edges = options.grades > 0 ? quantile_edges(y, options.grades) : std::vector<double>();
    const Preferences preferences(graded(y, edges), qid);
    require(preferences.pairs > 0, "no row is preferred to another: y has 1 class or grade{}, as with 1 sample",
            qid.empty() ? "" : " in each query");

    const auto pairs = static_cast<double>(preferences.pairs);
    // A fit takes about ten evaluations, and a product with one vector is bound by memory.
    const double operations =
        10 * RankingLoss::operations(preferences) + static_cast<double>(x.rows() * x.cols() * (x.cols() + 400));
    const auto backend = context.impl().backend_for({operations, x.space()});
    require_room(*backend, x.rows() * (2 * x.cols() + 20) * Index{sizeof(double)}, "this fit");
    const Vectors vectors(*backend);
    const Matrix rows = centred_rows(vectors, x, preferences.order);
    const Whitening whitening(vectors, rows, preferences, options.alpha,
                              [&](double) { context.impl().report("training", 0); });

    double done = 0;
    RankingLoss pairs_loss(vectors, preferences, [&] { context.impl().report("training", done); });
    Matrix derivatives = vectors.empty(x.rows(), 1);
    const auto mean_loss = [&](MatrixView v, MutableMatrixView gradient) {
        const Matrix weights = whitening.times(v, true);
        const double loss = pairs_loss.evaluate(vectors.product(rows, weights), derivatives.mutable_view());
        Matrix by_weights = vectors.product(transposed(rows.view()), derivatives);
        vectors.combine(options.alpha, weights, 1, by_weights.mutable_view());
        vectors.combine(1 / pairs, whitening.times(by_weights, false), 0, gradient);
        const double penalty = options.alpha / 2 * vectors.dot(weights, weights);
        return Evaluation{(loss + penalty) / pairs, SweptPairs::tolerance};
    };
    Matrix v = vectors.filled(x.cols(), 1, 0);
    const LbfgsResult result = Lbfgs(vectors, x.cols())
                                   .minimise(mean_loss, v.mutable_view(),
                                             {.max_iterations = options.max_iterations,
                                              .gradient_tol = options.tol,
                                              .on_step = [&](Index, double) { done += (1 - done) / 8; }});
    return RankerModel({vectors.values_of(whitening.times(v, true)), edges, x.dtype(), preferences.pairs,
                        result.iterations, result.gradient_norm, result.converged, backend->name()});
}

}  // namespace

RankerModel::RankerModel(RankerParts parts) : parts_(std::make_shared<const RankerParts>(std::move(parts))) {
    require(!parts_->weights.empty(), "a ranker needs at least one weight");
    require_finite_rows(MatrixView(parts_->weights.data(), std::ssize(parts_->weights), 1), "the model's weights");
    require_finite_rows(MatrixView(parts_->grade_edges.data(), std::ssize(parts_->grade_edges), 1),
                        "the edges of the grades");
    require(std::ranges::is_sorted(parts_->grade_edges), "the edges of the grades must ascend");
}

std::vector<double> RankerModel::grades_of(std::span<const double> y) const { return graded(y, parts_->grade_edges); }

RankerModel train(const Context& context, MatrixView x, std::span<const double> y, const RankerOptions& options,
                  std::span<const std::int64_t> qid) {
    return with_retries(context, [&](const Context& attempt) { return fit_ranker(attempt, x, y, options, qid); });
}

Matrix predict(const Context& context, const RankerModel& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        const RankerParts& parts = model.parts();
        require_trained_features(x.cols(), std::ssize(parts.weights));
        const auto backend = backend_to_score(attempt, x);
        const Vectors vectors(*backend);
        const Matrix weights = vectors.column_of(parts.weights);
        Matrix scores = vectors.empty(x.rows(), 1);
        const Index step =
            rows_at_once(*backend, x.cols() * Index{sizeof(double)}, 100 * static_cast<double>(x.cols()));
        for (Index first = 0; first < x.rows(); first += step) {
            attempt.impl().poll();
            const Matrix rows =
                backend->resident(x.row_range(first, piece_at(first, step, x.rows()).count), DType::float64);
            checked_spread(*backend, rows, nullptr, {"X", first});
            // Unlike BLAS, this gives equal rows equal scores wherever they stand.
            vectors.dense().column_dots(transposed(rows.view()), repeated(weights, x.cols(), rows.rows()),
                                        transposed(scores.mutable_view().row_range(first, rows.rows())));
        }
        return as_result(*backend, scores, common_dtype(x.dtype(), parts.dtype), x.space());
    });
}

std::string scoring_device(const Context& context, MatrixView x) { return backend_to_score(context, x)->name(); }

}  // namespace mercer
