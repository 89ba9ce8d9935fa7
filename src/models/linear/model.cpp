#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "core/sparse.hpp"
#include "models/class_labels.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/linear/linear_svm.hpp"
#include "models/results.hpp"
#include "ops/regression/loss_ops.hpp"

namespace mercer {
namespace {

/// A product reads the rows once, which is quicker than sending them anywhere.
std::shared_ptr<const Backend> backend_to_predict(const Context& context, const Samples& x) {
    return context.impl().backend_for({.space = x.values().space(), .prefers_cpu = true});
}

Matrix linear_values(const Context& context, const LinearSvmParts& parts, const Samples& x, DType dtype,
                     MemorySpace space) {
    return with_retries(context, [&](const Context& attempt) {
        check_linear_rows(x);
        const Index features = parts.weights.cols();
        const Index count = parts.weights.rows();
        require_trained_features(x.cols(), features);
        const auto backend = backend_to_predict(attempt, x);
        Matrix values = new_result(*backend, dtype, x.rows(), count, space);
        const Index width = std::min(count, tasks::most_problems);
        const Index entries_per_row = 1 + x.values().rows() * x.values().cols() / std::max<Index>(x.rows(), 1);
        const Index step = rows_at_once(*backend, 12 * entries_per_row + 16 * width,
                                        static_cast<double>(20 * entries_per_row * width));
        for (Index first = 0; first < count; first += width) {
            const Range group = piece_at(first, width, count);
            const ColumnMatrix weights(*backend, features + 1, group.count);
            backend->copy(parts.weights.view().row_range(first, group.count),
                          transposed(weights.view().row_range(0, features)));
            backend->copy(MatrixView(&parts.intercepts[first], 1, group.count), weights.view().row_range(features, 1));
            for (Index row = 0; row < x.rows(); row += step) {
                attempt.impl().poll();
                const Range rows = piece_at(row, step, x.rows());
                const ColumnMatrix products(*backend, rows.count, group.count);
                backend->losses()
                    .row_block(*backend, rows_of(x, rows), 1)
                    ->multiply(weights, first_problems(group.count), products);
                require_finite_products(*backend, products, row);
                backend->copy(products, values.mutable_view().row_range(row, rows.count).col_range(first, group.count));
            }
        }
        backend->finish();
        return values;
    });
}

Matrix linear_values(const Context& context, const LinearSvmParts& parts, const Samples& x) {
    return linear_values(context, parts, x, common_dtype(x.values().dtype(), parts.dtype), x.values().space());
}

}  // namespace

void check_linear_rows(const Samples& x) {
    require(x.precomputed() == nullptr, "a linear SVM takes no precomputed kernel");
    if (x.sparse() != nullptr) check_layout(*x.sparse());
}

void require_finite_products(const Backend& backend, MatrixView products, Index first) {
    const Vectors vectors(backend);
    if (std::ranges::all_of(vectors.sums(products), [](double sum) { return std::isfinite(sum); })) return;
    const std::vector<double> values = vectors.values_of(products);
    const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    require(bad == values.end(), "X contains NaN or infinity, in the row with index {}, or its product overflows",
            first + (bad - values.begin()) / products.cols());
}

LinearSvmModel::LinearSvmModel(LinearSvmParts parts, bool classifies)
    : parts_(std::make_shared<const LinearSvmParts>(std::move(parts))) {
    const std::vector<Label>& classes = parts_->classes;
    require(classifies ? classes.size() >= 2 : classes.empty(), "a linear {} cannot have {} classes",
            classifies ? "classifier" : "regressor", classes.size());
    require_ascending_classes(classes);
    const Index count = classes.size() > 2 ? std::ssize(classes) : 1;
    const Matrix& weights = parts_->weights;
    require(weights.rows() == count && weights.cols() > 0 && std::ssize(parts_->intercepts) == count,
            "the model needs {0} rows of weights and {0} intercepts, but has {1} × {2} and {3}", count, weights.rows(),
            weights.cols(), parts_->intercepts.size());
    require(weights.dtype() == DType::float64 && weights.space().is_host(), "the weights must be float64, on the host");
    require_finite_rows(weights, "the model's weights");
    require_finite_rows(MatrixView(parts_->intercepts.data(), count, 1), "the model's intercepts");
}

Matrix decision_function(const Context& context, const LinearSvcModel& model, const Samples& x) {
    return linear_values(context, model.parts(), x);
}

std::vector<Label> predict(const Context& context, const LinearSvcModel& model, const Samples& x) {
    return top_classes(model.parts().classes, linear_values(context, model.parts(), x, DType::float64, {}));
}

Matrix predict(const Context& context, const LinearSvrModel& model, const Samples& x) {
    return linear_values(context, model.parts(), x);
}

std::string linear_prediction_device(const Context& context, const Samples& x) {
    return backend_to_predict(context, x)->name();
}

}  // namespace mercer
