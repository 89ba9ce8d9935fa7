#include "io/libsvm/libsvm_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/host_copy.hpp"
#include "core/parallel.hpp"
#include "io/table/format.hpp"
#include "io/text/cell.hpp"
#include "io/text/leading_number.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

constexpr Index highest_index = std::numeric_limits<std::int32_t>::max();

class RowParser {
public:
    /// Reuses the memory of `spare`.
    RowParser(const std::string& source, const RowLayout& layout, LibsvmRows spare = {})
        : layout_(layout),
          rows_{.source = source, .indices = std::move(spare.indices), .values = std::move(spare.values)} {
        rows_.indices.clear();
        rows_.values.clear();
    }

    LibsvmRows parse(std::string_view& text, Index& next_line) && {
        for (line_ = layout_.first_line; !text.empty() && rows_.count() != layout_.max_rows; ++line_) {
            const std::string_view line = take_line(text);
            const std::string_view content = trim(line.substr(0, line.find('#')));
            if (!content.empty()) add_row(content);
        }
        next_line = line_;
        return std::move(rows_);
    }

private:
    void add_row(std::string_view row) {
        for (Index i = 0; i < layout_.labels; ++i) rows_.labels.push_back(parse_label(take_word(row)));
        rows_.lines.push_back(line_);
        std::string_view word = take_word(row);
        if (word.starts_with("qid:")) {
            const auto qid = parse_integer(word.substr(4));
            if (!qid) fail(quote(word) + " needs a whole number");
            rows_.qid.push_back(*qid);
            word = take_word(row);
        }
        if (!rows_.qid.empty() && rows_.qid.size() != rows_.lines.size())
            fail("only some rows have a qid; give all one");
        for (Index previous = -1; !word.empty(); word = take_word(row)) {
            previous = add_entry(word, previous);
            while (add_usual_entry(row, previous)) {
            }
        }
        rows_.starts.push_back(std::ssize(rows_.values));
    }

    double parse_label(std::string_view word) const {
        const auto label = parse_number(word);
        if (label && std::isfinite(*label)) return *label;
        if (layout_.labels > 1) fail(fmt::format("the row must start with {} finite numbers", layout_.labels));
        if (word.find(':') != std::string_view::npos) fail("the row has no label; start it with one, such as 0");
        if (word.find(',') != std::string_view::npos) fail(fmt::format("a row takes one label, not {}", quote(word)));
        fail(fmt::format("the label {}", why_not_a_number(word)));
    }

    /// Takes " index:value" in one pass, if all is well with it. Anything else is left to `add_entry`.
    bool add_usual_entry(std::string_view& row, Index& previous) {
        const char* const end = std::to_address(row.end());
        const char* at = std::to_address(row.begin());
        if (at == end || *at != ' ') return false;
        Index index = 0;
        for (++at; at != end && is_digit(*at) && index <= highest_index; ++at) index = 10 * index + (*at - '0');
        if (end - at < 2 || *at != ':' || index <= previous || index > rows_.largest_index) return false;
        double value = 0;
        const char* const stop = read_leading_number(at + 1, end, value);
        if (stop == at + 1 || (stop != end && *stop != ' ') || !fits(value, layout_.dtype)) return false;
        rows_.indices.push_back(static_cast<std::int32_t>(index));
        rows_.values.push_back(value);
        previous = index;
        row = {stop, end};
        return true;
    }

    /// Returns the entry's index.
    Index add_entry(std::string_view word, Index previous) {
        const auto colon = static_cast<std::size_t>(std::ranges::find(word, ':') - word.begin());
        if (colon == word.size()) fail(quote(word) + " is not of the form index:value");
        const Index index = parse_integer(word.substr(0, colon)).value_or(-1);
        if (index < 0 || index > highest_index) {
            fail(fmt::format("index {} is not a whole number from 0 to {}", quote(word.substr(0, colon)),
                             highest_index));
        }
        if (index <= previous) fail(fmt::format("index {} follows {}; a row's indices must ascend", index, previous));
        const auto value = parse_number(word.substr(colon + 1));
        if (!value || !fits(*value, layout_.dtype)) {
            fail(fmt::format("index {}: {}", index, why_not_a_number(word.substr(colon + 1))));
        }

        rows_.indices.push_back(static_cast<std::int32_t>(index));
        rows_.values.push_back(*value);
        if (index == 0 && rows_.line_of_index_zero == 0) rows_.line_of_index_zero = line_;
        if (index > rows_.largest_index) {
            rows_.largest_index = index;
            rows_.line_of_largest = line_;
        }
        return index;
    }

    [[noreturn]] void fail(std::string_view cause) const { fail_at(rows_.source, line_, cause); }

    RowLayout layout_;
    Index line_ = 0;
    LibsvmRows rows_;
};

void move_down(LibsvmRows& rows, Index lines) {
    for (Index& line : rows.lines) line += lines;
    for (Index* line : {&rows.line_of_largest, &rows.line_of_index_zero}) {
        if (*line > 0) *line += lines;
    }
}

}  // namespace

LibsvmRows parse_libsvm_rows(std::string_view text, const std::string& source, const RowLayout& layout) {
    Index next_line = 0;
    return RowParser(source, layout).parse(text, next_line);
}

std::span<const LibsvmRows> LibsvmScanner::take(TextStream& stream, Index most_rows) {
    const std::vector<std::string_view> texts = cut_into_pieces(stream.window());
    pieces_.resize(std::max(pieces_.size(), texts.size()));
    std::vector<Index> lines(texts.size() + 1, stream.line());
    const auto parse = [&](Index i, Index first_line) {
        std::string_view text = texts[i];
        pieces_[i] =
            RowParser(stream.input().source(), {.dtype = dtype_, .max_rows = most_rows, .first_line = first_line},
                      std::move(pieces_[i]))
                .parse(text, lines[i + 1]);
        return text;
    };
    // A thread counts lines from 1. A piece with a fault or the last row wanted is parsed again when its place is
    // known.
    std::vector<std::uint8_t> is_whole(texts.size());
    parallel_for(threads_, std::ssize(texts), [&](Index i) {
        try {
            is_whole[i] = parse(i, 1).empty() ? 1 : 0;
        } catch (const FormatError&) {
            is_whole[i] = 0;
        }
    });
    std::string_view rest = stream.window();
    Index taken = 0;
    for (; taken < std::ssize(texts) && most_rows > 0; most_rows -= pieces_[taken++].count()) {
        if (is_whole[taken] != 0 && pieces_[taken].count() <= most_rows) {
            move_down(pieces_[taken], lines[taken] - 1);
            lines[taken + 1] += lines[taken] - 1;
            rest.remove_prefix(texts[taken].size());
        } else {
            rest.remove_prefix(texts[taken].size() - parse(taken, lines[taken]).size());
        }
    }
    stream.advance_to(rest, lines[taken]);
    return std::span(pieces_).first(taken);
}

LibsvmRows read_libsvm_rows(const std::filesystem::path& path) {
    Input input(path);
    const std::string source = input.source();
    const bool binary = detect_binary_format(input).has_value();
    const std::string text = binary ? "" : read_text(input);
    if (binary || detect_text_format(text, source, true) != Format::libsvm) {
        throw FormatError(source + ": this is not LIBSVM text, whose rows are 'label index:value ...'");
    }
    LibsvmRows rows = parse_libsvm_rows(text, source);
    if (rows.count() == 0) throw FormatError(source + ": the file has no rows of data");
    return rows;
}

LibsvmRows take_rows(const LibsvmRows& all, std::span<const Index> rows) {
    LibsvmRows taken{.source = all.source, .largest_index = all.largest_index, .line_of_largest = all.line_of_largest};
    for (const Index row : rows) {
        taken.labels.push_back(all.labels[row]);
        taken.lines.push_back(all.lines[row]);
        for (Index entry = all.starts[row]; entry < all.starts[row + 1]; ++entry) {
            taken.indices.push_back(all.indices[entry]);
            taken.values.push_back(all.values[entry]);
        }
        taken.starts.push_back(std::ssize(taken.values));
    }
    return taken;
}

SparseMatrix take_entries(LibsvmRows& rows, int first, Index cols, DType dtype) {
    for (std::int32_t& index : rows.indices) index -= first;
    Matrix values(dtype, std::ssize(rows.values), 1);
    if (!rows.values.empty()) copy_on_host(rows.view().values, {}, values.mutable_view(), 1);
    rows.values = {};
    return {std::move(rows.starts), std::move(rows.indices), std::move(values), cols};
}

}  // namespace mercer::io
