#pragma once

#include <memory>

#include "core/communicator.hpp"
#include "mercer/context.hpp"

// The program's place among the processes that mpirun or srun started. Without them it is the only rank.

namespace mercer::cli {

/// Loads and starts MPI if the environment shows several ranks, unless MERCER_MPI is 0.
void join_ranks();

const Communicator& ranks();
/// Null in one process.
std::shared_ptr<const Transport> transport();
/// Whether this is rank 0, which alone prints and writes.
bool is_first_rank();

}  // namespace mercer::cli
