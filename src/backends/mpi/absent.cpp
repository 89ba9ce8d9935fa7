#include "backends/mpi/transport.hpp"

namespace mercer::mpi {

std::shared_ptr<const Transport> make_transport(std::optional<int> /*communicator*/) {
    throw DeviceError("this build of Mercer has no MPI; install one, such as libopenmpi-dev, and build it again");
}

}  // namespace mercer::mpi
