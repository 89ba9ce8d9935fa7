#pragma once

#include "mercer/network.hpp"

namespace mercer {

/// Throws `ParameterError` for options that do not go together.
void check_combination(const NetOptions& options);

// The public `fit`, for options whose ranges have been checked.
NetClassifierModel train(const Context& context, const Samples& x, std::span<const Label> labels,
                         const NetClassifierOptions& options, std::span<const double> sample_weight);
NetClassifierModel train(const Context& context, const Samples& x, MatrixView indicators,
                         const NetClassifierOptions& options, std::span<const double> sample_weight);
NetRegressorModel train(const Context& context, const Samples& x, MatrixView targets,
                        const NetRegressorOptions& options, std::span<const double> sample_weight);

}  // namespace mercer
