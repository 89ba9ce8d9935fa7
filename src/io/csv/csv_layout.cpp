#include "io/csv/csv_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "core/numeric.hpp"
#include "io/table/readers.hpp"
#include "io/text/cell.hpp"
#include "io/text/dates.hpp"
#include "io/text/formatted_numbers.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t sampled_records = 200;
constexpr std::size_t sampled_cells = 1 << 20;

struct Record {
    std::vector<std::string> cells;
    Index line = 0;
    Index next_line = 0;
    bool may_be_comment = false;

    std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
    /// Up to the last cell that is not empty.
    std::size_t extent() const {
        return cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&std::string::empty));
    }
};

/// The first records under one separator.
struct Sample {
    char separator = ',';
    std::vector<Record> records;
    std::size_t width = 0;  ///< The commonest.
    double agreement = 0;   ///< The fraction of records that have it and are well quoted.
};

Sample take_sample(const TextStream& stream, char separator) {
    const Dialect dialect{separator};
    Sample sample{.separator = separator, .records = {}};
    std::map<std::size_t, int> widths;
    std::size_t cells = 0;
    for (CsvRecords records(stream.window(), dialect, 1, 0, stream.is_last());
         sample.records.size() < sampled_records && records.next();) {
        if (records.may_be_comment() && !records.fault().empty()) records.pass_over_comment();
        sample.records.push_back({{records.cells().begin(), records.cells().end()},
                                  records.line(),
                                  records.next_line(),
                                  records.may_be_comment()});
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

/// Whether whole lines are a model's only column: its name and any cells, or else its dates or categories.
bool is_models_only_column(const Sample& lines, const Schema& model) {
    if (lines.agreement < 1) return false;
    const InputColumn& column = model.columns.front();
    const auto is_cell = [&](const Record& line) {
        const std::string& cell = line.cells.front();
        if (column.dates == Dates::none) return std::ranges::count(column.categories, cell) > 0;
        return is_date(read_date(cell, column.spelling.date_format));
    };
    return (model.named && lines.records.front().cells.front() == column.name) ||
           std::ranges::any_of(lines.records, is_cell);
}

double number_in(std::string_view cell) {
    return parse_formatted_number(cell).value_or(FormattedNumber{missing_value}).value;
}

/// As "18.0  8  307.0" does, but not "1 234" or "1 Mar 2024".
bool holds_several_numbers(std::string_view cell) {
    int numbers = 0;
    for (std::string_view rest = cell; !rest.empty();) numbers += parse_number(take_word(rest)) ? 1 : 0;
    return numbers > 1 && std::isnan(number_in(cell)) && !looks_like_date(cell);
}

/// The separator that splits the records most evenly. In a tie, the one less likely to stand inside a cell wins.
Sample choose_separator(const TextStream& stream, const ReadOptions& options) {
    if (options.separator) return take_sample(stream, *options.separator);
    if (options.like && options.like->impl().columns.size() == 1) {
        constexpr char in_no_text = '\x1F';
        if (Sample lines = take_sample(stream, in_no_text); is_models_only_column(lines, options.like->impl()))
            return lines;
    }
    const bool commas_are_decimal =
        options.decimal == DecimalMark::comma && stream.window().find('"') == std::string_view::npos;
    Sample best;
    for (const char separator : {'\t', ';', ',', '|', ' '}) {
        // Spaces within names and categories are too common to outvote a separator that fits most rows.
        if (separator == ' ' && best.agreement >= 0.5 && best.separator != '\t') break;
        if (separator == ',' && commas_are_decimal) continue;
        Sample sample = take_sample(stream, separator);
        const bool wins_tie = separator == ' ' && sample.agreement == best.agreement && best.width > 1 &&
                              std::ranges::any_of(best.records.back().cells, holds_several_numbers);
        if (sample.width > 1 && (sample.agreement > best.agreement || wins_tie)) best = std::move(sample);
    }
    return best.width > 1 ? best : take_sample(stream, commas_are_decimal ? ';' : ',');
}

/// How the first record compares with the rows below it.
struct HeaderEvidence {
    int words_over_numbers = 0;
    std::vector<double> numbers;  ///< Its cells that are quantities, NaN unless plain.
    std::size_t outliers = 0;     ///< Of those, the ones that lie far outside their column.
    bool recurs = false;          ///< Whether one of its words is also a value of that column, or says "missing".
    bool has_lone_word = false;   ///< Whether one is no value of a column that has few.

    template <class Step>
    bool all_steps(Step is_right) const {
        return std::ranges::adjacent_find(numbers, [&](double a, double b) { return !is_right(b - a); }) ==
               numbers.end();
    }
    /// As 0, 1, 2 from pandas, or years.
    bool numbers_count_up() const {
        return all_steps([](double step) { return step == 1; });
    }
    /// Whether the numbers may be names, such as wavelengths. One sign alone is common in data.
    bool stands_apart() const {
        const bool sorted =
            numbers.size() > 2 && all_steps([&](double step) { return step * (numbers[1] - numbers[0]) > 0; });
        const bool even =
            sorted && numbers.size() > 4 && all_steps([&](double step) { return step == numbers[1] - numbers[0]; });
        return std::ranges::count(std::array{sorted, even, 2 * outliers > numbers.size(), has_lone_word}, true) > 1;
    }
};

HeaderEvidence weigh_first_record(std::span<const Record> records, const MissingMarks& marks) {
    HeaderEvidence evidence;
    for (std::size_t column = 0; column < records.front().cells.size(); ++column) {
        const std::string& first = records.front().cells[column];
        int lead_of_numbers = 0;
        std::set<std::string_view> values;
        double low = infinity;
        double high = -infinity;
        for (const Record& record : records.subspan(1)) {
            if (column >= record.cells.size() || marks.contains(record.cells[column])) continue;
            const std::string_view cell = *values.insert(record.cells[column]).first;
            lead_of_numbers += looks_like_quantity(cell) ? 1 : -1;
            const double number = number_in(cell);
            low = std::fmin(low, number);
            high = std::fmax(high, number);
        }
        if (marks.contains(first)) {
            evidence.recurs = evidence.recurs || !first.empty();
        } else if (looks_like_quantity(first)) {
            evidence.numbers.push_back(parse_number(first).value_or(missing_value));
            evidence.outliers += std::abs(number_in(first) - (low + high) / 2) > 1.5 * (high - low) ? 1 : 0;
        } else {
            evidence.words_over_numbers += lead_of_numbers > 0 ? 1 : 0;
            evidence.recurs = evidence.recurs || values.contains(first);
            evidence.has_lone_word |= !values.contains(first) && 5 * values.size() <= records.size();
        }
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
    const auto has_category = [&](const InputColumn& column) {
        return std::ranges::find_first_of(first.cells, column.categories) != first.cells.end();
    };

    const MissingMarks marks(chosen_marks(options));
    const HeaderEvidence evidence = weigh_first_record(records, marks);
    const std::size_t numbers = evidence.numbers.size();
    if (evidence.words_over_numbers > 0) {
        // A model's category may stand above numbers, as among tickets.
        if (options.like && std::ranges::any_of(options.like->impl().columns, has_category)) return false;
        if (numbers == 0 || (numbers > 1 && evidence.numbers_count_up())) return true;
    } else if (numbers == 0) {
        return !options.like && !evidence.recurs;
    } else if (numbers < 3 || evidence.numbers.front() != 0 || !evidence.numbers_count_up()) {
        constexpr std::size_t fewest_rows = 8;
        const bool is_odd = records.size() > fewest_rows && evidence.stands_apart();
        if (!is_odd || weigh_first_record(std::span(records).subspan(1), marks).stands_apart()) return false;
    }
    fail_at(source, first.line,
            "this row could be a header with numbers as names, or data; say which with --header yes or --header no");
}

/// The first record's width, less the columns that only separators at the ends of lines make.
std::size_t used_width(const std::vector<Record>& records, const ReadOptions& options) {
    std::size_t width = records.front().cells.size();
    const auto least = static_cast<std::size_t>(options.like ? options.like->impl().width : 1);
    const auto ends_empty = [&](const Record& r) { return r.cells.size() < width || r.cells[width - 1].empty(); };
    while (width > least && std::ranges::all_of(records, ends_empty)) --width;
    return width;
}

bool is_all_words(const Record& record) { return std::ranges::none_of(record.cells, looks_like_quantity); }

/// One cell of text in a wider table. A spreadsheet pads it with separators.
bool is_note(const Record& record) {
    return record.filled() == 1 && !record.cells.front().empty() && !parse_number(record.cells.front());
}

/// If not, a lone word that is padded with separators may be a row whose other cells are missing.
bool starts_with_quantities(const Sample& sample) {
    return std::ranges::any_of(sample.records,
                               [](const Record& record) { return looks_like_quantity(record.cells.front()); });
}

/// The comment just above the first record, if it has a word for each column. NumPy writes a header so, and the first
/// name may itself start with "# ".
std::optional<Record> commented_header(const TextStream& stream, const Sample& sample, const ReadOptions& options) {
    std::string_view text = stream.window();
    std::string_view line;
    const Index first_line = sample.records.front().line;
    for (Index i = 1; i < first_line; ++i) line = take_line(text);
    if (!line.starts_with("# ") || options.header == false) return std::nullopt;
    const Dialect dialect{sample.separator};
    CsvRecords records(line.substr(2), dialect, 1, 1, true);
    if (!records.next()) return std::nullopt;
    Record header{{records.cells().begin(), records.cells().end()}, first_line - 1, first_line};
    if (header.cells.size() != sample.width || sample.width < 2 || !is_all_words(header)) return std::nullopt;

    std::string& name = header.cells.front();
    const auto is_marked = [&](const InputColumn& column) { return column.name == "# " + name; };
    if (name.starts_with("of ") || (options.like && std::ranges::any_of(options.like->impl().columns, is_marked)))
        name.insert(0, "# ");
    if (options.like && !options.header && !names_model_columns(header, options.like->impl())) return std::nullopt;
    return header;
}

/// How many records stand above the table: single cells of text, or anything short above a header.
std::size_t count_titles(const Sample& sample, const ReadOptions& options) {
    const std::vector<Record>& records = sample.records;
    std::size_t width = 0;
    for (const Record& record : records)
        width = std::max(width, record.cells.size() == sample.width ? record.extent() : 0);
    const auto is_full = [&](const Record& record) { return record.extent() == width && 2 * record.filled() >= width; };
    const auto full = std::ranges::find_if(records, is_full);
    if (width < 2 || full == records.end()) return 0;
    const auto is_missing = [marks = MissingMarks(chosen_marks(options))](auto& cell) { return marks.contains(cell); };
    const bool header =
        full + 1 != records.end() && is_all_words(*full) && !is_all_words(full[1]) &&
        std::none_of(full->cells.begin() + 1, full->cells.begin() + static_cast<Index>(width), is_missing);
    if (header && options.header != false) return full - records.begin();
    const bool padded_too = !options.header && starts_with_quantities(sample);
    const auto is_title = [&](const Record& record) {
        return is_note(record) && (padded_too || record.cells.size() == 1);
    };
    return std::find_if_not(records.begin(), full, is_title) - records.begin();
}

/// Whether the first column numbers the rows from 0 or 1, or names each differently.
bool starts_with_row_names(std::span<const Record> rows) {
    std::set<std::string_view> names;
    const Index first = parse_integer(rows.front().cells.front()).value_or(-1);
    for (const Record& row : rows) {
        const std::string& cell = row.cells.front();
        const bool fits =
            first == 0 || first == 1 ? parse_integer(cell) == first + std::ssize(names) : !looks_like_quantity(cell);
        if (!fits || !names.insert(cell).second) return false;
    }
    return true;
}

/// A header that is one name short. R leaves out the first, above a column of text or row numbers. Above other numbers
/// nothing tells which is missing.
void complete_header(std::vector<Record>& records, CsvLayout& layout) {
    std::vector<std::string>& names = records.front().cells;
    const auto rows = std::span(records).subspan(1);
    layout.has_row_names = starts_with_row_names(rows);
    const bool first = layout.has_row_names || !looks_like_quantity(rows.front().cells.front());
    const std::size_t count = names.size();
    names.insert(first ? names.begin() : names.end(), first ? "1" : std::to_string(count + 1));
    layout.warnings.push_back(
        fmt::format("{}:{}: the header has {} names for {} columns; they are given to the {} {}, so check them with "
                    "'mercer inspect'",
                    layout.columns.source, records.front().line, count, count + 1, first ? "last" : "first", count));
}

/// "price" above 1,5 and 2,25.
void refuse_lone_column_of_commas(const Sample& sample, std::size_t titles, const std::string& source,
                                  const ReadOptions& options) {
    const auto is_split_number = [](const Record& r) {
        return r.cells.size() == 2 && parse_integer(r.cells[0]) && parse_integer(r.cells[1]);
    };
    if (sample.separator != ',' || titles == 0 || options.separator || options.decimal ||
        !std::ranges::all_of(std::span(sample.records).subspan(titles), is_split_number)) {
        return;
    }
    fail_at(source, sample.records[titles].line,
            "this could be one column with decimal commas, or two under a title; say which with --decimal comma or "
            "--separator ,");
}

}  // namespace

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

CsvLayout detect_layout(const TextStream& stream, const ReadOptions& options) {
    const std::string source = stream.input().source();
    Sample sample = choose_separator(stream, options);
    std::vector<Record>& records = sample.records;
    if (records.empty()) throw NoRows(source + ": the file has no rows of data");
    require_few_columns(source, static_cast<double>(std::max(sample.width, records.front().cells.size())));
    CsvLayout layout{.dialect = {sample.separator}, .columns = {.source = source, .names = {}}};

    const std::size_t titles = count_titles(sample, options);
    refuse_lone_column_of_commas(sample, titles, source, options);
    if (titles > 0) {
        layout.warnings.push_back(fmt::format("{}:{}: {} above the table {} passed over", source, records.front().line,
                                              count_of(static_cast<Index>(titles), "line"),
                                              titles == 1 ? "is" : "are"));
        records.erase(records.begin(), records.begin() + static_cast<Index>(titles));
    }
    if (titles == 0 && !is_all_words(records.front())) {
        if (std::optional<Record> header = commented_header(stream, sample, options))
            records.insert(records.begin(), std::move(*header));
    }
    const auto reaches_last_column = [&](const Record& record) { return record.extent() == sample.width; };
    const bool one_short = options.header != false && records.front().cells.size() + 1 == sample.width &&
                           is_all_words(records.front()) && std::ranges::any_of(records, reaches_last_column) &&
                           (options.header || !is_all_words(records[1]));
    if (one_short) complete_header(records, layout);

    const Record& first = records.front();
    const bool named = one_short || (options.header ? *options.header : has_header(records, source, options));
    std::vector<std::string> header = named ? first.cells : std::vector<std::string>();
    header.resize(used_width(records, options));
    if (const Schema* model = options.like ? &options.like->impl() : nullptr;
        !named && model != nullptr && model->target.position < model->width && std::ssize(header) == model->width &&
        first.cells.size() > header.size()) {
        fail_at(
            source, first.line,
            "the last cell is empty, so the row may or may not hold the target; add a header, or write the cell as NA");
    }
    layout.has_padded_notes = starts_with_quantities(sample);
    layout.first_line = first.line;
    layout.data_line = named ? first.next_line : first.line;
    layout.has_row_names = layout.has_row_names || (named && header.front().empty());
    layout.columns.names = column_names(header);
    layout.columns.named = named;
    return layout;
}

std::pair<std::string_view, std::string_view> split_footer(std::string_view text, const CsvLayout& layout) {
    constexpr int most_lines = 20;
    const std::size_t width = layout.columns.names.size();
    std::size_t cut = text.size();
    std::size_t end = text.size();
    for (int lines = 0; lines < most_lines && width > 1 && !layout.dialect.arff; ++lines) {
        end = text.substr(0, end).find_last_not_of("\r\n") + 1;
        const std::size_t start = text.substr(0, end).find_last_of("\r\n") + 1;
        const std::string_view line = text.substr(start, end - start);
        if (CsvRecords records(line, layout.dialect, 1, 1, true); records.next() && !records.may_be_comment()) {
            const Record record{{records.cells().begin(), records.cells().end()}};
            // A row that is cut short has a number or a single word left, and so is no note.
            const std::string& cell = record.cells.front();
            const bool prose =
                cell.find(' ') != std::string::npos && !looks_like_quantity(cell.substr(0, cell.find(' ')));
            if (!is_note(record) || !prose || (record.cells.size() > 1 && !layout.has_padded_notes) ||
                std::ranges::count(line, '"') % 2 != 0)
                break;
            cut = start;
        }
        if (start == 0) break;
        end = start;
    }
    return {text.substr(0, cut), text.substr(cut)};
}

}  // namespace mercer::io
