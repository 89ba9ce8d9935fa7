#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "io/frame.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// What every reader is given.
struct ReadRequest {
    std::filesystem::path path;  ///< Where `bytes` came from.
    std::string_view bytes;
    const ReadOptions& options;
    std::span<const std::string> keep = {};  ///< Columns for `Frame::kept`.
};

/// Reads any format. A frame has at least one row and one column.
Frame parse_frame(const ReadRequest& request);
Frame read_frame(const std::filesystem::path& path, const ReadOptions& options, std::span<const std::string> keep = {});

Frame parse_csv(const ReadRequest& request);
Frame parse_libsvm(const ReadRequest& request);
Frame parse_idx(const ReadRequest& request);

/// The precision that `options` ask for, or else `usual`.
inline DType chosen_dtype(const ReadOptions& options, DType usual) {
    return options.dtype.value_or(options.like ? options.like->impl().dtype : usual);
}

}  // namespace mercer::io
