#include "io/csv/csv_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/table/readers.hpp"
#include "io/text/formatted_numbers.hpp"

namespace mercer::io {
namespace {

using Kind = CsvColumn::Kind;

/// Without the non-breaking spaces that web pages and spreadsheets leave around a cell.
std::string_view trim_hard_spaces(std::string_view text) {
    while (text.starts_with("\u00A0")) text = trim(text.substr(2));
    while (text.ends_with("\u00A0")) text = trim(text.substr(0, text.size() - 2));
    return text;
}

/// Reads `cells[i]` as `columns[i]`. Line k + 1 is cell k.
std::vector<std::vector<double>> read_strings(std::span<CsvColumn> columns,
                                              std::span<const std::vector<std::string>> cells,
                                              const ReadOptions& options, const StyleHints& hints) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
        for (Index line = 0; const std::string& cell : cells[i]) columns[i].first_reading({cell, ++line, true});
    }
    decide_styles(columns, options, hints);
    std::vector<std::vector<double>> values(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
        for (Index line = 0; const std::string& cell : cells[i])
            values[i].push_back(columns[i].second_reading({cell, ++line, true}));
    }
    return values;
}

}  // namespace

void CsvColumn::follow(const InputColumn& trained) {
    kind = !trained.categories.empty() ? Kind::text : trained.dates != Dates::none ? Kind::dates : Kind::numbers;
    dates = trained.dates;
    spelling = trained.spelling;
    survey.unit = spelling.unit;
    is_trained = true;
    for (const std::string& category : trained.categories) {
        if (marks->contains(category)) marks_as_values.insert(category);
    }
}

Routine CsvColumn::routine() const {
    if (has_codes || kind == Kind::dates || !marks->numbers().empty() || (is_named_as_id && !categories.overflowed()))
        return Routine::nothing;
    return survey.only_mark[0] > 0 && survey.only_mark[1] == 0 ? Routine::numbers : Routine::whole_numbers;
}

void CsvColumn::pass(Routine routine, Index count) {
    survey.numbers += count;
    if (routine == Routine::numbers) survey.only_mark[0] += count;
}

double CsvColumn::code(const Cell& cell) {
    if (cell.text.empty()) return missing_value;
    const bool may_be_value =
        is_trained ? marks_as_values.contains(cell.text) && (cell.quoted || !spelling.needs_quotes) : cell.quoted;
    if (may_be_value || !marks->contains(cell.text)) return categories.code(cell.text);
    if (!is_trained) bare_marks.emplace(cell.text);
    return missing_value;
}

bool CsvColumn::look_as_quantity(const Cell& cell) {
    const auto as_number = [&] { return kind != Kind::dates && survey.look_as_number(cell); };
    const auto as_date = [&] { return kind != Kind::numbers && survey.look_as_date(cell, spelling.date_format); };
    return survey.dates > 0 ? as_date() || as_number() : as_number() || as_date();  // The likelier first.
}

double CsvColumn::first_reading(Cell cell) {
    cell.text = trim_hard_spaces(cell.text);
    if (kind == Kind::text) return code(cell);
    double value = missing_value;
    if (!marks->contains(cell.text)) {
        const std::optional<double> plain = kind == Kind::dates ? std::nullopt : parse_number(cell.text);
        if (plain && fits(*plain, dtype)) {
            survey.look_at_plain_number(cell);
            value = *plain;
        } else if (plain || std::ranges::none_of(cell.text, is_digit) || !look_as_quantity(cell)) {
            survey.words.add(cell);
        }
    }
    if (has_codes && survey.words.count == 0 && survey.quantities() > 0) {
        has_codes = false;
        is_unfinished = !categories.counts().empty();  // Marks in quotes have codes, and prove to be missing numbers.
    }
    if (is_named_as_id && !has_codes && !std::isnan(value)) categories.code(cell.text);
    return has_codes ? code(cell) : value;
}

/// A word after a number is a unit only if the training file had it, or all the numbers do: 5k beside 300 is no 5.
const ColumnSurvey::Sort& CsvColumn::words() const {
    const bool is_unit = is_trained ? survey.unit == spelling.unit : survey.with_word.count == survey.numbers;
    return survey.words.count > 0 || is_unit ? survey.words : survey.with_word;
}

bool CsvColumn::is_text() const {
    if (kind >= Kind::numbers || is_trained) return kind == Kind::text;
    if (kind == Kind::measurements) return words().count > 0 && survey.quantities() == 0;
    if (words().count > 0) return true;
    if (kind == Kind::classes) return survey.formatted + survey.dates + survey.padded.count > 0;
    // Two digits, as in 07, are more often a month or an hour than a code.
    const bool has_codes_of_digits =
        !survey.has_fractions() && survey.padded.first.size() > (kind == Kind::target ? 1U : 2U);
    return has_codes_of_digits || (kind == Kind::target && survey.dates > 0);
}

void CsvColumn::refuse(Index line, std::string cause) {
    if (!fault) fault = {line, std::move(cause)};
}

void CsvColumn::refuse_cell(Index line, std::string_view cell, std::string cause) {
    const bool has_dates = kind == Kind::dates || survey.dates > survey.numbers;
    if (cause.empty()) cause = has_dates ? quote(cell) + " is not a date" : why_not_a_number(cell);
    std::string fix = kind == Kind::feature ? ", leave the column out with --ignore" : "";
    fix += kind <= Kind::classes ? ", read it as text with --categorical," : "";
    fix += " or name the cell in --missing-marks";
    if (is_trained) fix = fmt::format(", as the model needs {} here", has_dates ? "dates" : "numbers");
    refuse(line, fmt::format("{}; correct it{}", cause, fix));
}

void CsvColumn::decide(const ReadOptions& options, const StyleHints& hints) {
    if (is_text()) {
        is_unfinished = !has_codes;
        if (is_unfinished) categories = {};
        return;
    }
    const bool has_dates = kind == Kind::dates || survey.dates > survey.numbers;
    if (words().count > 0) return refuse_cell(words().line, words().first);
    const auto before = std::pair(dates, spelling.decimal);
    has_dates ? decide_dates(options, hints) : decide_numbers(options, hints);

    const ColumnSurvey::Sort& open = has_dates                            ? survey.either_order
                                     : survey.either_with_point.count > 0 ? survey.either_with_point
                                                                          : survey.either_with_comma;
    const std::string_view flag = has_dates ? "--date-order" : "--decimal";
    const std::string_view other = has_dates ? "another order of day and month" : "the other decimal mark";
    const bool changed = has_dates
                             ? before.first > Dates::any_order && before.first != dates && !options.date_order
                             : before.second && before.second != spelling.decimal && !options.decimal && !declared_mark;
    if (changed && ambiguous_before) refuse(0, fmt::format("the rows above were read with {}; give {}", other, flag));
    if (changed && open.count > 0) {
        warnings.push_back(
            {open.line, fmt::format("{} is read with {} than in training, as other cells show; {} overrules that",
                                    quote(open.first), other, flag)});
    }
    ambiguous_before = open.count > 0;
    is_unfinished = is_unfinished || has_codes || has_dates || survey.formatted + survey.dates > 0 ||
                    (spelling.decimal == DecimalMark::comma && survey.has_fractions());
}

void CsvColumn::decide_dates(const ReadOptions& options, const StyleHints& hints) {
    std::optional<Dates> order = survey.order(hints.order);
    if (survey.allows(dates) && (dates == Dates::dotted_time || order != hints.order)) order = dates;
    if (options.date_order && order != Dates::dotted_time)
        order = static_cast<Dates>(static_cast<int>(*options.date_order) + 2);
    if (!order) {
        refuse(survey.either_order.line,
               quote(survey.either_order.first) +
                   " could have the day, the month or the year first; say which with --date-order dmy, mdy or ymd");
    }
    dates = order.value_or(Dates::any_order);
}

void CsvColumn::decide_numbers(const ReadOptions& options, const StyleHints& hints) {
    for (const std::optional<DecimalMark>& mark : {hints.mark, survey.mark(), options.decimal, declared_mark}) {
        if (mark) spelling.decimal = mark;
    }
    const bool doubts_points = hints.points_may_group && survey.either_with_comma.count == 0;
    const ColumnSurvey::Sort& open = doubts_points ? survey.either_with_point : survey.either_with_comma;
    if (!spelling.decimal && open.count > 0) {
        refuse(open.line, quote(open.first) +
                              " could have a decimal mark or a group of thousands; say which with --decimal point or "
                              "--decimal comma");
    }
    if (!spelling.decimal && survey.either_with_point.count > 0) spelling.decimal = DecimalMark::point;
    if (const auto& [count, line, cell] = survey.other_currency; count > 0)
        refuse_cell(line, cell,
                    fmt::format("{} is in another currency than the column's {}", quote(cell), survey.unit));
    if (!is_trained) spelling.unit = survey.unit;
}

double CsvColumn::second_reading(const Cell& cell) {
    const std::string_view text = trim_hard_spaces(cell.text);
    if (is_text()) return code({text, cell.line, cell.quoted});
    if (fault || marks->contains(text)) return missing_value;
    const DecimalMark mark = spelling.decimal.value_or(DecimalMark::point);
    std::string cause;
    if (dates != Dates::none) {
        constexpr std::array firsts = {"day", "month", "year", "hour"};
        const DateReadings readings = read_date(text, spelling.date_format);
        if (!std::isnan(readings[index_of(dates)])) return readings[index_of(dates)];
        if (is_date(readings)) cause = fmt::format("does not have the {} first", firsts[index_of(dates)]);
    } else if (const std::optional<FormattedNumber> number = parse_formatted_number(text, mark)) {
        if (fits(number->value, dtype)) return number->value;
        refuse(cell.line, why_not_a_number(fmt::to_string(number->value)));
    } else {
        cause = fmt::format("is not a number with a decimal {}", decimal_names[static_cast<std::size_t>(mark)]);
    }
    refuse_cell(cell.line, text, cause.empty() ? "" : fmt::format("{} {}, as is taken here", quote(text), cause));
    return missing_value;
}

/// Tells text from numbers that a typo, a placeholder or mixed units have spoilt, by how many of its values are words.
void CsvColumn::check_text() {
    constexpr Index fewest_cells = 5;  // Fewer words may be typos.
    constexpr Index few_values = 10;
    const Index values = std::ssize(categories.counts());
    Index cells = 0;
    Index word_values = 0;
    Index word_cells = 0;
    for (std::size_t i = 0; const std::string& text : categories.spellings()) {
        const Index count = categories.counts()[i++];
        cells += count;
        const std::string_view unit = parse_formatted_number(text).value_or(FormattedNumber{}).unit;
        const bool has_unit = values > few_values && !unit.empty() && (unit.size() > 1 || unit == survey.unit);
        if (has_unit || looks_like_quantity(text)) continue;
        ++word_values;
        word_cells += count;
    }
    const ColumnSurvey::Sort& stray = words();
    const bool are_typos = std::max(word_cells, stray.count) < fewest_cells && kind != Kind::classes;
    const bool is_mostly_words = 2 * word_values >= values && 2 * word_cells >= cells;
    const bool is_text = are_typos ? is_mostly_words : few_values * std::max<Index>(word_values, 1) >= values;
    if (stray.count > 0 && !is_text) {
        refuse_cell(stray.line, stray.first);
    } else if (kind == Kind::classes && word_values == 0 && categories.are_identifiers()) {
        refuse(0, "nearly all of its values differ, so they are no classes; choose another with --target");
    } else if (stray.count > 0 && !is_mostly_words) {
        warnings.push_back(
            {stray.line, fmt::format("it has {} among its numbers, so it is read as text", quote(stray.first))});
    } else if (stray.count == 0 && kind == Kind::feature) {
        warnings.push_back({survey.padded.line, fmt::format("{} starts with a zero, so the column is read as codes",
                                                            quote(survey.padded.first))});
    }
}

std::vector<std::string> CsvColumn::finish(MutableMatrixView codes) {
    if (!is_text()) return {};
    if (kind != Kind::text) check_text();
    const std::vector<std::string>& found = categories.spellings();
    std::vector<std::string> values = is_trained ? found : categories.values(spelling.exact);
    const std::vector<Index> indices = translation(found, values);
    renumber(codes, indices);
    for (std::size_t i = 0; i < found.size(); ++i) {
        if (found[i] == values[indices[i]]) continue;
        const Index others = std::ssize(found) - std::ssize(values) - 1;
        warnings.push_back({0, fmt::format("{} is taken for {}{}{}", quote(found[i]), quote(values[indices[i]]),
                                           others > 0 ? ", and so for " + count_of(others, "more spelling") : "",
                                           spelling.exact ? "" : "; --categorical keeps case apart")});
        break;
    }
    for (const std::string& mark : bare_marks) {
        spelling.needs_quotes = spelling.needs_quotes || std::ranges::binary_search(values, mark);
        if (std::ranges::all_of(mark, is_letter) && !values.empty())
            warnings.push_back(
                {0, quote(mark) + " is taken for a missing cell; if it is a value, give --missing-marks ''"});
    }
    return values;
}

StyleHints decide_styles(std::span<CsvColumn> columns, const ReadOptions& options, StyleHints hints) {
    // A column that is written as it was in training says nothing new of the file.
    std::set<DecimalMark> marks;
    std::set<Dates> orders;
    for (const CsvColumn& column : columns) {
        if (column.is_text() || column.declared_mark) continue;
        if (const auto mark = column.survey.mark(); mark && mark != column.spelling.decimal) marks.insert(*mark);
        const Dates order = column.survey.order(Dates::any_order).value_or(Dates::any_order);
        if (order > Dates::any_order && order != Dates::dotted_time && !column.survey.allows(column.dates))
            orders.insert(order);
    }
    if (marks.size() == 1) hints.mark = *marks.begin();
    if (orders.size() == 1) hints.order = *orders.begin();
    for (CsvColumn& column : columns) column.decide(options, hints);
    return hints;
}

std::vector<std::vector<double>> read_cells(const Schema& model, std::span<const std::vector<std::string>> cells,
                                            std::vector<std::string>& warnings) {
    if (cells.size() != model.columns.size()) throw InvalidArgument("the model needs a list of cells for each column");
    const MissingMarks marks(model.missing_marks);
    std::vector<CsvColumn> columns;
    for (const InputColumn& column : model.columns) columns.emplace_back(CsvColumn{&marks}).follow(column);
    std::vector<std::vector<double>> values = read_strings(columns, cells, {}, {});
    for (std::size_t i = 0; const CsvColumn& column : columns) {
        const InputColumn& trained = model.columns[i];
        const auto told = [&](const Remark& remark) { return remark.text.substr(0, remark.text.rfind("; ")); };
        if (column.fault) {
            throw InvalidArgument(fmt::format("column {} held {} in training: {}", quote(trained.name),
                                              column.kind == Kind::dates ? "dates" : "numbers", told(*column.fault)));
        }
        for (const Remark& remark : column.warnings)
            warnings.push_back(fmt::format("column {}: {}", quote(trained.name), told(remark)));
        if (column.categories.overflowed())
            throw InvalidArgument(fmt::format("column {}: {}", quote(trained.name), too_many_values()));
        std::vector<double>& column_values = values[i++];
        if (column.is_text())
            renumber({column_values.data(), std::ssize(column_values), 1},
                     translation(column.categories.spellings(), trained.categories));
    }
    return values;
}

std::vector<double> read_numbers(const Frame& frame, const KeptColumn& kept, std::span<const Index> lines,
                                 const ReadOptions& options) {
    const MissingMarks marks(chosen_marks(options));
    CsvColumn column{.marks = &marks, .kind = Kind::numbers};
    std::vector<double> values = read_strings({&column, 1}, {&kept.cells, 1}, options, frame.style).front();
    if (!column.fault) return values;
    fail_at(frame.source, lines[column.fault->line - 1],
            fmt::format("column {}: {}", quote(kept.name), column.fault->text));
}

}  // namespace mercer::io
