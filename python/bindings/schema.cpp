#include "schema.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstddef>

#include "arrays.hpp"
#include "mercer/error.hpp"

namespace mercer::python {
namespace {

template <class Enum, class Names>
Enum parse(const Names& names, const std::string& name) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) throw InvalidArgument("unknown name '" + name + "'");
    return static_cast<Enum>(found - names.begin());
}

template <class T>
void read(nb::handle dict, const char* key, T& value) {
    value = nb::cast<T>(dict[key]);
}

nb::dict spelling_to_dict(const io::Spelling& spelling) {
    nb::dict dict;
    dict["decimal"] =
        spelling.decimal ? std::string(io::decimal_names.at(static_cast<std::size_t>(*spelling.decimal))) : "";
    dict["unit"] = spelling.unit;
    dict["date_format"] = spelling.date_format;
    dict["exact"] = spelling.exact;
    dict["needs_quotes"] = spelling.needs_quotes;
    return dict;
}

/// A pickle of 0.1.0 has none.
io::Spelling spelling_in(nb::handle parent, const char* key) {
    io::Spelling spelling;
    if (!nb::cast<nb::dict>(parent).contains(key)) return spelling;
    const nb::object dict = parent[key];
    if (const auto decimal = nb::cast<std::string>(dict["decimal"]); !decimal.empty())
        spelling.decimal = parse<DecimalMark>(io::decimal_names, decimal);
    read(dict, "unit", spelling.unit);
    read(dict, "date_format", spelling.date_format);
    read(dict, "exact", spelling.exact);
    read(dict, "needs_quotes", spelling.needs_quotes);
    return spelling;
}

}  // namespace

DType parse_dtype(const std::string& name) { return parse<DType>(io::dtype_names, name); }
Missing parse_missing(const std::string& name) { return parse<Missing>(io::missing_names, name); }

nb::any schema_to_dict(const io::Schema& schema) {
    nb::list columns;
    for (const io::InputColumn& column : schema.columns) {
        const nb::dict entry;
        entry["name"] = column.name;
        entry["position"] = column.position;
        entry["categories"] = column.categories;
        entry["dates"] = std::string(io::dates_names.at(static_cast<std::size_t>(column.dates)));
        entry["spelling"] = spelling_to_dict(column.spelling);
        columns.append(entry);
    }
    nb::dict dict;
    dict["columns"] = columns;
    dict["target_name"] = schema.target.name;
    dict["target_position"] = schema.target.position;
    dict["labels"] = schema.target.labels;
    dict["target_offset"] = schema.target.offset;
    dict["target_scale"] = schema.target.scale;
    dict["named"] = schema.named;
    dict["width"] = schema.width;
    dict["first_index"] = schema.first_index;
    dict["dtype"] = std::string(io::dtype_names.at(static_cast<std::size_t>(schema.dtype)));
    dict["missing"] = std::string(io::missing_names.at(static_cast<std::size_t>(schema.missing)));
    dict["means"] = schema.means;
    dict["offsets"] = schema.offsets;
    dict["factors"] = schema.factors;
    dict["target_spelling"] = spelling_to_dict(schema.target.spelling);
    dict["classes"] = schema.target.classes;
    dict["missing_marks"] = schema.missing_marks;
    return untyped(dict);
}

io::Schema schema_from_dict(nb::handle dict) {
    io::Schema schema;
    for (const nb::handle entry : nb::cast<nb::list>(dict["columns"])) {
        io::InputColumn& column = schema.columns.emplace_back();
        read(entry, "name", column.name);
        read(entry, "position", column.position);
        read(entry, "categories", column.categories);
        column.dates = parse<io::Dates>(io::dates_names, nb::cast<std::string>(entry["dates"]));
        column.spelling = spelling_in(entry, "spelling");
    }
    read(dict, "target_name", schema.target.name);
    read(dict, "target_position", schema.target.position);
    read(dict, "labels", schema.target.labels);
    read(dict, "target_offset", schema.target.offset);
    read(dict, "target_scale", schema.target.scale);
    read(dict, "named", schema.named);
    read(dict, "width", schema.width);
    read(dict, "first_index", schema.first_index);
    schema.dtype = parse_dtype(nb::cast<std::string>(dict["dtype"]));
    schema.missing = parse_missing(nb::cast<std::string>(dict["missing"]));
    read(dict, "means", schema.means);
    read(dict, "offsets", schema.offsets);
    read(dict, "factors", schema.factors);
    schema.target.spelling = spelling_in(dict, "target_spelling");
    if (nb::cast<nb::dict>(dict).contains("classes")) read(dict, "classes", schema.target.classes);
    if (nb::cast<nb::dict>(dict).contains("missing_marks")) read(dict, "missing_marks", schema.missing_marks);
    io::validate(schema);
    return schema;
}

}  // namespace mercer::python
