#pragma once

#include <span>

#include "backends/cuda/card.hpp"

namespace mercer::cuda {

/// `Backend::gather`, for views on the host or on this card.
void transfer(const Card& card, int threads, MatrixView from, std::span<const Index> rows, MutableMatrixView to);

}  // namespace mercer::cuda
