#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "io/libsvm/libsvm_rows.hpp"

// What svm-scale does to LIBSVM text, and the range file that records it.

namespace mercer::io {

struct Interval {
    double low = 0;
    double high = 0;
};

/// Each value goes linearly from the interval that was seen to the one that is wanted.
struct LibsvmRanges {
    Interval wanted = {-1, 1};
    /// By index. A feature that was constant is absent, and scaling leaves it out.
    std::map<Index, Interval> seen = {};
    std::optional<Interval> wanted_labels = {};  ///< Unset: labels stay as they are.
    Interval seen_labels = {};
};

/// An absent entry counts as 0.
std::map<Index, Interval> feature_ranges(const LibsvmRows& rows);
Interval label_range(const LibsvmRows& rows);

/// Gives `write` the scaled text piece by piece, and returns the number of its entries.
Index write_scaled(const LibsvmRows& rows, const LibsvmRanges& ranges,
                   const std::function<void(std::string_view)>& write);

void write_libsvm_ranges(const LibsvmRanges& ranges, const std::filesystem::path& path);
/// Throws `FormatError` with the line and the cause.
LibsvmRanges read_libsvm_ranges(const std::filesystem::path& path);

}  // namespace mercer::io
