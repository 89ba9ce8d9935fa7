#pragma once

#include <any>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "estimators/codecs/stored_model.hpp"
#include "io/archive/archive.hpp"
#include "mercer/model_file.hpp"

// How a type of model lies in a file. Each family has a file NAME_codec.cpp with a struct like this one:
//
//     struct SvcCodec {
//         using Model = SvcModel;
//         static constexpr std::array kinds = {"svc", "nu-svc"};
//         static Signature signature(const Model& model);
//         static void write(const Model& model, Archive& archive);
//         static Model read(const Archive& archive);
//     };
//
// It gives `make_codec<SvcCodec>()` to the list in codecs.cpp, and instantiates `save` and `load`.

namespace mercer::io {

struct Codec {
    const std::type_info* type;
    std::vector<std::string_view> kinds;
    Signature (*signature)(const AnyModel&);
    void (*write)(const AnyModel&, Archive&);
    AnyModel (*read)(const Archive&);
};

template <class Typed>
Codec make_codec() {
    using Model = typename Typed::Model;
    return {
        .type = &typeid(Model),
        .kinds = {Typed::kinds.begin(), Typed::kinds.end()},
        .signature = [](const AnyModel& model) { return Typed::signature(std::any_cast<const Model&>(model)); },
        .write = [](const AnyModel& model, Archive& file) { Typed::write(std::any_cast<const Model&>(model), file); },
        .read = [](const Archive& file) -> AnyModel { return Typed::read(file); }};
}

const Codec& codec_of(const std::type_info& type);
/// Null for an unknown kind.
const Codec* find_codec(std::string_view kind);

}  // namespace mercer::io

namespace mercer {

template <class Model>
void save(const Model& model, const std::filesystem::path& path, const std::optional<Encoding>& encoding) {
    io::save_model({model, encoding ? encoding->impl() : io::plain_schema(io::AnyModel(model))}, path);
}

template <class Model>
Loaded<Model> load(const std::filesystem::path& path) {
    io::StoredModel stored = io::load_model(path, typeid(Model));
    return {std::any_cast<Model>(std::move(stored.model)), Encoding(std::move(stored.schema))};
}

}  // namespace mercer
