// IDX, the format of MNIST: two zero bytes, the element type, the number of dimensions, and a 32-bit size for each, all
// big-endian. NumPy's .npy: "\x93NUMPY", a version in two bytes, the length of a Python dictionary, and that.

#include "io/arrays/array_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "io/table/format.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

std::uint64_t unsigned_value(const char* bytes, int size, bool big_endian) {
    static_assert(std::endian::native == std::endian::little);
    std::array<char, 8> ordered{};
    big_endian ? std::reverse_copy(bytes, bytes + size, ordered.data()) : std::copy_n(bytes, size, ordered.data());
    return std::bit_cast<std::uint64_t>(ordered);
}

double from_float16(std::uint64_t bits) {
    const auto exponent = static_cast<int>(bits >> 10 & 31);
    const auto fraction = static_cast<double>(bits & 1023);
    double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? HUGE_VAL : missing_value;
    return (bits & 0x8000) != 0 ? -size : size;
}

std::string read_part(Input& input, std::size_t size) {
    std::string part = input.read(size);
    if (part.size() < size) throw FormatError(input.source() + ": the header is cut short; fetch the file again");
    return part;
}

void add_dimension(ArrayHeader& header, Index size) {
    header.dimensions++ == 0 ? void(header.rows = size) : void(header.cols *= static_cast<double>(size));
}

ArrayHeader read_idx_header(Input& input) {
    const std::string start = read_part(input, 4);
    constexpr int first_type = 8;
    constexpr std::array sizes = {1, 1, 0, 2, 4, 4, 8};
    ArrayHeader header{
        .kind = "ui iiff"[start[2] - first_type], .element_size = sizes[start[2] - first_type], .big_endian = true};
    for (int i = 0; i < static_cast<unsigned char>(start[3]); ++i) {
        add_dimension(header, static_cast<Index>(unsigned_value(read_part(input, 4).data(), 4, true)));
    }
    return header;
}

/// The text after 'key': in a dictionary.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
    const std::size_t colon = dictionary.find(':', dictionary.find(key));
    return colon == std::string_view::npos ? std::string_view() : trim(dictionary.substr(colon + 1));
}

ArrayHeader read_npy_header(Input& input) {
    constexpr std::uint64_t longest = 1 << 20;
    const auto fail = [&](std::string_view cause) { throw FormatError(fmt::format("{}: {}", input.source(), cause)); };
    const char version = read_part(input, 8)[6];
    const int length_size = version == 1 ? 2 : 4;
    const std::uint64_t length = unsigned_value(read_part(input, length_size).data(), length_size, false);
    if (version < 1 || version > 3 || length > longest)
        fail("the .npy header is damaged or too new; save the array again");
    const std::string dictionary = read_part(input, length);

    // Such as '<f8'.
    const std::string_view type = value_of(dictionary, "descr").substr(0, 5);
    constexpr std::array<std::string_view, 12> known = {"f2", "f4", "f8", "i1", "i2", "i4",
                                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    if (type.size() < 5 || type.front() != type.back() || std::ranges::count(known, type.substr(2, 2)) == 0) {
        fail("the array does not hold plain real numbers; save it with astype(float), or as CSV");
    }
    ArrayHeader header{.is_npy = true,
                       .kind = type[2],
                       .element_size = type[3] - '0',
                       .big_endian = type[1] == '>',
                       .by_columns = value_of(dictionary, "fortran_order").starts_with("True")};
    std::string_view shape = value_of(dictionary, "shape");
    if (!shape.starts_with('(')) fail("the .npy header has no shape; save the array again");
    for (shape = shape.substr(1, shape.find(')') - 1); !trim(shape).empty();) {
        std::string_view size = shape.substr(0, shape.find(','));
        shape.remove_prefix(std::min(size.size() + 1, shape.size()));
        if (size.ends_with('L')) size.remove_suffix(1);  // From Python 2.
        const Index count = parse_integer(trim(size)).value_or(-1);
        if (count < 0) fail("the shape in the .npy header is damaged; save the array again");
        add_dimension(header, count);
    }
    if (header.by_columns && header.dimensions > 2)
        fail("the array is in Fortran order; save numpy.ascontiguousarray of it");
    return header;
}

}  // namespace

double ArrayHeader::element(const char* data, Index index) const {
    const std::uint64_t bits = unsigned_value(data + index * element_size, element_size, big_endian);
    if (kind == 'f') {
        if (element_size == 2) return from_float16(bits);
        return element_size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
    }
    const int spare = 64 - 8 * element_size;
    return kind == 'i' ? static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare)
                       : static_cast<double>(bits);
}

ArrayHeader read_array_header(Input& input) {
    const std::string start = input.peek(8);
    if (!is_idx(start) && !is_npy(start)) throw FormatError(input.source() + ": this is not an IDX or .npy file");
    return is_npy(start) ? read_npy_header(input) : read_idx_header(input);
}

}  // namespace mercer::io
