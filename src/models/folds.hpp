#pragma once

#include "mercer/folds.hpp"

namespace mercer {

/// Throws `InvalidArgument` unless each fold has training rows and test rows, apart and within `rows`.
void check_folds(std::span<const Fold> folds, Index rows);

}  // namespace mercer
