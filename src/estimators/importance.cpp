// Permutation importance. A row's prediction depends on no other row, so only those that a shuffle changes are
// predicted again: few, for a column that is mostly zeros.

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/random.hpp"
#include "estimators/datasets.hpp"
#include "estimators/prediction.hpp"
#include "estimators/scores.hpp"
#include "io/table/frame.hpp"

namespace mercer {
namespace {

using namespace estimators;  // NOLINT(google-build-using-namespace): this file is that layer's public face.

/// The rows whose `features` differ from those of their donors, each with the donor's in their place.
struct Shuffled {
    std::vector<Index> changed;
    OwnedDataset rows{{MatrixView()}};
};

Shuffled shuffle_features(MatrixView x, Range features, std::span<const Index> donors) {
    Shuffled result;
    for (Index i = 0; i < x.rows(); ++i) {
        Index k = features.first;
        while (k < features.end() && x(i, k) == x(donors[i], k)) ++k;
        if (k < features.end()) result.changed.push_back(i);
    }
    if (result.changed.empty()) return result;
    Matrix rows = rows_at(x, result.changed);
    copy_on_host(x.col_range(features.first, features.count), values_at(donors, result.changed),
                 rows.mutable_view().col_range(features.first, features.count), 1);
    result.rows.adopt(rows);
    return result;
}

Shuffled shuffle_features(const SparseView& x, Range features, std::span<const Index> donors) {
    const auto entry_at = [&](Index row, Index feature) {
        return std::lower_bound(x.columns.begin() + x.row_starts[row], x.columns.begin() + x.row_starts[row + 1],
                                feature) -
               x.columns.begin();
    };
    const auto entries_of = [&](Index row) {
        const Index first = entry_at(row, features.first);
        return Range{first, entry_at(row, features.end()) - first};
    };
    Shuffled result;
    std::vector<Index> starts = {0};
    std::vector<Index> entries;
    for (Index i = 0; i < x.rows(); ++i) {
        const Range kept = entries_of(i);
        const Range donated = entries_of(donors[i]);
        bool is_same = kept.count == donated.count;
        for (Index e = 0; is_same && e < kept.count; ++e)
            is_same = x.columns[kept.first + e] == x.columns[donated.first + e] &&
                      x.values(kept.first + e, 0) == x.values(donated.first + e, 0);
        if (is_same) continue;
        result.changed.push_back(i);
        for (Index e = x.row_starts[i]; e < kept.first; ++e) entries.push_back(e);
        for (Index e = donated.first; e < donated.end(); ++e) entries.push_back(e);
        for (Index e = kept.end(); e < x.row_starts[i + 1]; ++e) entries.push_back(e);
        starts.push_back(std::ssize(entries));
    }
    result.rows.adopt(
        SparseMatrix(std::move(starts), values_at(x.columns, entries), rows_at(x.values, entries), x.cols));
    return result;
}

/// `whole`, with `part` at the given rows.
Predictions patched(Predictions whole, const Predictions& part, std::span<const Index> rows) {
    for (std::size_t i = 0; i < part.labels.size(); ++i) whole.labels[rows[i]] = part.labels[i];
    for (const auto member : {&Predictions::values, &Predictions::decisions, &Predictions::probabilities}) {
        const Matrix& changes = part.*member;
        if (changes.cols() == 0) continue;
        Matrix& matrix = whole.*member = Matrix::copy_of(whole.*member);
        for (Index i = 0; i < changes.rows(); ++i) {
            for (Index k = 0; k < changes.cols(); ++k) set_element(matrix.mutable_view(), rows[i], k, changes(i, k));
        }
    }
    return whole;
}

}  // namespace

std::vector<Importance> permutation_importance(const Context& context, const Estimator& estimator, const Table& table,
                                               const ImportanceOptions& options) {
    require(options.repeats >= 1, "the importance needs at least one repeat, not {}", options.repeats);
    const Score score = chosen_score(estimator.kind().task, options.scoring);
    const Dataset truth = truth_in(estimator, table);
    require(estimator.kind().task != Task::outlier_detection || !truth.labels.empty(),
            "{}: a score needs a target of 1 for inliers and -1 for outliers", table.source);
    const std::optional<Label> positive = positive_class(truth, answer_classes(estimator), options.scoring);
    const Samples x = features_for(estimator, table);

    const Context quiet = context.impl().without_progress();
    Outputs wanted = score.outputs(std::ssize(estimator.classes()));
    Predictions plain = predict_encoded(quiet, estimator, x, wanted);
    if (score.needs == Score::Needs::class_scores && plain.decisions.cols() == 0 &&
        !std::exchange(wanted.probabilities, true))
        plain = predict_encoded(quiet, estimator, x, wanted);
    require_inputs(estimator.kind(), score, plain);
    const double baseline = score.of(evaluation_of(estimator, truth, plain, positive));
    require(std::isfinite(baseline), "{}: its {} is {}, so no column can lower it", table.source, score.name, baseline);

    RandomBits bits(options.seed);
    std::vector<std::vector<Index>> orders(options.repeats);
    for (std::vector<Index>& order : orders) order = random_order(x.rows(), bits);
    const io::Schema schema = io::with_listed_columns(estimator.encoding().impl());
    std::vector<Importance> found;
    Range features;
    for (const io::InputColumn& column : schema.columns) {
        context.impl().report("shuffling columns",
                              static_cast<double>(found.size()) / static_cast<double>(schema.columns.size()));
        features = {features.end(), io::feature_count(column)};
        double sum = 0;
        double squares = 0;
        for (const std::vector<Index>& donors : orders) {
            const Shuffled shuffled = x.sparse() != nullptr ? shuffle_features(*x.sparse(), features, donors)
                                                            : shuffle_features(x.values(), features, donors);
            if (shuffled.changed.empty()) continue;
            const Predictions changed =
                patched(plain, predict_encoded(quiet, estimator, shuffled.rows.data.x, wanted), shuffled.changed);
            const double loss = (baseline - score.of(evaluation_of(estimator, truth, changed, positive))) *
                                (score.higher_is_better ? 1 : -1);
            sum += loss;
            squares += loss * loss;
        }
        const auto repeats = static_cast<double>(options.repeats);
        found.push_back(
            {column.name, sum / repeats, std::sqrt(std::max(0.0, squares / repeats - std::pow(sum / repeats, 2)))});
    }
    std::ranges::stable_sort(found, std::greater(), &Importance::mean);
    return found;
}

}  // namespace mercer
