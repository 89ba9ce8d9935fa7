#pragma once

#include <memory>
#include <optional>

#include "mercer/context.hpp"

namespace mercer::mpi {

/// Over the communicator with this Fortran handle, or without one over all the ranks, starting MPI if need be.
/// The build compiles one of two definitions: transport.cpp or absent.cpp.
std::shared_ptr<const Transport> make_transport(std::optional<int> communicator);

}  // namespace mercer::mpi
