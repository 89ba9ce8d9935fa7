#include <png.h>

#include "io/image.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// libpng's simplified interface, which converts every layout and reports errors without jumps.
struct PngImage : png_image {
    PngImage() : png_image{} { version = PNG_IMAGE_VERSION; }
    ~PngImage() { png_image_free(this); }
    PngImage(const PngImage&) = delete;
    PngImage& operator=(const PngImage&) = delete;
};

std::string encode(const void* pixels, Index width, Index height, png_uint_32 format) {
    PngImage png;
    png.width = static_cast<png_uint_32>(width);
    png.height = static_cast<png_uint_32>(height);
    png.format = format;
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&png, bytes.data(), &size, 0, pixels, 0, nullptr) == 0) {
        throw FileError(std::string("cannot make a PNG image: ") + png.message);
    }
    bytes.resize(size);
    return bytes;
}

}  // namespace

Image decode_png(std::string_view bytes) {
    PngImage png;
    if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0) throw FormatError(png.message);
    Image image = blank_image(png.width, png.height);
    png.format = PNG_FORMAT_RGB;
    png.flags |=
        PNG_IMAGE_FLAG_16BIT_sRGB;  // Else 16 bits with no stated gamma count as linear light, unlike in viewers.
    constexpr png_color white = {255, 255, 255};
    if (png_image_finish_read(&png, &white, image.rgb.data(), 0, nullptr) == 0) throw FormatError(png.message);
    return image;
}

std::string encode_png(const Image& image) {
    return encode(image.rgb.data(), image.width, image.height, PNG_FORMAT_RGB);
}

std::string encode_grey_png(std::span<const std::uint16_t> values, Index width) {
    return encode(values.data(), width, std::ssize(values) / width, PNG_FORMAT_LINEAR_Y);
}

}  // namespace mercer::io
