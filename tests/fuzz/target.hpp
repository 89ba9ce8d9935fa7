#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "mercer/error.hpp"

/// Each target defines this. It may throw `mercer::Error`; anything else is a finding.
void read_bytes(std::string_view bytes);

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry, once in each target.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
    read_bytes({reinterpret_cast<const char*>(data), size});
    return 0;
} catch (const mercer::Error&) {
    return 0;
}
