// MPI's header gives the types. Its library is loaded on first use, so the program starts where there is none.

#include "backends/mpi/transport.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <mpi.h>

#include <numeric>
#include <vector>

#include "core/system/shared_library.hpp"

#define MERCER_MPI_CALL(name, ...) check(library().function<decltype(name)>(#name)(__VA_ARGS__), #name)

// Open MPI's constants are the addresses of objects in its library. Those of MPICH and its kin are plain numbers.
#ifdef OPEN_MPI
#define MERCER_MPI_CONSTANT(name, object) static_cast<decltype(name)>(address_of(#object))
#else
#define MERCER_MPI_CONSTANT(name, object) name
#endif

namespace mercer::mpi {
namespace {

const SharedLibrary& library() {
    static const SharedLibrary loaded({MERCER_MPI_SONAME, MERCER_MPI_FOLDER "/" MERCER_MPI_SONAME},
                                      "several ranks need the MPI that Mercer was built with; install it");
    return loaded;
}

/// A program that links MPI itself has its own copies of the objects, and those are the ones in use.
[[maybe_unused]] void* address_of(const char* object) {
    void* linked = dlsym(RTLD_DEFAULT, object);
    return linked != nullptr ? linked : library().function<void>(object);
}

void check(int status, const char* function) {
    if (status != MPI_SUCCESS) throw DeviceError(fmt::format("{} failed with MPI's error {}", function, status));
}

MPI_Comm from_fortran(int handle) {
#ifdef MPI_Comm_f2c
    return MPI_Comm_f2c(handle);
#else
    return library().function<decltype(MPI_Comm_f2c)>("MPI_Comm_f2c")(handle);
#endif
}

/// Starts MPI unless the caller has, and then also ends it.
class Session {
public:
    Session() {
        int running = 0;
        MERCER_MPI_CALL(MPI_Initialized, &running);
        if (running != 0) return;
        int provided = 0;
        MERCER_MPI_CALL(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        finalize_ = library().function<decltype(MPI_Finalize)>("MPI_Finalize");
    }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() {
        if (finalize_ != nullptr) finalize_();
    }

private:
    int (*finalize_)() = nullptr;
};

/// It makes only collective calls, which cannot be mistaken for the caller's own messages.
class MpiTransport final : public Transport {
public:
    explicit MpiTransport(MPI_Comm communicator) : communicator_(communicator) {
        MERCER_MPI_CALL(MPI_Comm_rank, communicator, &rank_);
        MERCER_MPI_CALL(MPI_Comm_size, communicator, &size_);
        MPI_Comm machine{};
        MERCER_MPI_CALL(MPI_Comm_split_type, communicator, MPI_COMM_TYPE_SHARED, rank_,
                        MERCER_MPI_CONSTANT(MPI_INFO_NULL, ompi_mpi_info_null), &machine);
        MERCER_MPI_CALL(MPI_Comm_rank, machine, &local_rank_);
        MERCER_MPI_CALL(MPI_Comm_size, machine, &local_size_);
        MERCER_MPI_CALL(MPI_Comm_free, &machine);
    }

    int rank() const override { return rank_; }
    int size() const override { return size_; }
    int local_rank() const override { return local_rank_; }
    int local_size() const override { return local_size_; }

    void all_gather(std::span<const std::byte> local, std::span<const std::int64_t> sizes,
                    std::span<std::byte> all) const override {
        const std::vector<int> counts(sizes.begin(), sizes.end());
        std::vector<int> offsets(counts.size());
        std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
        MERCER_MPI_CALL(MPI_Allgatherv, local.data(), counts[rank_], byte_, all.data(), counts.data(), offsets.data(),
                        byte_, communicator_);
    }

    void sum(std::span<double> values) const override {
        MERCER_MPI_CALL(MPI_Allreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), double_, sum_,
                        communicator_);
    }

private:
    MPI_Comm communicator_;
    MPI_Datatype byte_ = MERCER_MPI_CONSTANT(MPI_BYTE, ompi_mpi_byte);
    MPI_Datatype double_ = MERCER_MPI_CONSTANT(MPI_DOUBLE, ompi_mpi_double);
    MPI_Op sum_ = MERCER_MPI_CONSTANT(MPI_SUM, ompi_mpi_op_sum);
    int rank_ = 0;
    int size_ = 1;
    int local_rank_ = 0;
    int local_size_ = 1;
};

}  // namespace

std::shared_ptr<const Transport> make_transport(std::optional<int> communicator) {
    static const Session session;
    return std::make_shared<const MpiTransport>(
        communicator ? from_fortran(*communicator) : MERCER_MPI_CONSTANT(MPI_COMM_WORLD, ompi_mpi_comm_world));
}

}  // namespace mercer::mpi
