#include "io/libsvm/libsvm_ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "io/files.hpp"
#include "io/text/text.hpp"
#include "io/text/text_stream.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// The ends map exactly.
double scaled(double value, Interval from, Interval to) {
    if (value == from.low || from.low == from.high) return to.low;
    if (value == from.high) return to.high;
    return to.low + (to.high - to.low) * (value - from.low) / (from.high - from.low);
}

class RowScaler {
public:
    RowScaler(const LibsvmRows& rows, const LibsvmRanges& ranges) : rows_(rows), ranges_(ranges) {
        for (const auto& [index, seen] : ranges.seen) {
            if (scaled(0, seen, ranges.wanted) != 0) filled_.push_back(index);
        }
    }

    void add_row(Index row) {
        row_ = row;
        const double label = rows_.labels[row];
        fmt::format_to(
            std::back_inserter(text), "{:.17g} ",
            ranges_.wanted_labels ? finite(scaled(label, ranges_.seen_labels, *ranges_.wanted_labels)) : label);
        if (!rows_.qid.empty()) fmt::format_to(std::back_inserter(text), "qid:{} ", rows_.qid[row]);
        auto filled = filled_.begin();
        for (Index entry = rows_.starts[row]; entry < rows_.starts[row + 1]; ++entry) {
            const Index index = rows_.indices[entry];
            for (; filled != filled_.end() && *filled <= index; ++filled) {
                if (*filled < index) add_entry(*filled, 0);
            }
            add_entry(index, rows_.values[entry]);
        }
        for (; filled != filled_.end(); ++filled) add_entry(*filled, 0);
        text += '\n';
    }

    std::string text;
    Index entries = 0;

private:
    void add_entry(Index index, double value) {
        const auto seen = ranges_.seen.find(index);
        const double result = seen == ranges_.seen.end() ? 0 : finite(scaled(value, seen->second, ranges_.wanted));
        if (result == 0) return;
        fmt::format_to(std::back_inserter(text), "{}:{:g} ", index, result);
        ++entries;
    }

    double finite(double value) const {
        if (!std::isfinite(value)) fail_at(rows_.source, rows_.lines[row_], "a value is too large to scale");
        return value;
    }

    const LibsvmRows& rows_;
    const LibsvmRanges& ranges_;
    std::vector<Index> filled_;  ///< The features whose 0 becomes something else.
    Index row_ = 0;
};

/// The lines of a range file that are not blank.
class RangeLines {
public:
    RangeLines(std::string_view text, std::string source) : text_(text), source_(std::move(source)) { advance(); }

    bool at_end() const { return line_.empty(); }

    bool accept(std::string_view word) {
        if (line_ != word) return false;
        advance();
        return true;
    }

    Index take_index() {
        const std::string_view word = take_word(line_);
        const Index index = parse_integer(word).value_or(-1);
        if (index < 0 || index > std::numeric_limits<std::int32_t>::max()) fail(quote(word) + " is not an index");
        if (index <= last_index_) fail(fmt::format("index {} follows {}; the indices must ascend", index, last_index_));
        return last_index_ = index;
    }

    /// The rest of the line.
    Interval take_interval() {
        const double low = parse_number(take_word(line_)).value_or(NAN);
        const double high = parse_number(take_word(line_)).value_or(NAN);
        if (!(std::isfinite(low) && std::isfinite(high) && low <= high && trim(line_).empty())) {
            fail("expected two finite numbers, the lower first");
        }
        advance();
        return {low, high};
    }

    [[noreturn]] void fail(std::string_view cause) const { fail_at(source_, std::max<Index>(number_, 1), cause); }

private:
    void advance() {
        for (line_ = {}; line_.empty() && !text_.empty(); ++number_) line_ = trim(take_line(text_));
    }

    std::string_view text_;
    std::string source_;
    std::string_view line_;
    Index number_ = 0;
    Index last_index_ = -1;
};

}  // namespace

std::map<Index, Interval> feature_ranges(const LibsvmRows& rows) {
    std::unordered_map<Index, std::pair<Interval, Index>> found;  // With the number of entries.
    for (std::size_t entry = 0; entry < rows.values.size(); ++entry) {
        const double value = rows.values[entry];
        auto& [range, count] = found.try_emplace(rows.indices[entry], Interval{value, value}, 0).first->second;
        range = {std::min(range.low, value), std::max(range.high, value)};
        ++count;
    }
    std::map<Index, Interval> ranges;
    for (const auto& [index, entries] : found) {
        auto [range, count] = entries;
        if (count < rows.count()) range = {std::min(range.low, 0.0), std::max(range.high, 0.0)};
        if (range.low < range.high) ranges.emplace(index, range);
    }
    return ranges;
}

Interval label_range(const LibsvmRows& rows) {
    const auto [low, high] = std::ranges::minmax(rows.labels);
    return {low, high};
}

Index write_scaled(const LibsvmRows& rows, const LibsvmRanges& ranges,
                   const std::function<void(std::string_view)>& write) {
    constexpr std::size_t piece = 1 << 20;
    RowScaler scaler(rows, ranges);
    for (Index row = 0; row < rows.count(); ++row) {
        scaler.add_row(row);
        if (scaler.text.size() >= piece) write(std::exchange(scaler.text, {}));
    }
    write(scaler.text);
    return scaler.entries;
}

void write_libsvm_ranges(const LibsvmRanges& ranges, const std::filesystem::path& path) {
    const auto line = [](Interval interval) { return fmt::format("{:.17g} {:.17g}\n", interval.low, interval.high); };
    std::string text;
    if (ranges.wanted_labels) text += fmt::format("y\n{}{}", line(*ranges.wanted_labels), line(ranges.seen_labels));
    text += fmt::format("x\n{}", line(ranges.wanted));
    for (const auto& [index, seen] : ranges.seen) text += fmt::format("{} {}", index, line(seen));
    write_file(path, text);
}

LibsvmRanges read_libsvm_ranges(const std::filesystem::path& path) {
    Input input(path);
    const std::string text = read_whole_lines(input);
    RangeLines lines(text, input.source());
    LibsvmRanges ranges;
    if (lines.accept("y")) {
        ranges.wanted_labels = lines.take_interval();
        ranges.seen_labels = lines.take_interval();
    }
    if (!lines.accept("x")) lines.fail("expected the line 'x' of a range file, as svm-scale -s writes it");
    ranges.wanted = lines.take_interval();
    while (!lines.at_end()) {
        const Index index = lines.take_index();
        if (const Interval seen = lines.take_interval(); seen.low < seen.high) ranges.seen.emplace(index, seen);
    }
    return ranges;
}

}  // namespace mercer::io
