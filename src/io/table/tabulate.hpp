#pragma once

#include "core/communicator.hpp"
#include "io/table/frame.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// `tabulate` calls it for a whole file. A batch may be left with no rows.
[[noreturn]] void fail_on_no_complete_row(const std::string& source);

/// With a warning. `tabulate` does this itself for training rows.
void drop_rows_without_target(Frame& frame, const Communicator& ranks = {});

/// The first half of `tabulate`, which builds no features: it deals with missing cells, and finds the encoding.
Encoding settle_encoding(Frame& frame, const ReadOptions& options, const Communicator& ranks = {});

/// Encodes a frame as `options.like` says, or else as its own rows suggest. The table takes over the frame's numbers,
/// and `frame.kept` is left with the rows that the table has. The frames of other ranks count as more of its rows.
Table tabulate(Frame& frame, const ReadOptions& options, const Communicator& ranks = {});

}  // namespace mercer::io
