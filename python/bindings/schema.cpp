#include "schema.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstddef>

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

}  // namespace

DType parse_dtype(const std::string& name) { return parse<DType>(io::dtype_names, name); }
io::Dates parse_dates(const std::string& name) { return parse<io::Dates>(io::dates_names, name); }
Missing parse_missing(const std::string& name) { return parse<Missing>(io::missing_names, name); }

nb::dict schema_to_dict(const io::Schema& schema) {
    nb::list columns;
    for (const io::InputColumn& column : schema.columns) {
        const nb::dict entry;
        entry["name"] = column.name;
        entry["position"] = column.position;
        entry["categories"] = column.categories;
        entry["dates"] = std::string(io::dates_names.at(static_cast<std::size_t>(column.dates)));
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
    return dict;
}

io::Schema schema_from_dict(const nb::dict& dict) {
    io::Schema schema;
    for (const nb::handle entry : nb::cast<nb::list>(dict["columns"])) {
        io::InputColumn& column = schema.columns.emplace_back();
        read(entry, "name", column.name);
        read(entry, "position", column.position);
        read(entry, "categories", column.categories);
        column.dates = parse_dates(nb::cast<std::string>(entry["dates"]));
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
    io::validate(schema);
    return schema;
}

}  // namespace mercer::python
