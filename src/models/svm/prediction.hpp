#pragma once

#include <string>

#include "mercer/svm.hpp"

namespace mercer {

/// Where `predict` and `decision_function` run for these rows, such as "cuda:0".
std::string prediction_device(const Context& context, const SvcModel& model, MatrixView x);

}  // namespace mercer
