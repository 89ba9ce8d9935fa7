#pragma once

#include "core/context_impl.hpp"

namespace mercer {

/// The centres of the cells, one bandwidth wide, that hold enough rows. If every row has a cell of its own, the rows
/// serve as well.
///
/// From five dimensions a cell's corners are over a bandwidth from its centre, and in many nearly all of it is. Rows
/// out there are covered by balls around some of them, which are seeds too. `rows` are on the host.
Matrix binned_seeds(const Context::Impl& context, const Matrix& rows, double bandwidth, Index min_bin_freq);

}  // namespace mercer
