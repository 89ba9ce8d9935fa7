#pragma once

#include "mercer/svm.hpp"
#include "mercer/svm_validation.hpp"

// The public `fit` and `cross_validate`, for options that have been checked.

namespace mercer {

SvcModel train(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
               std::span<const double> sample_weight);
SvrModel train(const Context& context, const Samples& x, std::span<const double> targets, const SvrOptions& options,
               std::span<const double> sample_weight);
OneClassModel train(const Context& context, const Samples& x, const OneClassOptions& options,
                    std::span<const double> sample_weight);

Validation validate(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
                    std::span<const Fold> folds, const SvmGrid& grid, std::span<const double> sample_weight);
Validation validate(const Context& context, const Samples& x, std::span<const double> targets,
                    const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                    std::span<const double> sample_weight);

}  // namespace mercer
