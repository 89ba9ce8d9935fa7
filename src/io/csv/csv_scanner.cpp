#include "io/csv/csv_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/parallel.hpp"
#include "io/limits.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

void move_down(CsvBlock& block, Index lines) {
    for (Index& line : block.lines) line += lines;
    for (Index* line : {&block.doubtful_line, &block.empty_row_line, &block.last_empty_row_line, &block.next_line}) {
        if (*line > 0) *line += lines;
    }
}

}  // namespace

CsvScanner::End CsvScanner::scan(Index most, bool whole, const Use& use) && {
    if (most < 0) most = INT64_MAX;
    for (;; extend_window()) {
        // What looks like a note at the end of an earlier window waits for the next.
        auto [text, footer] = split_footer(stream_.window(), layout_);
        Index line = stream_.line();
        while (rows_ < most && !text.empty()) {
            request_.poll();
            const std::span<CsvBlock> blocks = next_blocks(text, line, most - rows_);
            use(blocks);
            for (const CsvBlock& block : blocks) rows_ += block.rows();
            const std::size_t taken = blocks.back().rest.data() - text.data();
            if (taken == 0) break;
            text.remove_prefix(taken);
            line = blocks.back().next_line;
        }
        const std::string_view rest = stream_.window().substr(stream_.window().size() - footer.size() - text.size());
        if (rows_ < most && stream_.is_last()) return {{}, line, footer.empty() ? 0 : line};
        if (rows_ == most || (!whole && rows_ > 0)) return {rest, line};
        stream_.advance_to(rest, line);
    }
}

std::span<CsvBlock> CsvScanner::next_blocks(std::string_view text, Index line, Index most) {
    // The first rows have the header above them, and show which numbers are routine.
    if (threads_ > 1 && rows_ > 0) {
        const std::span<CsvBlock> blocks = fill_together(cut_into_pieces(text), line, most);
        if (!blocks.empty()) return blocks;
    }
    constexpr Index cells_in_cache = 1 << 15;
    fill(blocks_.front(), {text, layout_.dialect, line, layout_.data_line, stream_.is_last()},
         std::min(most, divide_up(cells_in_cache, std::ssize(columns_) + 1)));
    return std::span(blocks_).first(1);
}

std::span<CsvBlock> CsvScanner::fill_together(std::span<const std::string_view> pieces, Index line, Index most) {
    blocks_.resize(std::max(blocks_.size(), pieces.size()));
    parallel_for(threads_, std::ssize(pieces), [&](Index i) {
        try {
            fill(blocks_[i], {pieces[i], layout_.dialect, line, layout_.data_line, false}, most);
        } catch (const FormatError&) {
            blocks_[i].rest = pieces[i];
        }
    });
    std::size_t sound = 0;
    for (; sound < pieces.size() && blocks_[sound].rest.empty() && blocks_[sound].rows() < most; ++sound) {
        if (sound > 0) move_down(blocks_[sound], blocks_[sound - 1].next_line - line);
        most -= blocks_[sound].rows();
    }
    if (sound < pieces.size()) threads_ = 1;
    return std::span(blocks_).first(sound);
}

void CsvScanner::fill(CsvBlock& block, CsvRecords records, Index most) const {
    const std::size_t width = layout_.columns.names.size();
    block.lines.clear();
    block.values.clear();
    block.cells.clear();
    block.text.clear();
    block.doubtful_line = block.empty_row_line = 0;
    while (block.rows() < most && records.next()) {
        std::span<const std::string_view> cells = records.cells();
        while (cells.size() > width && cells.back().empty()) cells = cells.first(cells.size() - 1);
        if (cells.size() != width && records.may_be_comment()) {
            if (cells.size() > 1 && !cells.front().starts_with("# ")) block.doubtful_line = records.line();
            records.pass_over_comment();
            continue;
        }
        if (!records.fault().empty()) fail_at(layout_.columns.source, records.line(), records.fault());
        if (cells.size() != width) fail_on_width(records.line(), std::ssize(cells));
        block.empty_row_line = records.empty_row_line();
        add_row(block, records);
    }
    block.last_empty_row_line = records.empty_row_line();
    block.rest = records.rest();
    block.next_line = records.next_line();
}

void CsvScanner::add_row(CsvBlock& block, const CsvRecords& records) const {
    const std::span<const std::string_view> cells = records.cells();
    const std::span<const double> numbers = records.numbers();
    block.values.resize(block.values.size() + columns_.size());
    const std::span<double> values = std::span(block.values).last(columns_.size());
    for (std::int32_t i = 0; const ScannedColumn& column : columns_) {
        const std::string_view cell = cells[column.in_file];
        values[i] = column.in_file < std::ssize(numbers) ? numbers[column.in_file] : missing_value;
        if (!fits(values[i], column.dtype) || !covers(column.routine, cell)) {
            block.cells.push_back({static_cast<std::int32_t>(block.rows()), i, static_cast<std::int32_t>(cell.size()),
                                   records.is_quoted(column.in_file)});
            block.text += cell;
        }
        ++i;
    }
    block.lines.push_back(records.line());
}

void CsvScanner::extend_window() {
    const std::size_t open = stream_.window().size();
    if (std::ssize(stream_.window()) > limits::row_bytes) {
        fail_at(
            layout_.columns.source, stream_.line(),
            fmt::format("a quote is opened and not closed within the limit of {}", readable_size(limits::row_bytes)));
    }
    // A record that is still open is split again from its start, so its window must grow geometrically.
    while (!stream_.is_last() && stream_.window().size() <= open + open / 4) stream_.extend();
    stream_.extend_to_batch();
}

void CsvScanner::fail_on_width(Index line, Index cells) const {
    fail_at(layout_.columns.source, line,
            fmt::format("{}, where {} on line {} has {}; give every row a cell for each column, and quote a cell "
                        "that holds the separator",
                        count_of(cells, "cell"), layout_.columns.named ? "the header" : "the row", layout_.first_line,
                        layout_.columns.names.size()));
}

}  // namespace mercer::io
