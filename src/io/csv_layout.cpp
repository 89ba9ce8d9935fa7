#include "io/csv_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "io/cell.hpp"
#include "io/csv_records.hpp"
#include "io/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t sampled_records = 200;
constexpr std::size_t sampled_cells = 1 << 20;

struct Record {
    std::vector<std::string> cells;
    Index line = 0;
    bool may_be_comment = false;
};

/// The first records under one separator.
struct Sample {
    char separator = ',';
    std::vector<Record> records;
    std::size_t width = 0;  ///< The commonest.
    double agreement = 0;   ///< The share of records that have it and are well quoted.
};

Sample take_sample(std::string_view text, char separator) {
    Sample sample{.separator = separator, .records = {}};
    std::map<std::size_t, int> widths;
    std::size_t cells = 0;
    for (CsvRecords records(text, separator); sample.records.size() < sampled_records && records.next();) {
        sample.records.push_back(
            {{records.cells().begin(), records.cells().end()}, records.line(), records.may_be_comment()});
        widths[records.cells().size()] += records.fault().empty() ? 1 : 0;
        cells += records.cells().size();
        if (cells > sampled_cells && sample.records.size() > 2) break;
    }
    int most = 0;
    for (const auto& [width, count] : widths) {
        if (count < most) continue;
        most = count;
        sample.width = width;
    }
    std::erase_if(sample.records, [&](const Record& r) { return r.may_be_comment && r.cells.size() != sample.width; });
    if (!sample.records.empty()) sample.agreement = most / static_cast<double>(sample.records.size());
    return sample;
}

/// The separator that splits the records most evenly. In a tie, the one less likely to stand inside a cell wins.
Sample choose_separator(std::string_view text) {
    Sample best;
    for (const char separator : {'\t', ';', ',', '|', ' '}) {
        // Spaces within names and categories are too common to outvote a separator that fits most rows.
        if (separator == ' ' && best.agreement >= 0.5 && best.separator != '\t') break;
        Sample sample = take_sample(text, separator);
        if (sample.width > 1 && sample.agreement > best.agreement) best = std::move(sample);
    }
    return best.width > 1 ? best : take_sample(text, ',');
}

bool is_quantity(std::string_view cell) { return parse_number(cell) || looks_like_quantity(cell); }

/// How the first record compares with the rows below it.
struct HeaderEvidence {
    int words_over_numbers = 0;
    std::vector<double> numbers;  ///< Its cells that are quantities, NaN unless plain.
    bool recurs = false;          ///< Whether one of its words is also a value of that column.

    /// As 0, 1, 2 from pandas, or years.
    bool numbers_count_up() const {
        return std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
    }
};

HeaderEvidence weigh_first_record(const std::vector<Record>& records) {
    HeaderEvidence evidence;
    const std::vector<std::string>& first = records.front().cells;
    for (std::size_t column = 0; column < first.size(); ++column) {
        if (is_missing(first[column])) continue;
        if (is_quantity(first[column])) {
            evidence.numbers.push_back(parse_number(first[column]).value_or(missing_value));
            continue;
        }
        int lead_of_numbers = 0;
        for (const Record& record : std::span(records).subspan(1)) {
            if (column >= record.cells.size() || is_missing(record.cells[column])) continue;
            lead_of_numbers += is_quantity(record.cells[column]) ? 1 : -1;
            evidence.recurs = evidence.recurs || record.cells[column] == first[column];
        }
        if (lead_of_numbers > 0) ++evidence.words_over_numbers;
    }
    return evidence;
}

bool names_model_columns(const Record& record, const Schema& model) {
    const std::set<std::string_view> cells(record.cells.begin(), record.cells.end());
    const auto found = std::ranges::count_if(model.columns, [&](const auto& c) { return cells.contains(c.name); });
    return model.named && 2 * found > std::ssize(model.columns);
}

bool has_header(const std::vector<Record>& records, const std::string& source, const ReadOptions& options) {
    const Record& first = records.front();
    if (options.like && names_model_columns(first, options.like->impl())) return true;

    const HeaderEvidence evidence = weigh_first_record(records);
    const std::size_t numbers = evidence.numbers.size();
    if (evidence.words_over_numbers > 0) {
        if (numbers == 0 || (numbers > 1 && evidence.numbers_count_up())) return true;
    } else if (numbers == 0) {
        return !options.like && !evidence.recurs;
    } else if (numbers < 3 || evidence.numbers.front() != 0 || !evidence.numbers_count_up()) {
        return false;
    }
    fail_at(source, first.line,
            "this row could be a header with numbers as names, or data; say which with --header yes or --header no");
}

/// An unnamed column takes its number, and a repeated name a suffix as in pandas: a, a.1, a.2.
std::vector<std::string> column_names(const std::vector<std::string>& header) {
    std::vector<std::string> names;
    std::set<std::string> used;
    std::map<std::string, int> repeats;
    for (const std::string& cell : header) {
        const std::string stem = cell.empty() ? std::to_string(names.size() + 1) : cell;
        std::string name = stem;
        while (!used.insert(name).second) name = fmt::format("{}.{}", stem, ++repeats[stem]);
        names.push_back(std::move(name));
    }
    return names;
}

/// The first record's width, less the columns that only separators at the ends of lines make.
std::size_t used_width(const std::vector<Record>& records, const ReadOptions& options) {
    std::size_t width = records.front().cells.size();
    const auto least = static_cast<std::size_t>(options.like ? options.like->impl().width : 1);
    const auto ends_empty = [&](const Record& r) { return r.cells.size() < width || r.cells[width - 1].empty(); };
    while (width > least && std::ranges::all_of(records, ends_empty)) --width;
    return width;
}

/// One cell of text above wider rows. A spreadsheet pads it with separators.
bool is_title(const Record& record, std::size_t used_width, std::size_t usual_width) {
    const std::span<const std::string> cells = record.cells;
    const bool above_wider_rows = cells.size() == 1 ? usual_width > 1 : used_width > 1;
    return above_wider_rows && !parse_number(cells.front()) &&
           std::ranges::all_of(cells.subspan(1), &std::string::empty);
}

}  // namespace

CsvLayout detect_layout(std::string_view text, const std::string& source, const ReadOptions& options) {
    const Sample sample = choose_separator(text);
    if (sample.records.empty()) throw FormatError(source + ": the file has no rows of data");
    const Record& first = sample.records.front();
    const std::size_t width = used_width(sample.records, options);
    if (!options.header && is_title(first, width, sample.width)) {
        fail_at(source, first.line, "this looks like a title above the table; remove it, or start the line with '# '");
    }

    const bool named = options.header ? *options.header : has_header(sample.records, source, options);
    std::vector<std::string> header = named ? first.cells : std::vector<std::string>();
    header.resize(width);
    return {.separator = sample.separator,
            .first_line = first.line,
            .columns = {.source = source, .names = column_names(header), .named = named},
            .has_row_names = named && header.front().empty()};
}

}  // namespace mercer::io
