// safetensors: the length of a JSON header in 8 bytes, the header, and the tensors end to end. All is little-endian.

#include "io/archive/archive.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "io/archive/json.hpp"
#include "io/files.hpp"
#include "io/limits.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr const char* metadata_key = "__metadata__";
constexpr std::size_t length_size = sizeof(std::uint64_t);
constexpr auto largest_header = static_cast<std::size_t>(limits::model_header_bytes);

int element_size(std::string_view dtype) {
    if (dtype == "F32") return 4;
    if (dtype == "F64" || dtype == "I64") return 8;
    throw FormatError(fmt::format("it has a tensor of the unknown type {}", quote(dtype)));
}

/// In floating point, so that a damaged shape cannot overflow.
double byte_count(std::string_view dtype, const std::vector<Index>& shape) {
    double count = element_size(dtype);
    for (const Index size : shape) {
        if (size < 0) throw FormatError("it has a tensor of negative size");
        count *= static_cast<double>(size);
    }
    return count;
}

void copy_bytes(const std::string& bytes, void* destination) {
    if (!bytes.empty()) std::memcpy(destination, bytes.data(), bytes.size());
}

}  // namespace

Archive Archive::parse(std::string_view bytes) {
    std::uint64_t header_size = 0;
    if (bytes.size() >= length_size) std::memcpy(&header_size, bytes.data(), length_size);
    if (header_size > largest_header) {
        throw FormatError(fmt::format("its header of {} bytes is beyond the limit of {}", header_size, largest_header));
    }
    if (bytes.size() < length_size + header_size) throw FormatError("it is cut short");
    const Json header = parse_object(bytes.substr(length_size, header_size), "its header");
    const std::string_view data = bytes.substr(length_size + header_size);

    Archive archive;
    std::size_t used = 0;
    for (const auto& [name, entry] : header.items()) {
        if (name == metadata_key) {
            entry.get_to(archive.metadata_);
            continue;
        }
        Tensor& tensor = archive.tensors_[name];
        entry.at("dtype").get_to(tensor.dtype);
        entry.at("shape").get_to(tensor.shape);
        const auto [begin, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
        if (begin > end || static_cast<double>(end - begin) != byte_count(tensor.dtype, tensor.shape)) {
            throw FormatError(fmt::format("the size of tensor {} does not match its shape", quote(name)));
        }
        used += end - begin;
        if (end > data.size() || used > data.size()) throw FormatError("it is cut short");
        tensor.bytes = data.substr(begin, end - begin);
    }
    if (used != data.size()) throw FormatError("it has stray bytes at its end");
    return archive;
}

std::pair<std::string, std::vector<std::string_view>> Archive::layout() const {
    Json header = {{metadata_key, metadata_}};
    std::vector<std::string_view> parts;
    std::size_t offset = 0;
    for (const int size : {8, 4}) {  // Wide elements first keeps every tensor aligned.
        for (const auto& [name, tensor] : tensors_) {
            if (element_size(tensor.dtype) != size) continue;
            const std::size_t begin = std::exchange(offset, offset + tensor.bytes.size());
            header[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {begin, offset}}};
            parts.emplace_back(tensor.bytes);
        }
    }
    std::string text = header.dump();
    text.resize((text.size() + 7) / 8 * 8, ' ');
    if (text.size() > largest_header) {
        throw InvalidArgument(
            fmt::format("the names and categories take {} bytes, and a model file has room for {}; "
                        "use fewer columns",
                        text.size(), largest_header));
    }
    const auto length = std::bit_cast<std::array<char, length_size>>(std::uint64_t{text.size()});
    return {std::string(length.data(), length.size()) + text, std::move(parts)};
}

void Archive::write(const std::filesystem::path& path) const {
    auto [header, parts] = layout();
    parts.insert(parts.begin(), header);
    write_file(path, parts);
}

std::string Archive::bytes() const {
    auto [file, parts] = layout();
    for (const std::string_view part : parts) file += part;
    return std::move(file);
}

void Archive::put(const std::string& name, std::string dtype, std::vector<Index> shape, const void* data) {
    const auto size = static_cast<std::size_t>(byte_count(dtype, shape));
    std::string bytes = size > 0 ? std::string(static_cast<const char*>(data), size) : std::string();
    tensors_[name] = {std::move(dtype), std::move(shape), std::move(bytes)};
}

void Archive::put_matrix(const std::string& name, const Matrix& matrix) {
    put(name, matrix.dtype() == DType::float32 ? "F32" : "F64", {matrix.rows(), matrix.cols()}, matrix.view().data());
}

void Archive::put_reals(const std::string& name, std::span<const double> values) {
    put(name, "F64", {std::ssize(values)}, values.data());
}

void Archive::put_integers(const std::string& name, std::span<const std::int64_t> values) {
    put(name, "I64", {std::ssize(values)}, values.data());
}

const std::string& Archive::text(const std::string& name) const {
    if (!has_text(name)) throw FormatError(fmt::format("its metadata lacks {}", quote(name)));
    return metadata_.at(name);
}

const Archive::Tensor& Archive::tensor(const std::string& name, std::string_view dtype_prefix, std::size_t rank) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw FormatError(fmt::format("it lacks the tensor {}", quote(name)));
    if (!found->second.dtype.starts_with(dtype_prefix) || found->second.shape.size() != rank) {
        throw FormatError(fmt::format("tensor {} has the wrong type or shape", quote(name)));
    }
    return found->second;
}

Matrix Archive::matrix(const std::string& name) const {
    const Tensor& stored = tensor(name, "F", 2);
    Matrix values(stored.dtype == "F32" ? DType::float32 : DType::float64, stored.shape[0], stored.shape[1]);
    copy_bytes(stored.bytes, values.mutable_view().data());
    return values;
}

std::vector<double> Archive::reals(const std::string& name) const {
    const Tensor& stored = tensor(name, "F64", 1);
    std::vector<double> values(stored.shape[0]);
    copy_bytes(stored.bytes, values.data());
    return values;
}

std::vector<std::int64_t> Archive::integers(const std::string& name) const {
    const Tensor& stored = tensor(name, "I64", 1);
    std::vector<std::int64_t> values(stored.shape[0]);
    copy_bytes(stored.bytes, values.data());
    return values;
}

std::uint32_t Archive::checksum(std::string_view except) const {
    uLong crc = 0;
    const auto add = [&crc](const std::string& field) {  // With its closing zero byte.
        crc = crc32_z(crc, reinterpret_cast<const Bytef*>(field.c_str()), field.size() + 1);
    };
    for (const auto& [name, value] : metadata_) {
        if (name == except) continue;
        add(name);
        add(value);
    }
    for (const auto& [name, stored] : tensors_) {
        add(name);
        add(stored.dtype);
        add(fmt::format("{}", fmt::join(stored.shape, ",")));
        add(stored.bytes);
    }
    return static_cast<std::uint32_t>(crc);
}

}  // namespace mercer::io
