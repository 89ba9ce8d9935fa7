#include "io/stored_model.hpp"

#include <fmt/format.h>

#include <utility>

#include "io/codec.hpp"
#include "io/files.hpp"
#include "io/format.hpp"
#include "io/json.hpp"
#include "io/text.hpp"
#include "mercer/model_file.hpp"

namespace mercer {
namespace io {
namespace {

constexpr Index format_version = 1;

/// A sound file that this version cannot use, as opposed to a damaged one.
class Unsupported : public FormatError {
public:
    using FormatError::FormatError;
};

std::string checksum_of(const Archive& archive) { return fmt::format("crc32:{:08x}", archive.checksum("checksum")); }

void check(const StoredModel& stored) {
    validate(stored.schema);
    std::visit([&]<class Model>(const Model& model) { Codec<Model>::check(model, stored.schema); }, stored.model);
    parse_object(stored.parameters, "the text of the parameters");
    parse_object(stored.extras, "the text of the extras");
}

template <std::size_t Alternative = 0>
AnyModel read_model(const Archive& archive) {
    const std::string& kind = archive.text("kind");
    if constexpr (Alternative < std::variant_size_v<AnyModel>) {
        using Reader = Codec<std::variant_alternative_t<Alternative, AnyModel>>;
        return kind == Reader::kind ? Reader::read(archive) : read_model<Alternative + 1>(archive);
    } else {
        throw Unsupported(fmt::format("Mercer {} knows no model of kind {}; upgrade it", version(), quote(kind)));
    }
}

StoredModel read_stored(const Archive& archive) {
    if (!archive.has_text("format") || archive.text("format") != "mercer") {
        throw Unsupported("this is a safetensors file, but not a Mercer model");
    }
    // Before the checksum, which a later format may compute differently.
    const Index found = parse_integer(archive.text("format_version")).value_or(0);
    if (found > format_version) {
        throw Unsupported(fmt::format("the file has format version {}, and Mercer {} reads up to {}; upgrade it", found,
                                      version(), format_version));
    }
    if (archive.text("checksum") != checksum_of(archive)) throw FormatError("its checksum does not match");
    StoredModel stored{read_model(archive), Codec<Schema>::read(archive), archive.text("parameters"),
                       archive.text("extras")};
    check(stored);
    return stored;
}

}  // namespace

std::string_view kind_of(const AnyModel& model) {
    return std::visit([]<class Model>(const Model&) { return Codec<Model>::kind; }, model);
}

void save_model(const StoredModel& stored, const std::filesystem::path& path) {
    try {
        check(stored);
        Archive archive;
        archive.put_text("format", "mercer");
        archive.put_text("format_version", std::to_string(format_version));
        archive.put_text("kind", std::string(kind_of(stored.model)));
        archive.put_text("parameters", stored.parameters);
        archive.put_text("extras", stored.extras);
        Codec<Schema>::write(stored.schema, archive);
        std::visit([&]<class Model>(const Model& model) { Codec<Model>::write(model, archive); }, stored.model);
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

}  // namespace io

template <class Model>
Loaded<Model> load(const std::filesystem::path& path) {
    io::StoredModel stored = io::load_model(path);
    if (!std::holds_alternative<Model>(stored.model)) {
        throw FormatError(fmt::format("{}: the model is of kind {}, not {}", io::source_name(path),
                                      io::kind_of(stored.model), io::Codec<Model>::kind));
    }
    return {std::get<Model>(std::move(stored.model)), Encoding(std::move(stored.schema))};
}

template Loaded<SvcModel> load(const std::filesystem::path& path);

}  // namespace mercer
