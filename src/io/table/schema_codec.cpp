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

}  // namespace

void write_schema(const Schema& schema, Archive& archive) {
    Json names = Json::array();
    Json categories = Json::array();
    Json dates = Json::array();
    std::vector<Index> positions;
    for (const InputColumn& column : schema.columns) {
        names.push_back(column.name);
        categories.push_back(column.categories);
        dates.push_back(dates_names[static_cast<std::size_t>(column.dates)]);
        positions.push_back(column.position);
    }
    const TargetColumn& target = schema.target;
    const Json encoding = {{"names", names},
                           {"categories", categories},
                           {"dates", dates},
                           {"target",
                            {{"name", target.name},
                             {"position", target.position},
                             {"labels", target.labels},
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
    }
    const Json& target = encoding.at("target");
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
