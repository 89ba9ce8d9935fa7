#include "models/sparse_grid/model.hpp"

#include <algorithm>
#include <mutex>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "models/class_labels.hpp"
#include "models/input_checks.hpp"
#include "models/results.hpp"
#include "models/sparse_grid/grid.hpp"
#include "ops/device/vectors.hpp"
#include "ops/sparse_grid/basis_matrix.hpp"

namespace mercer {

class SparseGridModel::Impl {
public:
    explicit Impl(SparseGridParts given) : parts(std::move(given)) {}

    const Basis& basis() const {
        std::call_once(planned_, [&] { basis_ = std::make_unique<const Basis>(parts.grid); });
        return *basis_;
    }

    const SparseGridParts parts;

private:
    mutable std::once_flag planned_;
    mutable std::unique_ptr<const Basis> basis_;
};

namespace {

void check_parts(const SparseGridParts& parts, bool classifies) {
    check_grid(parts.grid);
    require(std::ssize(parts.low) == parts.grid.features && parts.high.size() == parts.low.size(),
            "a grid in {} features needs a range for each", parts.grid.features);
    for (Index k = 0; k < parts.grid.features; ++k) {
        require(-infinity < parts.low[k] && parts.low[k] <= parts.high[k] && parts.high[k] < infinity,
                "feature {} has the range {} to {}", k, parts.low[k], parts.high[k]);
    }
    const Index classes = std::ssize(parts.classes);
    require(classifies ? classes >= 2 : classes == 0, "a {} cannot have {} classes",
            classifies ? "classifier" : "regressor", classes);
    require_ascending_classes(parts.classes);
    require(std::isfinite(parts.intercept.value_or(0)), "the intercept is not finite");
    const Matrix& v = parts.coefficients;
    const Index columns = classes > 2 ? classes : 1;
    require(v.space().is_host() && v.rows() == parts.grid.size() && v.cols() == columns,
            "the coefficients must be {} × {} and on the host, but are {} × {}", parts.grid.size(), columns, v.rows(),
            v.cols());
    for (Index p = 0; p < v.rows(); ++p) {
        for (Index c = 0; c < columns; ++c) {
            require(std::isfinite(v(p, c)), "the coefficient of point {} is not finite; scale the targets down", p);
        }
    }
}

Backends devices_for(const Context& context, const SparseGridModel& model, MatrixView x) {
    const Index answers = x.rows() * model.parts().coefficients.cols();
    return context.impl().backends_for(
        Workload{static_cast<double>(answers) * model.impl().basis().plan().operations_per_row, x.space()}.in(
            common_dtype(x.dtype(), model.parts().coefficients.dtype())));
}

/// `values` are on the host or on the back end's device.
void add_constant(const Backend& backend, double constant, MutableMatrixView values) {
    if (values.empty()) return;
    if (values.space().is_host()) {
        with_type(values.dtype(), [&]<class T>(T) {
            for (Index row = 0; row < values.rows(); ++row)
                values.at<T>(row, 0) = static_cast<T>(values(row, 0) + constant);
        });
        return;
    }
    const Matrix one = Vectors(backend).filled(1, 1, 1);
    backend.add_scaled(repeated(one.view(), values.rows(), 1), constant, values);
    backend.finish();
}

Matrix evaluate(const Context& context, const SparseGridModel& model, MatrixView x, bool to_host) {
    return with_retries(context, [&](const Context& attempt) {
        const SparseGridParts& parts = model.parts();
        require_trained_features(x.cols(), parts.grid.features);
        const Backends devices = devices_for(attempt, model, x);
        const DType dtype = common_dtype(x.dtype(), parts.coefficients.dtype());
        const Index columns = parts.coefficients.cols();
        std::vector<FeatureRange> ranges(x.cols());
        for (Index k = 0; k < x.cols(); ++k) ranges[k] = {parts.low[k], parts.high[k]};

        Matrix values = new_result(*devices.front(), dtype, x.rows(), columns, to_host ? MemorySpace() : x.space());
        BasisMatrix(devices, {x}, ranges, {.dtype = dtype, .columns = columns, .recurring = false})
            .evaluate(model.impl().basis(), parts.coefficients, values.mutable_view(),
                      [&](double fraction) { attempt.impl().report("predicting", fraction); });
        if (parts.intercept) add_constant(*devices.front(), *parts.intercept, values.mutable_view());
        return values;
    });
}

}  // namespace

SparseGridModel::SparseGridModel(SparseGridParts parts, bool classifies) {
    check_parts(parts, classifies);
    impl_ = std::make_shared<const Impl>(std::move(parts));
}

const SparseGridParts& SparseGridModel::parts() const { return impl_->parts; }

std::string prediction_device(const Context& context, const SparseGridModel& model, MatrixView x) {
    return devices_for(context, model, x).front()->name();
}

bool hats_missed_every_row(const SparseGridModel& model) {
    // Conjugate gradients take no step only if the right-hand side is 0.
    const SparseGridParts& parts = model.parts();
    return parts.grid.basis == GridBasis::hat && parts.iterations == 0 && parts.residual == 0;
}

Matrix predict(const Context& context, const SparseGridRegressorModel& model, MatrixView x) {
    return evaluate(context, model, x, false);
}

Matrix decision_function(const Context& context, const SparseGridClassifierModel& model, MatrixView x) {
    return evaluate(context, model, x, false);
}

std::vector<Label> predict(const Context& context, const SparseGridClassifierModel& model, MatrixView x) {
    return top_classes(model.parts().classes, evaluate(context, model, x, true));
}

}  // namespace mercer
