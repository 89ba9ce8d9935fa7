#pragma once

#include <string>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::cuda {

struct Gpu {
    int ordinal = 0;
    std::string model;
    int major = 0;
    int minor = 0;
    int multiprocessors = 0;
    int shared_bytes = 0;  ///< The most shared memory that one block can ask for.
    Index memory = 0;
    int float64_slowdown = 2;  ///< How many times slower its arithmetic is than float32's.
    int resident_threads = 0;  ///< The most that a multiprocessor holds.
    int architecture = 0;      ///< What the code that it runs was compiled for, such as 75. Set by `started_gpu`.

    bool runs_turing_code() const { return architecture < 80; }
};

struct Inventory {
    std::vector<Gpu> gpus;  ///< Those that are new enough.
    std::string problem;    ///< Why there is none.
};

/// Loads the driver on first use, but starts no context on any GPU.
const Inventory& inventory();

/// A GPU of the inventory, with this build's code loaded. If that is for an older architecture, the GPU keeps to the
/// limits of both. Throws `DeviceError` if no code loads.
const Gpu& started_gpu(int ordinal);

}  // namespace mercer::cuda
