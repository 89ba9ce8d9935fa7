#include <fmt/core.h>
#include <png.h>

#include <csetjmp>
#include <functional>
#include <new>

#include "io/images/image.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// libpng's state for reading, with its errors turned into exceptions.
class Decoder {
public:
    explicit Decoder(std::string_view bytes) : unread(bytes) {
        png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
        info = png_create_info_struct(png);
        if (info == nullptr) {
            png_destroy_read_struct(&png, nullptr, nullptr);
            throw std::bad_alloc();
        }
        png_set_read_fn(png, this, on_read);
        png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    }
    ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;

    /// An error jumps out of `calls`, so it must own nothing that has a destructor.
    void guard(const std::function<void()>& calls) {
        if (setjmp(png_jmpbuf(png)) == 0) return calls();
        throw FormatError(message_);
    }

    png_structp png = nullptr;
    png_infop info = nullptr;
    std::string_view unread;

private:
    static void on_error(png_structp png, png_const_charp message) {
        static_cast<Decoder*>(png_get_error_ptr(png))->message_ = message;
        png_longjmp(png, 1);
    }

    static void on_read(png_structp png, png_bytep bytes, std::size_t count) {
        std::string_view& rest = static_cast<Decoder*>(png_get_io_ptr(png))->unread;
        if (rest.size() < count) png_error(png, "it is cut short");
        rest.remove_prefix(rest.copy(reinterpret_cast<char*>(bytes), count));
    }

    std::string message_;
};

/// For libpng's simplified interface, which reports errors without jumps.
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

// The simplified interface cannot read: it spoils interlaced 16-bit images, and stops before the last chunks.
Image decode_png(std::string_view bytes) {
    Decoder decoder(bytes);
    png_structp png = decoder.png;
    decoder.guard([&] { png_read_info(png, decoder.info); });
    Image image = blank_image(png_get_image_width(png, decoder.info), png_get_image_height(png, decoder.info));
    std::vector<png_bytep> lines(image.height);
    for (Index y = 0; y < image.height; ++y) lines[y] = &image.rgb[y * image.width * Image::channels];
    decoder.guard([&] {
        png_set_expand(png);
        png_set_scale_16(png);
        png_set_gray_to_rgb(png);
        png_set_alpha_mode_fixed(png, PNG_ALPHA_PNG, PNG_DEFAULT_sRGB);  // As viewers take a file that states no gamma.
        const png_color_16 white = {0, 255, 255, 255, 255};              // At the depth of the result.
        png_set_background_fixed(png, &white, PNG_BACKGROUND_GAMMA_SCREEN, 0, 0);
        png_set_interlace_handling(png);
        png_read_update_info(png, decoder.info);
        png_set_benign_errors(png, 0);  // From here on they are about the pixels, such as too many of them.
        png_read_image(png, lines.data());
        png_set_benign_errors(png, 1);
        png_read_end(png, nullptr);
    });
    if (!decoder.unread.empty()) throw FormatError(fmt::format("{} bytes follow its end", decoder.unread.size()));
    return image;
}

std::string encode_png(const Image& image) {
    return encode(image.rgb.data(), image.width, image.height, PNG_FORMAT_RGB);
}

std::string encode_grey_png(std::span<const std::uint16_t> values, Index width) {
    return encode(values.data(), width, std::ssize(values) / width, PNG_FORMAT_LINEAR_Y);
}

}  // namespace mercer::io
