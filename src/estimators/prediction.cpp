#include "estimators/prediction.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "estimators/datasets.hpp"
#include "estimators/model.hpp"
#include "io/table/schema.hpp"
#include "models/class_labels.hpp"
#include "models/host_rows.hpp"

namespace mercer::estimators {
namespace {

void bring_to_host(const Context& context, Matrix& matrix) {
    if (matrix.space().is_host()) return;
    matrix = host_copy(*context.impl().backend_for({0, matrix.space()}), matrix, matrix.dtype(), "the prediction");
}

Matrix affine(MatrixView values, double offset, double scale) {
    Matrix result(DType::float64, values.rows(), values.cols());
    for (Index i = 0; i < values.rows(); ++i) {
        for (Index k = 0; k < values.cols(); ++k)
            result.mutable_view().at<double>(i, k) = offset + scale * values(i, k);
    }
    return result;
}

/// Whether a row of a binary model has the score 0, for which each kind has its own rule.
bool has_row_on_boundary(MatrixView scores) {
    for (Index i = 0; scores.cols() == 1 && i < scores.rows(); ++i) {
        if (scores(i, 0) == 0) return true;
    }
    return false;
}

/// Whether the encoding passes numbers through as they are.
bool is_plain(const io::Schema& schema) { return schema.factors.empty() && !io::has_categories(schema); }

}  // namespace

Samples features_for(const Estimator& estimator, const Table& table) {
    const io::Schema& expected = estimator.encoding().impl();
    const io::Schema& given = table.encoding.impl();
    const auto is_same = [&](const io::InputColumn& a, const io::InputColumn& b) {
        return a.categories == b.categories && (a.name == b.name || !expected.named || !given.named);
    };
    const bool are_unnamed = is_plain(expected) && is_plain(given) && !(expected.named && given.named);
    require(given.offsets == expected.offsets && given.factors == expected.factors &&
                (are_unnamed || std::ranges::equal(given.columns, expected.columns, is_same)),
            "{}: its columns are not encoded as the model's were; read it with Estimator::read_options()",
            table.source);
    return table.sparse ? Samples(*table.sparse) : Samples(table.x);
}

Predictions predict_encoded(const Context& context, const Estimator& estimator, const Samples& x, Outputs wanted) {
    const Model& model = *estimator.impl().model;
    OwnedDataset rows({x});
    if (x.sparse() != nullptr && !estimator.kind().keeps_rows_sparse) rows.adopt(to_dense(*x.sparse()));

    const Index classes = std::ssize(estimator.classes());
    const bool breaks_ties = classes > 2 && estimator.parameters()["break_ties"] == true;
    // Scores that decide the labels spare a second pass.
    const bool from_scores = wanted.labels && (breaks_ties || (classes == 2 && wanted.decisions));
    wanted.decisions |= from_scores;
    wanted.labels &= !from_scores;
    Predictions found = model.predict(context, rows.data.x, wanted);
    for (Matrix* matrix : {&found.values, &found.decisions, &found.probabilities, &found.deviations})
        bring_to_host(context, *matrix);
    if (from_scores && !has_row_on_boundary(found.decisions))
        found.labels = top_classes(estimator.classes(), found.decisions);
    if (from_scores && found.labels.empty()) found.labels = model.predict(context, rows.data.x, {}).labels;
    if (estimator.kind().task == Task::regression) unscale_target(estimator.encoding(), found);
    return found;
}

void require_outputs(const KindInfo& kind, const Predictions& predictions, const Outputs& wanted) {
    const auto check = [&](bool is_missing, std::string_view what, Task task) {
        if (!is_missing) return;
        if (kind.task == task && std::ranges::count(kind.parameters, "probability", &ParameterInfo::name) > 0)
            throw ParameterError(fmt::format("{} need a model trained with `probability`", what));
        if (kind.task == task && std::ranges::count(kind.parameters, "multi_class", &ParameterInfo::name) > 0)
            throw ParameterError(fmt::format("{} need a model trained with `multi_class=one_vs_rest`", what));
        throw ParameterError(fmt::format("this kind of model gives no {}", what));
    };
    check(wanted.probabilities && predictions.probabilities.cols() == 0, "probabilities", Task::classification);
    check(wanted.deviations && predictions.deviations.cols() == 0, "standard deviations", Task::regression);
}

void unscale_target(const Encoding& encoding, Predictions& predictions) {
    predictions.values = affine(predictions.values, encoding.target_offset(), encoding.target_scale());
    predictions.deviations = affine(predictions.deviations, 0, encoding.target_scale());
}

}  // namespace mercer::estimators

namespace mercer {

Predictions predict(const Context& context, const Estimator& estimator, const Table& table, const Outputs& wanted) {
    Predictions found =
        estimators::predict_encoded(context, estimator, estimators::features_for(estimator, table), wanted);
    estimators::require_outputs(estimator.kind(), found, wanted);
    return found;
}

Predictions predict(const Context& context, const Estimator& estimator, const Samples& rows, const Outputs& wanted) {
    const io::Schema& schema = estimator.encoding().impl();
    const Index columns = schema.columns.empty() ? schema.width : std::ssize(schema.columns);
    const bool is_sparse = rows.sparse() != nullptr;
    require(rows.cols() == columns || (is_sparse && schema.first_index && estimators::is_plain(schema)),
            "the rows have {} columns, and the model takes {}", rows.cols(), columns);
    estimators::OwnedDataset encoded({rows});
    if (!estimators::is_plain(schema) || (!schema.means.empty() && !is_sparse && rows.values().space().is_host())) {
        require(rows.values().space().is_host(), "rows that have to be encoded must be in host memory");
        encoded.adopt(io::encode(schema, is_sparse ? to_dense(*rows.sparse()) : Matrix::copy_of(rows.values())));
    }
    Predictions found = estimators::predict_encoded(context, estimator, encoded.data.x, wanted);
    estimators::require_outputs(estimator.kind(), found, wanted);
    return found;
}

std::string prediction_device(const Context& context, const Estimator& estimator, const Table& table) {
    return estimator.impl().model->prediction_device(context, estimators::features_for(estimator, table));
}

}  // namespace mercer
