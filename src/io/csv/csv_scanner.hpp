#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/column_survey.hpp"
#include "io/csv/csv_layout.hpp"
#include "io/table/readers.hpp"
#include "io/text/text_stream.hpp"

namespace mercer::io {

struct ScannedColumn {
    Index in_file = 0;
    DType dtype = DType::float64;  ///< Which a routine number fits.
    Routine routine = Routine::nothing;
};

/// Consecutive rows, as far as they can be read without knowing the cells above them. A thread fills each, so no two
/// share a cache line.
struct alignas(128) CsvBlock {
    /// Of a cell that is no routine number of its column.
    struct Place {
        std::int32_t row;
        std::int32_t column;
        std::int32_t size;
        bool quoted;
    };

    std::vector<Index> lines;    ///< Where each row starts.
    std::vector<double> values;  ///< Row by row: each scanned cell as a bare number, or else NaN.
    std::vector<Place> cells;
    std::string text;  ///< Of `cells`, one after another.

    // Of what was passed over, the last line or 0.
    Index doubtful_line = 0;        ///< A short row that starts with #.
    Index empty_row_line = 0;       ///< A row of empty cells above one of `lines`.
    Index last_empty_row_line = 0;  ///< The same, anywhere.

    std::string_view rest;
    Index next_line = 0;

    Index rows() const { return std::ssize(lines); }

    /// Calls `visit(row, column, cell)` for each of `cells`.
    template <class Visit>
    void for_each_cell(Visit visit) const {
        for (std::size_t at = 0; const Place& cell : cells) {
            visit(cell.row, cell.column,
                  Cell{std::string_view(text).substr(at, cell.size), lines[cell.row], cell.quoted});
            at += cell.size;
        }
    }
};

/// Splits the rows of CSV or ARFF, and reads their routine numbers. Threads take pieces of the text on the guess that
/// each starts with a row. From a piece that ends within quotes, or has a fault, one thread goes on alone.
class CsvScanner {
public:
    struct End {
        std::string_view rest;
        Index line = 0;
        Index footer_line = 0;
    };
    /// Takes the next blocks in order, and may change the columns' routines for those that follow.
    using Use = std::function<void(std::span<CsvBlock>)>;

    CsvScanner(const ReadRequest& request, TextStream& stream, const CsvLayout& layout,
               std::span<const ScannedColumn> columns)
        : request_(request),
          stream_(stream),
          layout_(layout),
          columns_(columns),
          threads_(layout.dialect.arff ? 1 : request.threads()) {}

    /// Up to `most` rows, or all if it is negative: those of the window, or with `whole` of all that follow too.
    End scan(Index most, bool whole, const Use& use) &&;

private:
    std::span<CsvBlock> next_blocks(std::string_view text, Index line, Index most);
    std::span<CsvBlock> fill_together(std::span<const std::string_view> pieces, Index line, Index most);
    void fill(CsvBlock& block, CsvRecords records, Index most) const;
    void add_row(CsvBlock& block, const CsvRecords& records) const;
    void extend_window();
    [[noreturn]] void fail_on_width(Index line, Index cells) const;

    const ReadRequest& request_;
    TextStream& stream_;
    const CsvLayout& layout_;
    std::span<const ScannedColumn> columns_;
    int threads_;  ///< One for ARFF, where a few bytes of a sparse row can stand for any number of cells.
    Index rows_ = 0;
    std::vector<CsvBlock> blocks_ = std::vector<CsvBlock>(1);
};

}  // namespace mercer::io
