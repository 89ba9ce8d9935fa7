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
};

struct Inventory {
    std::vector<Gpu> gpus;  ///< Those that can run Mercer's code.
    std::string problem;    ///< Why there is none.
};

/// Loads the driver on first use, but starts no context on any GPU.
const Inventory& inventory();

}  // namespace mercer::cuda
