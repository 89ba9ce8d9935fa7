#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::io {

/// The content of a safetensors file: named arrays, and named strings as metadata. It knows nothing of models.
///
/// Reading what is absent or of another type throws `FormatError`.
class Archive {
public:
    static Archive parse(std::string_view bytes);
    void write(const std::filesystem::path& path) const;
    /// What `write` writes.
    std::string bytes() const;

    void put_text(const std::string& name, std::string text) { metadata_[name] = std::move(text); }
    void put_matrix(const std::string& name, const Matrix& matrix);
    void put_reals(const std::string& name, std::span<const double> values);
    void put_integers(const std::string& name, std::span<const std::int64_t> values);

    bool has_text(const std::string& name) const { return metadata_.contains(name); }
    const std::string& text(const std::string& name) const;
    Matrix matrix(const std::string& name) const;
    std::vector<double> reals(const std::string& name) const;
    std::vector<std::int64_t> integers(const std::string& name) const;

    /// CRC-32 of everything but the metadata named `except`. The order and spacing in the file do not enter it.
    std::uint32_t checksum(std::string_view except) const;

private:
    struct Tensor {
        std::string dtype;  ///< F32, F64 or I64.
        std::vector<Index> shape;
        std::string bytes;
    };

    /// The start of the file, and the arrays that follow it.
    std::pair<std::string, std::vector<std::string_view>> layout() const;
    void put(const std::string& name, std::string dtype, std::vector<Index> shape, const void* data);
    const Tensor& tensor(const std::string& name, std::string_view dtype_prefix, std::size_t rank) const;

    std::map<std::string, std::string> metadata_;
    std::map<std::string, Tensor> tensors_;
};

}  // namespace mercer::io
