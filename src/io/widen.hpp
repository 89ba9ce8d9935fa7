#pragma once

#include "mercer/svm.hpp"

namespace mercer::io {

/// The model for rows of `features` columns, where those beyond its own were 0 in every training row. This is how
/// LIBSVM reads a test file that is wider than the training file. Returns `model` itself if it is wide enough.
SvcModel widen(const SvcModel& model, Index features);

}  // namespace mercer::io
