#pragma once

#include <string>

#include "mercer/svm.hpp"

namespace mercer {

/// Where `predict` and `decision_function` run for these rows, such as "cuda:0".
std::string prediction_device(const Context& context, const PreparedSupport& support, const Samples& x);

template <class Parts>
std::string prediction_device(const Context& context, const SvmModel<Parts>& model, const Samples& x) {
    return prediction_device(context, model.impl(), x);
}

}  // namespace mercer
