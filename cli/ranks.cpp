#include "ranks.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <string_view>

#include "io/text/text.hpp"

namespace mercer::cli {
namespace {

struct Launch {
    Index rank = 0;
    Index size = 1;
};

Launch read_launch() {
    struct Variables {
        const char* rank;
        const char* size;
    };
    if (const char* setting = std::getenv("MERCER_MPI"); setting != nullptr && setting == std::string_view("0"))
        return {};
    // Open MPI's mpirun; MPICH's, and srun --mpi=pmi2; srun --mpi=pmix.
    for (const auto [rank, size] :
         {Variables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, Variables{"PMI_RANK", "PMI_SIZE"},
          Variables{"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}}) {
        const char* rank_text = std::getenv(rank);
        const char* size_text = std::getenv(size);
        if (rank_text != nullptr && size_text != nullptr)
            return {io::parse_integer(rank_text).value_or(0), io::parse_integer(size_text).value_or(1)};
    }
    return {};
}

struct World {
    Launch launch = read_launch();
    std::shared_ptr<const Transport> transport;
    Communicator ranks;
};

World& world() {
    static World only;
    return only;
}

}  // namespace

void join_ranks() {
    World& process = world();
    if (process.launch.size <= 1) return;
    const std::shared_ptr<const Transport> joined = mpi_transport();
    if (joined->size() != process.launch.size) {
        throw DeviceError(fmt::format(
            "{} processes were started, but MPI joins {}; use the mpirun of the MPI that Mercer was built with",
            process.launch.size, joined->size()));
    }
    process = {{joined->rank(), joined->size()}, joined, Communicator(joined)};
}

const Communicator& ranks() { return world().ranks; }

std::shared_ptr<const Transport> transport() { return world().transport; }

bool is_first_rank() { return world().launch.rank == 0; }

}  // namespace mercer::cli
