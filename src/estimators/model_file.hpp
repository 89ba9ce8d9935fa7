#pragma once

#include <string>
#include <string_view>

#include "mercer/model_file.hpp"

namespace mercer::estimators {

/// `mercer::load` for bytes that were already read from the file named `source`.
Estimator parse_model(std::string_view bytes, const std::string& source);

}  // namespace mercer::estimators
