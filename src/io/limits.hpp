#pragma once

#include "mercer/matrix.hpp"

// Far above real use, so that a damaged or hostile file is refused at once. docs/data.md lists them.

namespace mercer::io::limits {

inline constexpr Index columns = 1'000'000;  ///< Of a dense table.
inline constexpr Index row_bytes = Index{128} << 20;
inline constexpr Index categories = 100'000;  ///< In one column, the target included.
inline constexpr Index pixels = 1'000'000'000;
inline constexpr Index model_header_bytes = 100'000'000;  ///< The limit of safetensors itself.
inline constexpr Index json_values = 10'000'000;

/// Compressed data may unpack to this much, or else to `unpacked_ratio` times its size. Deflate's best is 1,032.
inline constexpr Index unpacked_bytes = Index{128} << 20;
inline constexpr Index unpacked_ratio = 500;

}  // namespace mercer::io::limits
