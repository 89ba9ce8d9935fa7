#include "io/table/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/text/cell.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

using namespace std::string_view_literals;
constexpr std::size_t npos = std::string_view::npos;

struct Signature {
    std::string_view start;
    std::string_view what;
    std::string_view fix = "save the table as CSV";
};

constexpr std::array foreign_formats = {
    Signature{"\xD0\xCF\x11\xE0", "an Excel workbook"},
    Signature{"PAR1\x15", "a Parquet file"},
    Signature{"\x89HDF", "an HDF5 file"},
    Signature{"\x89PNG", "a PNG image", "give a table"},
    Signature{"\xFF\xD8\xFF", "a JPEG image", "give a table"},
    Signature{"\x1F\x8B", "compressed twice", "unpack it once"},
};

/// Known by their first line that is no comment, in lower case.
constexpr std::array foreign_text_formats = {
    Signature{"{", "JSON"},
    Signature{"[{", "JSON"},
    Signature{"[[", "JSON"},
    Signature{"<?xml", "XML"},
    Signature{"<!doctype", "a web page"},
    Signature{"<html", "a web page"},
    Signature{"svm_type ", "a LIBSVM model", "give a table"},
};

void refuse_if_among(std::span<const Signature> signatures, std::string_view start, const std::string& source) {
    for (const Signature& signature : signatures) {
        if (!start.starts_with(signature.start)) continue;
        throw FormatError(
            fmt::format("{}: this is {}, which Mercer does not read; {}", source, signature.what, signature.fix));
    }
}

std::string_view first_content_line(std::string_view text) {
    while (!text.empty()) {
        const std::string_view line = trim(take_line(text));
        if (!line.empty() && !line.starts_with('#') && !line.starts_with('%')) return line;
    }
    return {};
}

/// Whether two words start a row of LIBSVM text, even a faulty one, rather than a row with a time of day.
bool starts_libsvm_row(std::string_view label, std::string_view pair) {
    const std::string_view index = pair.substr(0, pair.find(':'));
    if (index == pair || (index != "qid" && !parse_number(index))) return false;
    if (label.find_first_not_of("0123456789,") == npos || parse_number(label)) return true;
    return label.find_first_of(",;|\"") == npos && pair.find_first_of(",;|") == npos &&
           (label.find(':') != npos || !looks_like_date(label));
}

bool is_libsvm(std::string_view text, bool if_labels_only) {
    while (!text.empty()) {
        std::string_view line = take_line(text);
        line = line.substr(0, line.find('#'));
        const std::string_view label = take_word(line);
        const std::string_view pair = take_word(line);
        if (!pair.empty()) return starts_libsvm_row(label, pair);
        if (!label.empty() && !parse_number(label)) return false;
    }
    return if_labels_only;
}

}  // namespace

std::string_view name_of(Format format) {
    constexpr std::array names = {"CSV", "ARFF", "LIBSVM", "IDX", ".npy"};
    return names[static_cast<std::size_t>(format)];
}

bool is_idx(std::string_view bytes) {
    return bytes.size() >= 4 && bytes.starts_with("\0\0"sv) && "\x08\x09\x0B\x0C\x0D\x0E"sv.find(bytes[2]) != npos &&
           bytes[3] != 0;
}

bool is_safetensors(std::string_view bytes) {
    // The header's length in 8 little-endian bytes, then the header's opening brace.
    return bytes.size() > 8 && bytes.substr(4, 5) == "\0\0\0\0{"sv;
}

bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

std::optional<Format> detect_binary_format(Input& input) {
    const std::string start = input.peek(16);
    if (is_idx(start)) return Format::idx;
    if (is_npy(start)) return Format::npy;
    if (is_safetensors(start)) throw FormatError(input.source() + ": this is a model file, where a table is needed");
    refuse_if_among(foreign_formats, start, input.source());
    return std::nullopt;
}

Format detect_text_format(std::string_view start, const std::string& source, bool expect_libsvm) {
    if (start.find_first_not_of(" \t\r\n") == npos) throw NoRows(source + ": the file is empty");
    const std::string first = to_lower(first_content_line(start).substr(0, 16));
    if (first.starts_with("@relation")) return Format::arff;
    refuse_if_among(foreign_text_formats, first, source);
    return is_libsvm(start, expect_libsvm) ? Format::libsvm : Format::csv;
}

}  // namespace mercer::io
