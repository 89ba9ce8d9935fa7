#include "io/csv/csv_columns.hpp"

#include <algorithm>
#include <cmath>

#include "io/limits.hpp"
#include "io/table/frame.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"

namespace mercer::io {

double Categories::code(std::string_view cell) {
    if (overflowed_ || is_missing(cell)) return missing_value;
    ++cells_;
    if (const auto found = codes_.find(cell); found != codes_.end()) return static_cast<double>(found->second);
    overflowed_ = count() == limits::categories;
    return overflowed_ ? missing_value : static_cast<double>(codes_.emplace(cell, count()).first->second);
}

bool Categories::are_identifiers() const {
    constexpr Index fewest = 10;
    constexpr double distinct_share = 0.9;
    return cells_ >= fewest && static_cast<double>(count()) > distinct_share * static_cast<double>(cells_);
}

bool Categories::are_quantities() const {
    const auto quantities = std::ranges::count_if(codes_, [](const auto& category) {
        return parse_number(category.first) || looks_like_quantity(category.first);
    });
    return 2 * quantities > count();
}

std::vector<std::string> Categories::sorted(MutableMatrixView codes) const {
    std::vector<std::string> texts;
    texts.reserve(codes_.size());
    for (const auto& [text, number] : codes_) texts.push_back(text);
    std::ranges::sort(texts);
    std::vector<double> ranks(texts.size());
    for (std::size_t rank = 0; rank < texts.size(); ++rank) ranks[codes_.at(texts[rank])] = static_cast<double>(rank);
    for (Index row = 0; !texts.empty() && row < codes.rows(); ++row) {
        if (!std::isnan(codes(row, 0))) set_cell(codes, row, 0, ranks[static_cast<std::size_t>(codes(row, 0))]);
    }
    return texts;
}

bool CsvColumn::is_text() const {
    if (declared != Kind::unknown) return declared == Kind::text;
    return !refuses_text && survey.words().count > 0 && survey.words().count >= survey.quantities();
}

Dates CsvColumn::dates() const {
    if (!style || !style->dates) return Dates::none;
    if (!survey.has_order()) return Dates::any_order;
    return style->order == DateOrder::day_first ? Dates::day_first : Dates::month_first;
}

double CsvColumn::first_reading(std::string_view cell, Index line, DType dtype) {
    if (declared == Kind::text) return categories.code(cell);
    const double value = survey.look(cell, line, dtype);
    has_codes = has_codes || (declared == Kind::unknown && survey.words().count > 0 && survey.quantities() == 0);
    return has_codes ? categories.code(cell) : value;
}

void CsvColumn::decide(const ReadOptions& options, StyleHints hints) {
    if (is_text()) {
        is_unfinished = declared != Kind::text && !has_codes;
        return;
    }
    const bool dates = declared == Kind::unknown ? survey.has_dates() : declared == Kind::dates;
    if (const ColumnSurvey::Sort& words = survey.words(); words.count > 0) {
        throw CellFault{words.line, CellStyle{.dates = dates}.why_not(words.first), true};
    }
    if (!hints.order) hints.order = trained_order;
    const CellStyle found = survey.style(dates, options, hints);
    if (style && *style != found && ambiguous_before) {
        throw CellFault{0, dates ? "the rows above were read with day and month in the other order; give --date-order"
                                 : "the rows above were read with the other decimal mark; give --decimal"};
    }
    style = found;
    ambiguous_before = survey.has_ambiguous_cells();
    is_unfinished = !survey.is_plain(found);
}

double CsvColumn::second_reading(std::string_view cell, Index line, DType dtype) {
    if (!style) return categories.code(cell);
    if (is_missing(cell)) return missing_value;
    const std::optional<double> value = style->read(cell);
    if (!value || !fits(*value, dtype)) throw CellFault{line, style->why_not(cell), true};
    return *value;
}

std::vector<double> read_quantities(std::span<const std::string> cells, Dates dates) try {
    CsvColumn column{.declared = dates == Dates::none ? CsvColumn::Kind::numbers : CsvColumn::Kind::dates,
                     .trained_order = order_of(dates)};
    for (const std::string& cell : cells) column.first_reading(cell, 1, DType::float64);
    column.decide({}, {});
    std::vector<double> values;
    for (const std::string& cell : cells) values.push_back(column.second_reading(cell, 1, DType::float64));
    return values;
} catch (const CellFault& fault) {
    throw InvalidArgument(fault.cause.substr(0, fault.cause.find("; say which")));
}

}  // namespace mercer::io
