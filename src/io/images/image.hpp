#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::io {

/// Eight-bit sRGB, line after line.
struct Image {
    static constexpr Index channels = 3;

    Index width = 0;
    Index height = 0;
    std::vector<std::uint8_t> rgb;
    Index attached_bytes = 0;  ///< After the end of a JPEG, where phones keep a clip or a second picture.
};

/// Black. Throws `OutOfMemory` for a size that the machine could not work on, which a small file can claim.
Image blank_image(Index width, Index height);

/// A PNG or a JPEG, by its content, as a viewer shows it: on white, and turned upright.
Image read_image(const std::filesystem::path& path);

/// A whole number of at least 0 for each pixel. The extension chooses a 16-bit grey PNG, NumPy's .npy, or else CSV.
std::string encode_labels(std::span<const std::int32_t> labels, Index width, const std::filesystem::path& path);

// These throw `FormatError` for a damaged file.
Image decode_png(std::string_view bytes);
Image decode_jpeg(std::string_view bytes);

std::string encode_png(const Image& image);
std::string encode_grey_png(std::span<const std::uint16_t> values, Index width);

}  // namespace mercer::io
