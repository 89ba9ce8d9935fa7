#include "estimators/codecs/stored_model.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "io/files.hpp"
#include "io/table/format.hpp"
#include "io/table/schema_codec.hpp"
#include "io/text/text.hpp"
#include "mercer/context.hpp"

namespace mercer::io {
namespace {

/// A file states the lowest version that reads it rightly: 1, unless its codec says otherwise.
constexpr Index format_version = 2;

/// A sound file that this version cannot use, as opposed to a damaged one.
class Unsupported : public FormatError {
public:
    using FormatError::FormatError;
};

std::string checksum_of(const Archive& archive) { return fmt::format("crc32:{:08x}", archive.checksum("checksum")); }

void check(const StoredModel& stored) {
    validate(stored.schema);
    const Signature model = signature_of(stored.model);
    if (model.features != feature_count(stored.schema)) {
        throw InvalidArgument(fmt::format("the model takes {} features, and its column encoding gives {}",
                                          model.features, feature_count(stored.schema)));
    }
    const Index labels = std::ssize(stored.schema.target.labels);
    if (labels > 0 && !model.classes.empty() && (model.classes.front() < 0 || model.classes.back() >= labels)) {
        throw InvalidArgument(fmt::format("the model's classes must number its {} text labels from 0", labels));
    }
    parse_object(stored.parameters, "the text of the parameters");
    parse_object(stored.extras, "the text of the extras");
}

Archive archive_of(const AnyModel& model) {
    Archive archive;
    archive.put_text("format", "mercer");
    archive.put_text("format_version", "1");
    archive.put_text("kind", std::string(kind_of(model)));
    codec_of(model.type()).write(model, archive);
    return archive;
}

AnyModel read_model(const Archive& archive) {
    const std::string& kind = archive.text("kind");
    if (const Codec* codec = find_codec(kind)) return codec->read(archive);
    throw Unsupported(fmt::format("Mercer {} knows no model of kind {}; upgrade it", version(), quote(kind)));
}

void check_format(const Archive& archive) {
    if (!archive.has_text("format") || archive.text("format") != "mercer") {
        throw Unsupported("this is a safetensors file, but not a Mercer model");
    }
    const Index found = parse_integer(archive.text("format_version")).value_or(0);
    if (found > format_version) {
        throw Unsupported(fmt::format("the file has format version {}, and Mercer {} reads up to {}; upgrade it", found,
                                      version(), format_version));
    }
}

StoredModel read_stored(const Archive& archive) {
    check_format(archive);  // Before the checksum, which a later format may compute differently.
    if (archive.text("checksum") != checksum_of(archive)) throw FormatError("its checksum does not match");
    StoredModel stored{read_model(archive), read_schema(archive), archive.text("parameters"), archive.text("extras")};
    check(stored);
    return stored;
}

}  // namespace

Signature signature_of(const AnyModel& model) { return codec_of(model.type()).signature(model); }

Schema plain_schema(const AnyModel& model) {
    const Signature signature = signature_of(model);
    return plain_schema(signature.features, signature.dtype);
}

void save_model(const StoredModel& stored, const std::filesystem::path& path) {
    try {
        check(stored);
        Archive archive = archive_of(stored.model);
        archive.put_text("parameters", stored.parameters);
        archive.put_text("extras", stored.extras);
        write_schema(stored.schema, archive);
        archive.put_text("checksum", checksum_of(archive));
        archive.write(path);
    } catch (const FormatError& error) {
        throw InvalidArgument(error.what());
    } catch (const Json::type_error&) {
        throw InvalidArgument("a name, category or label is not UTF-8");
    }
}

StoredModel parse_model(std::string_view bytes, const std::string& source) {
    if (!is_safetensors(bytes)) {
        throw FormatError(source + (bytes.empty() ? ": the file is empty" : ": this is not a Mercer model file"));
    }
    const auto damaged = [&](std::string_view why) {
        return FormatError(fmt::format("{}: the model file is damaged: {}; copy or train it again", source, why));
    };
    try {
        return read_stored(Archive::parse(bytes));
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

StoredModel load_model(const std::filesystem::path& path) { return parse_model(read_file(path), source_name(path)); }

StoredModel load_model(const std::filesystem::path& path, const std::type_info& type) {
    StoredModel stored = load_model(path);
    if (stored.model.type() == type) return stored;
    throw FormatError(fmt::format("{}: the model is of kind {}, not {}", source_name(path), kind_of(stored.model),
                                  fmt::join(codec_of(type).kinds, " or ")));
}

std::string pack_model(const AnyModel& model) { return archive_of(model).bytes(); }

AnyModel unpack_model(std::string_view bytes) {
    const Archive archive = Archive::parse(bytes);
    check_format(archive);
    return read_model(archive);
}

}  // namespace mercer::io
