#pragma once

#include <span>

#include "backends/cuda/card.hpp"

namespace mercer::cuda {

/// `Backend::gather`, for views on the host or on this card.
void transfer(const Card& card, int threads, MatrixView from, std::span<const Index> rows, MutableMatrixView to);

/// The same within the card. `rows` is a device array, or null for all rows in order.
void gather_on_card(MatrixView from, const Index* rows, MutableMatrixView to);

}  // namespace mercer::cuda
