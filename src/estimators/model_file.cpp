#include "estimators/model_file.hpp"

#include <cmath>
#include <utility>

#include "estimators/front_end.hpp"
#include "estimators/trainer.hpp"
#include "io/archive/json.hpp"
#include "io/files.hpp"
#include "io/table/format.hpp"
#include "io/table/schema_codec.hpp"
#include "io/text/text.hpp"

namespace mercer::estimators {
namespace {

using io::Archive;
using io::Json;

/// The highest that this version reads. A file states the lowest version that reads it rightly.
constexpr Index format_version = 2;

/// A sound file that this version cannot use, as opposed to a damaged one.
class Unsupported : public FormatError {
public:
    using FormatError::FormatError;
};

/// JSON has no infinity, so that is written as the text "inf".
Json to_json(const Value& value) {
    return io::json_of<Json>(value,
                             [](double real) { return std::isinf(real) ? Json(fmt::to_string(real)) : Json(real); });
}

// NOLINTBEGIN(misc-no-recursion): values nest, to the depth that `parse_object` allows.
Value from_json(const Json& json) {
    constexpr std::size_t most_fields = 100'000;
    if (json.is_boolean()) return json.get<bool>();
    if (json.is_number_integer()) return json.get<Index>();
    if (json.is_number()) return json.get<double>();
    if (json == "inf" || json == "-inf") return json == "inf" ? infinity : -infinity;
    if (json.is_string()) return json.get<std::string>();
    if (json.is_null()) return {};
    if (json.is_array()) {
        Value::List list;
        for (const Json& item : json) list.push_back(from_json(item));
        return list;
    }
    if (json.size() > most_fields) throw FormatError("its header has too many fields");
    Record record;
    for (const auto& [name, item] : json.items()) record.set(name, from_json(item));
    return record;
}

// NOLINTEND(misc-no-recursion)

Record read_record(const Archive& archive, const std::string& name) {
    return from_json(io::parse_object(archive.text(name), "its " + name)).record();
}

std::string checksum_of(const Archive& archive) { return fmt::format("crc32:{:08x}", archive.checksum("checksum")); }

Archive archive_of(const Model& model) {
    const PartList parts = model.parts();
    Archive archive;
    archive.put_text("format", "mercer");
    archive.put_text("format_version", std::to_string(parts.format_version));
    archive.put_text("kind", std::string(model.signature().kind));
    archive.put_text("model", to_json(parts.scalars).dump());
    for (const auto& named : parts.arrays) {
        const auto put = [&]<class Array>(const Array& array) {
            if constexpr (std::is_same_v<Array, Matrix>) {
                archive.put_matrix(named.first, array);
            } else if constexpr (std::is_same_v<typename Array::value_type, double>) {
                archive.put_reals(named.first, array);
            } else {
                archive.put_integers(named.first, std::vector<Index>(array.begin(), array.end()));
            }
        };
        std::visit(put, named.second);
    }
    return archive;
}

void check_format(const Archive& archive) {
    if (!archive.has_text("format") || archive.text("format") != "mercer") {
        throw Unsupported("this is a safetensors file, but not a Mercer model");
    }
    const Index found = io::parse_integer(archive.text("format_version")).value_or(0);
    if (found > format_version) {
        throw Unsupported(fmt::format("the file has format version {}, and Mercer {} reads up to {}; upgrade it", found,
                                      version(), format_version));
    }
}

ModelPointer read_model(const Archive& archive) {
    const std::string& name = archive.text("kind");
    if (const Kind* kind = find_kind(name)) return kind->read({archive, name, read_record(archive, "model")});
    throw Unsupported(fmt::format("Mercer {} knows no model of kind {}; upgrade it", version(), io::quote(name)));
}

Estimator read_estimator(const Archive& archive) {
    check_format(archive);  // Before the checksum, which a later format may compute differently.
    if (archive.text("checksum") != checksum_of(archive)) throw FormatError("its checksum does not match");
    const ModelPointer model = read_model(archive);
    auto loaded = std::make_shared<Estimator::Impl>(model->with_parameters(read_record(archive, "parameters")),
                                                    Encoding(io::read_schema(archive)));
    loaded->extras = read_record(archive, "extras");
    return Estimator(std::move(loaded));
}

}  // namespace

const Value& PartReader::scalar(const std::string& name) const {
    if (!scalars.contains(name)) throw FormatError(fmt::format("its model lacks the field '{}'", name));
    return scalars[name];
}

void PartReader::operator()(const std::string& name, std::optional<double>& number) const {
    if (!scalars[name].is_null()) number = scalars[name].number();
}

void PartReader::operator()(const std::string& name, std::vector<std::int32_t>& array) const {
    for (const Index value : archive.integers(name)) {
        if (!std::in_range<std::int32_t>(value)) throw FormatError(fmt::format("'{}' has a value out of range", name));
        array.push_back(static_cast<std::int32_t>(value));
    }
}

Estimator parse_model(std::string_view bytes, const std::string& source) {
    if (!io::is_safetensors(bytes)) {
        throw FormatError(source + (bytes.empty() ? ": the file is empty" : ": this is not a Mercer model file"));
    }
    const auto damaged = [&](std::string_view why) {
        return FormatError(fmt::format("{}: the model file is damaged: {}; copy or train it again", source, why));
    };
    try {
        return read_estimator(Archive::parse(bytes));
    } catch (const Unsupported& error) {
        throw FormatError(fmt::format("{}: {}", source, error.what()));
    } catch (const FormatError& error) {
        throw damaged(error.what());
    } catch (const InvalidArgument& error) {
        throw damaged(error.what());
    } catch (const Json::exception&) {
        throw damaged("a field of its header is missing or of the wrong type");
    }
}

std::string pack_model(const Model& model) { return archive_of(model).bytes(); }

ModelPointer unpack_model(std::string_view bytes) {
    const Archive archive = Archive::parse(bytes);
    check_format(archive);
    return read_model(archive);
}

}  // namespace mercer::estimators

namespace mercer {

void save(const Estimator& estimator, const std::filesystem::path& path) try {
    io::Archive archive = estimators::archive_of(*estimator.impl().model);
    archive.put_text("parameters", estimators::to_json(estimator.impl().model->parameters()).dump());
    archive.put_text("extras", estimators::to_json(estimator.impl().extras).dump());
    io::write_schema(estimator.encoding().impl(), archive);
    archive.put_text("checksum", estimators::checksum_of(archive));
    archive.write(path);
} catch (const FormatError& error) {
    throw InvalidArgument(error.what());
} catch (const io::Json::type_error&) {
    throw InvalidArgument("a name, category or label is not UTF-8");
}

Estimator load(const std::filesystem::path& path) {
    return estimators::parse_model(io::read_file(path), io::source_name(path));
}

}  // namespace mercer
