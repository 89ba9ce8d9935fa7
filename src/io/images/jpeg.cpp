#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <functional>
#include <utility>

// After <cstdio>, which these need and do not include.
#include <jpeglib.h>

#include <jerror.h>

#include "io/images/image.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;

/// libjpeg's state, with its errors turned into exceptions.
class Decoder {
public:
    Decoder() {
        info.err = jpeg_std_error(&errors_);
        info.client_data = this;
        errors_.error_exit = [](j_common_ptr common) {
            std::longjmp(static_cast<Decoder*>(common->client_data)->way_out_, 1);
        };
        // libjpeg only warns of missing or corrupt data, and makes up the pixels.
        errors_.emit_message = [](j_common_ptr common, int level) {
            const int code = common->err->msg_code;
            const bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM;
            if (level < 0 && !harmless) common->err->error_exit(common);
        };
        guard([&] { jpeg_create_decompress(&info); });
    }
    ~Decoder() { jpeg_destroy_decompress(&info); }
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;

    /// An error jumps out of `calls`, so it must own nothing that has a destructor.
    void guard(const std::function<void()>& calls) {
        if (setjmp(way_out_) == 0) return calls();
        std::array<char, JMSG_LENGTH_MAX> message{};
        errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
        throw FormatError(message.data());
    }

    jpeg_decompress_struct info{};

private:
    jpeg_error_mgr errors_{};
    std::jmp_buf way_out_{};
};

/// The orientation tag, from 1 to 8, in the first directory of an Exif segment. 1, upright, if there is none.
int exif_orientation(std::string_view segment) {
    constexpr std::string_view signature("Exif\0\0", 6);
    constexpr std::size_t orientation_tag = 0x112;
    constexpr std::size_t entry_size = 12;
    if (!segment.starts_with(signature)) return 1;
    const std::string_view tiff = segment.substr(signature.size());
    const auto number = [&](std::size_t at, std::size_t size) {
        std::size_t value = 0;
        for (std::size_t i = 0; i < size && at + size <= tiff.size(); ++i) {
            value = value << 8 | static_cast<unsigned char>(tiff[at + (tiff.starts_with("II") ? size - 1 - i : i)]);
        }
        return value;
    };
    const std::size_t directory = number(4, 4);
    for (std::size_t i = 0; i < number(directory, 2); ++i) {
        const std::size_t entry = directory + 2 + i * entry_size;
        const auto value = static_cast<int>(number(entry + 8, 2));
        if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return value;
    }
    return 1;
}

Image upright(Image stored, int orientation) {
    if (orientation == 1) return stored;
    const bool transposed = orientation >= 5;
    const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Image image = transposed ? blank_image(stored.height, stored.width) : blank_image(stored.width, stored.height);
    for (Index row = 0; row < stored.height; ++row) {
        for (Index column = 0; column < stored.width; ++column) {
            Index y = from_bottom ? stored.height - 1 - row : row;
            Index x = from_right ? stored.width - 1 - column : column;
            if (transposed) std::swap(x, y);
            std::copy_n(&stored.rgb[(row * stored.width + column) * Image::channels], Image::channels,
                        &image.rgb[(y * image.width + x) * Image::channels]);
        }
    }
    return image;
}

}  // namespace

Image decode_jpeg(std::string_view bytes) {
    Decoder decoder;
    jpeg_decompress_struct& info = decoder.info;
    decoder.guard([&] {
        jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
        jpeg_save_markers(&info, exif_marker, 0xFFFF);
        jpeg_read_header(&info, TRUE);
    });
    int orientation = 1;
    for (auto* marker = info.marker_list; marker != nullptr && orientation == 1; marker = marker->next) {
        orientation = exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});
    }

    // Inks are stored inverted, as the light that each lets through.
    const bool inks = info.num_components == 4;
    info.out_color_space = inks ? JCS_CMYK : JCS_RGB;
    Image image = blank_image(info.image_width, info.image_height);
    std::vector<JSAMPLE> line(image.width * 4);
    decoder.guard([&] {
        jpeg_start_decompress(&info);
        for (std::uint8_t* out = image.rgb.data(); info.output_scanline < info.output_height;) {
            JSAMPROW in = line.data();
            jpeg_read_scanlines(&info, &in, 1);
            for (Index x = 0; x < image.width; ++x, in += info.output_components) {
                for (Index c = 0; c < Image::channels; ++c) *out++ = inks ? (in[c] * in[3] + 127) / 255 : in[c];
            }
        }
        jpeg_finish_decompress(&info);
    });
    image = upright(std::move(image), orientation);
    image.attached_bytes = static_cast<Index>(info.src->bytes_in_buffer);
    return image;
}

}  // namespace mercer::io
