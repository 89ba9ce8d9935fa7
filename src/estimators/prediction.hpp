#pragma once

#include "mercer/estimator.hpp"

namespace mercer::estimators {

/// The table's features. Throws `InvalidArgument` unless they are encoded as the estimator's were.
Samples features_for(const Estimator& estimator, const Table& table);

/// `mercer::predict` for rows that are encoded already. What the model lacks stays empty, and is no error.
Predictions predict_encoded(const Context& context, const Estimator& estimator, const Samples& x, Outputs wanted);

/// Throws `ParameterError` if probabilities or deviations are wanted and missing.
void require_outputs(const KindInfo& kind, const Predictions& predictions, const Outputs& wanted);

/// Turns the values and deviations of a regressor into the units of its raw target.
void unscale_target(const Encoding& encoding, Predictions& predictions);

}  // namespace mercer::estimators
