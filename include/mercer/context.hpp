#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/error.hpp"

namespace mercer {

struct Progress {
    std::string_view stage;  ///< What is being done, such as "training".
    double fraction = 0;     ///< From 0 to 1; an estimate for iterative work.
};

/// Both callbacks run on the thread that called the library, as often as once per step of its work.
struct ContextOptions {
    /// "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1". The environment variable MERCER_DEVICE replaces
    /// "auto".
    std::string device = "auto";
    /// CPU threads. 0 takes OpenMP's default: OMP_NUM_THREADS, or else every core.
    int threads = 0;
    /// Bytes of working memory on the device. 0 takes a share of the device's total.
    std::int64_t max_memory = 0;
    std::function<void(const Progress&)> on_progress = {};
    /// Returning true ends the call with `Cancelled`.
    std::function<bool()> should_stop = {};
};

/// Where and how work runs. Cheap to make and to copy, and safe to share between threads.
class Context {
public:
    /// Throws `DeviceError` if the options name a GPU that is not there.
    explicit Context(ContextOptions options = {});

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

struct DeviceInfo {
    std::string name;         ///< As `ContextOptions::device` takes it.
    std::string description;  ///< The processor or card, and the instructions used on it.
    std::int64_t memory = 0;  ///< Total bytes.
};

/// The CPU, then every usable GPU.
std::vector<DeviceInfo> devices();

/// Why `devices()` lists no GPU, or an empty string if it lists one.
std::string why_no_gpu();

/// The library's version, such as "0.1.0".
std::string_view version();

}  // namespace mercer
