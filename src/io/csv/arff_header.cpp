// Weka's ARFF: "@relation NAME", an "@attribute NAME TYPE" for each column, and "@data" above the rows.

#include <fmt/format.h>

#include "io/csv/csv_layout.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

void add_attribute(std::string_view declaration, Index line, CsvLayout& layout) {
    const std::string& source = layout.columns.source;
    const std::optional<std::string> name = take_arff_word(declaration, " \t{");
    declaration = trim(declaration);
    if (!name || name->empty() || declaration.empty()) fail_at(source, line, "an @attribute needs a name and a type");

    // A sparse row leaves out zeros, and for a nominal attribute its first value.
    std::string& absent = layout.dialect.absent_cells.emplace_back();
    Attribute& attribute = layout.attributes.emplace_back();
    if (declaration.starts_with('{')) {
        attribute.type = Attribute::Type::nominal_integers;
        for (; declaration.find_first_of("{,") == 0; declaration = trim(declaration)) {
            const bool is_first = declaration.starts_with('{');
            declaration.remove_prefix(1);
            const std::string value = take_arff_word(declaration, ",}").value_or("");
            if (is_first) absent = value;
            if (!parse_integer(value)) attribute.type = Attribute::Type::nominal;
        }
    } else if (const std::string type = to_lower(take_word(declaration)); type == "string") {
        attribute.type = Attribute::Type::string;
    } else if (type == "date") {
        attribute = {Attribute::Type::date, take_arff_word(declaration, "%").value_or("")};
    } else if (type == "numeric" || type == "real" || type == "integer") {
        absent = '0';
    } else {
        fail_at(
            source, line,
            fmt::format("the type {} is not one of numeric, real, integer, string, date and {{values}}", quote(type)));
    }
    layout.columns.names.push_back(*name);
    require_few_columns(source, std::ssize(layout.attributes));
}

}  // namespace

CsvLayout read_arff_header(TextStream& stream) {
    CsvLayout layout{.dialect = {.arff = true},
                     .columns = {.source = stream.input().source(), .names = {}, .named = true}};
    const std::string& source = layout.columns.source;
    while (!stream.is_spent()) {
        std::string_view rest = stream.window();
        const Index line = stream.line();
        std::string_view text = take_line(rest);
        const std::string keyword = to_lower(take_word(text));
        if (keyword == "@attribute") {
            if (layout.first_line == 0) layout.first_line = line;
            add_attribute(text, line, layout);
        } else if (keyword == "@data" && !layout.attributes.empty()) {
            layout.data_line = line + 1;
            layout.columns.names = column_names(layout.columns.names);
            return layout;
        } else if (keyword.starts_with('@') && keyword != "@relation") {
            fail_at(source, line, quote(keyword) + " stands where an @attribute is needed");
        }
        stream.advance_to(rest, line + 1);
        if (rest.empty()) stream.extend();
    }
    throw FormatError(source + ": the ARFF header has no @data line");
}

}  // namespace mercer::io
