#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/text/text_stream.hpp"
#include "mercer/sparse.hpp"

// LIBSVM and SVMlight text: each line is "label [qid:N] index:value ... [# comment]".

namespace mercer::io {

/// The rows as written, in compressed sparse row form.
struct LibsvmRows {
    std::string source;
    std::vector<double> labels = {};  ///< `RowLayout::labels` for each row.
    std::vector<std::int64_t> qid = {};
    std::vector<Index> lines = {};
    std::vector<Index> starts = {0};
    std::vector<std::int32_t> indices = {};
    std::vector<double> values = {};

    Index largest_index = 0;
    Index line_of_largest = 0;
    Index line_of_index_zero = 0;  ///< The first, or 0 if there is none.

    Index count() const { return std::ssize(lines); }
    /// Column i holds index i.
    SparseView view() const {
        return {starts, indices, MatrixView(values.data(), std::ssize(values), 1), largest_index + 1};
    }
};

struct RowLayout {
    DType dtype = DType::float64;  ///< Which the values must fit.
    Index max_rows = -1;
    Index labels = 1;  ///< The numbers that start a row. A model file has its coefficients there.
    Index first_line = 1;
};

/// Throws `FormatError` with the line and the cause.
LibsvmRows parse_libsvm_rows(std::string_view text, const std::string& source, const RowLayout& layout = {});

/// Parses a data file window by window, with a piece of each to a thread.
class LibsvmScanner {
public:
    LibsvmScanner(DType dtype, int threads) : dtype_(dtype), threads_(threads) {}

    /// Parses rows of the window, and moves it past them. They are valid until the next call.
    std::span<const LibsvmRows> take(TextStream& stream, Index most_rows);

private:
    DType dtype_;
    int threads_;
    std::vector<LibsvmRows> pieces_;
};

/// A data file, which must be LIBSVM text with at least one row.
LibsvmRows read_libsvm_rows(const std::filesystem::path& path);

/// The given rows of a data file, in that order, without their `qid`.
LibsvmRows take_rows(const LibsvmRows& all, std::span<const Index> rows);

/// Moves the entries out of `rows`. Column 0 holds index `first`.
SparseMatrix take_entries(LibsvmRows& rows, int first, Index cols, DType dtype);

}  // namespace mercer::io
