#pragma once

#include <cstdint>

namespace mercer {

/// The cosine distance is 1 - <a, b> / (|a| |b|), and 1 if a or b is 0.
enum class Distance : std::uint8_t { euclidean, cosine };

/// The sources that may be neighbours of target j: all, all but source j, or those before j.
enum class Among : std::uint8_t { all, others, earlier };

struct NearestOptions {
    Distance metric = Distance::euclidean;
    Among among = Among::all;
};

}  // namespace mercer
