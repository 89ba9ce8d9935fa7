#include <fmt/format.h>

#include <algorithm>

#include "io/archive/json.hpp"
#include "io/table/schema_codec.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

template <class Enum>
Enum from_name(std::span<const std::string_view> names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw FormatError(fmt::format("its encoding has the unknown value {}", quote(name)));
    return static_cast<Enum>(found - names.begin());
}

/// Only what is set, which keeps the file of a wide model small.
Json json_of(const Spelling& spelling) {
    Json json = Json::object();
    if (spelling.decimal) json["decimal"] = decimal_names[static_cast<std::size_t>(*spelling.decimal)];
    if (!spelling.unit.empty()) json["unit"] = spelling.unit;
    if (!spelling.date_format.empty()) json["date_format"] = spelling.date_format;
    if (spelling.exact) json["exact"] = true;
    if (spelling.needs_quotes) json["needs_quotes"] = true;
    return json;
}

Spelling spelling_from(const Json& json) {
    const std::string decimal = json.value("decimal", "");
    return {decimal.empty() ? std::nullopt : std::optional(from_name<DecimalMark>(decimal_names, decimal)),
            json.value("unit", ""), json.value("date_format", ""), json.value("exact", false),
            json.value("needs_quotes", false)};
}

}  // namespace

void write_schema(const Schema& schema, Archive& archive) {
    Json names = Json::array();
    Json categories = Json::array();
    Json dates = Json::array();
    Json spellings = Json::array();
    std::vector<Index> positions;
    for (const InputColumn& column : schema.columns) {
        names.push_back(column.name);
        categories.push_back(column.categories);
        dates.push_back(dates_names[static_cast<std::size_t>(column.dates)]);
        spellings.push_back(json_of(column.spelling));
        positions.push_back(column.position);
    }
    const TargetColumn& target = schema.target;
    const Json encoding = {{"names", names},
                           {"categories", categories},
                           {"dates", dates},
                           {"spellings", spellings},
                           {"missing_marks", schema.missing_marks ? Json(*schema.missing_marks) : Json()},
                           {"target",
                            {{"name", target.name},
                             {"position", target.position},
                             {"labels", target.labels},
                             {"classes", target.classes},
                             {"spelling", json_of(target.spelling)},
                             {"offset", target.offset},
                             {"scale", target.scale}}},
                           {"named", schema.named},
                           {"width", schema.width},
                           {"first_index", schema.first_index ? Json(*schema.first_index) : Json()},
                           {"dtype", dtype_names[static_cast<std::size_t>(schema.dtype)]},
                           {"missing", missing_names[static_cast<std::size_t>(schema.missing)]}};
    archive.put_text("encoding", encoding.dump());
    archive.put_integers("encoding.positions", positions);
    archive.put_reals("encoding.means", schema.means);
    archive.put_reals("encoding.offsets", schema.offsets);
    archive.put_reals("encoding.factors", schema.factors);
}

Schema read_schema(const Archive& archive) {
    const Json encoding = parse_object(archive.text("encoding"), "its encoding");
    Schema schema;
    for (const Index position : archive.integers("encoding.positions")) {
        const std::size_t i = schema.columns.size();
        schema.columns.push_back({encoding.at("names").at(i).get<std::string>(), position,
                                  encoding.at("categories").at(i).get<std::vector<std::string>>(),
                                  from_name<Dates>(dates_names, encoding.at("dates").at(i).get<std::string>())});
        if (encoding.contains("spellings"))
            schema.columns.back().spelling = spelling_from(encoding.at("spellings").at(i));
    }
    const Json& target = encoding.at("target");
    schema.target.spelling = spelling_from(target.value("spelling", Json::object()));
    schema.target.classes = target.value("classes", std::vector<double>());
    if (const Json marks = encoding.value("missing_marks", Json()); !marks.is_null())
        marks.get_to(schema.missing_marks.emplace());
    target.at("name").get_to(schema.target.name);
    target.at("position").get_to(schema.target.position);
    target.at("labels").get_to(schema.target.labels);
    target.at("offset").get_to(schema.target.offset);
    target.at("scale").get_to(schema.target.scale);
    encoding.at("named").get_to(schema.named);
    encoding.at("width").get_to(schema.width);
    if (const Json& first = encoding.at("first_index"); !first.is_null()) schema.first_index = first.get<int>();
    schema.dtype = from_name<DType>(dtype_names, encoding.at("dtype").get<std::string>());
    schema.missing = from_name<Missing>(missing_names, encoding.at("missing").get<std::string>());
    schema.means = archive.reals("encoding.means");
    schema.offsets = archive.reals("encoding.offsets");
    schema.factors = archive.reals("encoding.factors");
    return schema;
}

}  // namespace mercer::io
