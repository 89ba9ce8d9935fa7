#pragma once

#include "mercer/linear_svm.hpp"
#include "ops/linear/design_matrix.hpp"

namespace mercer {

/// `fit`, for options that have been checked.
LinearSvcModel train(const Context& context, const Samples& x, std::span<const Label> labels,
                     const LinearSvcOptions& options, std::span<const double> sample_weight);
LinearSvrModel train(const Context& context, const Samples& x, std::span<const double> targets,
                     const LinearSvrOptions& options, std::span<const double> sample_weight);

std::string linear_prediction_device(const Context& context, const Samples& x);

/// Throws `InvalidArgument` unless the rows are dense, or sparse and well formed.
void check_linear_rows(const Samples& x);
/// Throws `InvalidArgument`, naming the row, unless these products with the rows from `first` on are finite.
void require_finite_products(const Backend& backend, MatrixView products, Index first);

}  // namespace mercer
