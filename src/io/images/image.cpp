#include "io/images/image.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>

#include "core/checks.hpp"
#include "core/numeric.hpp"
#include "io/files.hpp"
#include "io/limits.hpp"
#include "io/memory_limit.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

/// Version 1.0: ten bytes, a header that is padded so that the data starts at a multiple of 64, and the data.
std::string encode_npy(std::span<const std::int32_t> labels, Index width) {
    static_assert(std::endian::native == std::endian::little);
    constexpr Index prefix_size = 10;
    std::string header = fmt::format("{{'descr': '<i4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                     std::ssize(labels) / width, width);
    header.resize(round_up(prefix_size + std::ssize(header) + 1, 64) - prefix_size, ' ');
    header.back() = '\n';
    const std::string version_and_size = {1, 0, static_cast<char>(header.size()), 0};
    return ("\x93NUMPY" + version_and_size + header)
        .append(reinterpret_cast<const char*>(labels.data()), labels.size_bytes());
}

}  // namespace

Image blank_image(Index width, Index height) {
    if (static_cast<double>(width) * static_cast<double>(height) > limits::pixels) {
        throw FormatError(fmt::format("its {} × {} pixels are beyond the limit of {}", width, height, limits::pixels));
    }
    constexpr double working_bytes_per_pixel = 64;
    require_memory(working_bytes_per_pixel * static_cast<double>(width) * static_cast<double>(height),
                   fmt::format("an image of {} × {} pixels", width, height));
    return {width, height, std::vector<std::uint8_t>(width * height * Image::channels)};
}

Image read_image(const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    const bool is_png = bytes.starts_with("\x89PNG");
    if (!is_png && !bytes.starts_with("\xFF\xD8\xFF")) {
        throw FormatError(source_name(path) + (bytes.empty() ? ": the file is empty"
                                                             : ": this is not a PNG or JPEG image; convert it to one"));
    }
    try {
        return is_png ? decode_png(bytes) : decode_jpeg(bytes);
    } catch (const FormatError& error) {
        throw FormatError(
            fmt::format("{}: cannot read the {} image: {}", source_name(path), is_png ? "PNG" : "JPEG", error.what()));
    }
}

std::string encode_labels(std::span<const std::int32_t> labels, Index width, const std::filesystem::path& path) {
    const std::string extension = to_lower(path.extension().string());
    if (extension == ".npy") return encode_npy(labels, width);
    if (extension == ".png") {
        require(std::ranges::max(labels) <= std::numeric_limits<std::uint16_t>::max(),
                "a PNG holds 65536 labels, and there are {}: write them as .npy or .csv", std::ranges::max(labels) + 1);
        return encode_grey_png(std::vector<std::uint16_t>(labels.begin(), labels.end()), width);
    }
    std::string text;
    for (std::size_t first = 0; first < labels.size(); first += width) {
        fmt::format_to(std::back_inserter(text), "{}\n", fmt::join(labels.subspan(first, width), ","));
    }
    return text;
}

}  // namespace mercer::io
