#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mercer/error.hpp"

namespace mercer {

struct Progress {
    std::string_view stage;  ///< What is being done, such as "training".
    double fraction = 0;     ///< From 0 to 1; an estimate for iterative work.
};

/// Joins the processes, or ranks, that share the rows of a job. `mpi_transport` gives one; derive from this for any
/// other network. Every rank makes the same calls in the same order, on the thread that called the library.
class Transport {
public:
    virtual ~Transport() = default;

    virtual int rank() const = 0;
    virtual int size() const = 0;
    /// The same among the ranks of this machine, which divide its GPUs, cores and memory.
    virtual int local_rank() const = 0;
    virtual int local_size() const = 0;

    /// Fills `all` with the bytes of one rank after another. Rank r gives sizes[r], and all together under 2 GiB.
    virtual void all_gather(std::span<const std::byte> local, std::span<const std::int64_t> sizes,
                            std::span<std::byte> all) const = 0;
    /// Replaces each value by its sum over the ranks, with the same bits on all of them.
    virtual void sum(std::span<double> values) const = 0;
};

/// Over MPI_COMM_WORLD. Unless the caller has started MPI, this does, and ends it when the program exits. Every rank
/// must call it. Throws `DeviceError` if Mercer was built without MPI, or its library is missing.
std::shared_ptr<const Transport> mpi_transport();
/// Over a communicator of the caller's, given as `MPI_Comm_c2f(communicator)`. It must outlive the transport.
std::shared_ptr<const Transport> mpi_transport(int communicator);

/// Keeps the state of a long fit from one run to the next.
class CheckpointStore {
public:
    virtual ~CheckpointStore() = default;

    /// For messages.
    virtual std::string name() const = 0;
    /// What was last saved, or an empty string.
    virtual std::string load() const = 0;
    /// A failure must leave the earlier bytes whole.
    virtual void save(std::string_view bytes) const = 0;
};

/// A file that is written under a temporary name and renamed.
std::shared_ptr<const CheckpointStore> checkpoint_file(const std::string& path);

/// The callbacks run on the thread that called the library, as often as once per step of its work.
struct ContextOptions {
    /// "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1". The environment variable MERCER_DEVICE replaces
    /// "auto".
    std::string device = "auto";
    /// CPU threads. 0 takes OMP_NUM_THREADS, or else every core that the process's affinity and quota allow.
    int threads = 0;
    /// Bytes of working memory on the device. 0 takes a part of what is available.
    std::int64_t max_memory = 0;
    std::function<void(const Progress&)> on_progress = {};
    /// Returning true ends the call with `Cancelled`.
    std::function<bool()> should_stop = {};
    /// If set, every rank calls each fit, kernel sum or solve together with the others, and passes its own rows. A fit
    /// gives each the whole model, and an error on one is thrown on all. Prediction involves no other rank.
    std::shared_ptr<const Transport> transport = {};
    /// If set, an SVM, a Gaussian process or a network saves its progress here, and goes on from what it finds. It
    /// refuses the state of a fit with other data, parameters or ranks.
    std::shared_ptr<const CheckpointStore> checkpoint = {};
    /// The least time between two saves.
    double checkpoint_seconds = 60;
    /// Told why "auto" leaves a GPU idle, and of what makes a score doubtful.
    std::function<void(std::string_view)> on_warning = {};
    /// Bytes for an SVM's cache of kernel values on the CPU. 0 takes `max_memory`, or without it under 1 GB a thread.
    std::int64_t max_cache = 0;
};

/// Where and how work runs. Cheap to make and to copy, and without a transport safe to share between threads.
class Context {
public:
    /// Throws `DeviceError` if the options name a GPU that is not there.
    explicit Context(ContextOptions options = {});

    /// The same devices and callbacks, for work that this rank does by itself.
    Context alone() const;

    class Impl;
    explicit Context(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

struct DeviceInfo {
    std::string name;         ///< As `ContextOptions::device` takes it.
    std::string description;  ///< The processor or GPU, and the instructions used on it.
    std::int64_t memory = 0;  ///< Total bytes.
};

/// The CPU, then every usable GPU.
std::vector<DeviceInfo> devices();

/// Why `devices()` lists no GPU, or an empty string if it lists one.
std::string why_no_gpu();

/// The cores that the process's affinity and quota allow.
int usable_cpu_count();

/// How many more bytes this process can take now, within its limits and without swapping.
std::int64_t available_host_memory();

/// The library's version, such as "0.1.0".
std::string_view version();

}  // namespace mercer
