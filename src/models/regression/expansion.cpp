#include "models/regression/expansion.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "core/selection.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/results.hpp"

namespace mercer {
namespace {

std::shared_ptr<const Backend> backend_to_predict(const Context::Impl& context, const KernelExpansion& parts,
                                                  MatrixView x) {
    require_trained_features(x.cols(), parts.points.cols());
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(parts.points.rows());
    return context.backend_for(
        {pairs * operations_per_pair(parts.kernel, x.cols(), parts.weights.cols()), x.space(), false, x.cols()});
}

/// The widest range of a column, without the twentieth at each end.
double range_of(MatrixView values) {
    double widest = 0;
    std::vector<double> column(values.rows());
    for (Index r = 0; r < values.cols(); ++r) {
        for (Index i = 0; i < values.rows(); ++i) column[i] = values(i, r);
        const Index left_out = values.rows() / 20;
        widest = std::max(widest, values_at_rank(column, values.rows() - 1 - left_out).value -
                                      values_at_rank(column, left_out).value);
    }
    return widest;
}

}  // namespace

PreparedExpansion::PreparedExpansion(KernelExpansion parts) : parts_(std::move(parts)) {
    require_part_on_host(parts_.points);
    require_part_on_host(parts_.weights);
    require(!parts_.points.view().empty() && parts_.weights.cols() > 0,
            "a model needs a point, a feature and a target");
    require(parts_.weights.rows() == parts_.points.rows() && parts_.weights.dtype() == DType::float64,
            "a model of {} points needs as many rows of float64 weights", parts_.points.rows());
    require_finite_rows(parts_.points, "the model's points");
    require_finite_rows(parts_.weights, "the model's weights");
    operations_per_pair(parts_.kernel, parts_.points.cols(), 1);  // Checks the number of scales.
}

std::shared_ptr<const Backend> PreparedExpansion::backend_for(const Context::Impl& context, MatrixView x) const {
    return backend_to_predict(context, parts_, x);
}

Matrix PreparedExpansion::values(const Context::Impl& context, const Backend& backend, MatrixView x) const {
    const PairOperator& sources = [&]() -> const PairOperator& {
        const std::scoped_lock lock(mutex_);
        return operators_.try_emplace(backend.name(), parts_.kernel, parts_.points, Origin{"the model"}, DType::float64)
            .first->second;
    }();
    Matrix sums = Vectors(backend).empty(x.rows(), parts_.weights.cols());
    sources.reduce(backend, Reduction::sum, {x, {"X"}}, parts_.weights, sums.mutable_view(),
                   [&](double fraction) { context.report("predicting", fraction); });
    return sums;
}

Matrix PreparedExpansion::predict(const Context& context, MatrixView x) const {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = backend_for(attempt.impl(), x);
        return as_result(*backend, values(attempt.impl(), *backend, x), common_dtype(x.dtype(), parts_.points.dtype()),
                         x.space());
    });
}

std::string prediction_device(const Context& context, const KernelExpansion& expansion, MatrixView x) {
    return backend_to_predict(context.impl(), expansion, x)->name();
}

RegressionData::RegressionData(const Backend& backend, MatrixView given_x, MatrixView given_y)
    : x(checked_host_copy(backend, given_x, given_x.dtype(), "X")),
      y(checked_host_copy(backend, given_y, DType::float64, "y")) {
    require_target_per_row(x.rows(), y.rows());
}

double RegressionData::varying_fraction() const {
    double least = 1;
    for (Index r = 0; r < y.cols(); ++r) {
        double mean = 0;
        double about_mean = 0;
        double about_zero = 0;
        for (Index i = 0; i < y.rows(); ++i) mean += y(i, r) / static_cast<double>(y.rows());
        for (Index i = 0; i < y.rows(); ++i) {
            about_mean += std::pow(y(i, r) - mean, 2);
            about_zero += std::pow(y(i, r), 2);
        }
        // Below this a target is constant but for rounding.
        if (about_mean > 1e-24 * about_zero) least = std::min(least, std::sqrt(about_mean / about_zero));
    }
    return least;
}

KernelExpansion RegressionData::expansion(const Backend& backend, const Kernel& kernel, const Matrix& points,
                                          MatrixView weights) const {
    constexpr Index test_points = 64;
    KernelExpansion made{kernel, points, as_result(backend, weights, DType::float64, {})};

    // Each test point lies between two training rows that are far apart in the file.
    Matrix between(DType::float64, test_points, x.cols());
    for (Index p = 0; p < test_points; ++p) {
        const Index i = p * x.rows() / test_points;
        const Index other = (i + divide_up(x.rows(), 3)) % x.rows();
        for (Index k = 0; k < x.cols(); ++k) {
            between.mutable_view().at<double>(p, k) = 0.618 * x(i, k) + 0.382 * x(other, k);
        }
    }
    Matrix answers(DType::float64, test_points, y.cols());
    PairOperator(kernel, points, {"X"}, DType::float64)
        .reduce(backend, Reduction::sum, {between, {"X"}}, weights, answers.mutable_view(), [](double) {});
    made.collapsed = range_of(answers) < 1e-4 * range_of(y);
    return made;
}

}  // namespace mercer
