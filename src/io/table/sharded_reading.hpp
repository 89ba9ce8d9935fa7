#pragma once

#include <span>
#include <string>

#include "core/communicator.hpp"
#include "io/table/frame.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// Whether a file's name holds "{rank}", and so stands for a file of each rank's own.
bool names_a_file_per_rank(const std::string& name);
std::string file_of_rank(std::string name, int rank);
/// Throws `InvalidArgument` if there is one more file than there are ranks, which would be left out without a word.
void require_a_rank_per_file(const Communicator& ranks, const std::string& name);

/// This rank's rows of a training set: its run of one file, or all of its own file. It may have none. Every rank's
/// frame has the same columns, categories and labels. A first pass surveys the file and keeps no rows.
Frame read_own_rows(const Communicator& ranks, const std::string& name, ReadOptions options,
                    std::span<const std::string> keep);

/// The rows of all the ranks' frames, without their kept columns.
Frame all_rows(const Communicator& ranks, Frame local);

/// The warnings of all the ranks, each once.
std::vector<std::string> all_warnings(const Communicator& ranks, std::span<const std::string> local);

}  // namespace mercer::io
