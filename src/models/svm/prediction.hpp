#pragma once

#include <string>

#include "mercer/svm.hpp"

namespace mercer {

/// scikit-learn's `decision_function`: a score for each class, or for two classes that of the second.
Matrix class_scores(const Context& context, const SvcModel& model, const Samples& x);

/// Where `predict` and `decision_function` run for these rows, such as "cuda:0".
std::string prediction_device(const Context& context, const PreparedSupport& support, const Samples& x);

template <class Parts>
std::string prediction_device(const Context& context, const SvmModel<Parts>& model, const Samples& x) {
    return prediction_device(context, model.impl(), x);
}

}  // namespace mercer
