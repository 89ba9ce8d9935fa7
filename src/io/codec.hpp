#pragma once

#include <string_view>

#include "io/archive.hpp"
#include "io/schema.hpp"
#include "mercer/svm.hpp"

namespace mercer::io {

/// How a value lies in an archive. A new kind of model needs one of these and a place in `AnyModel`.
template <class Value>
struct Codec;

template <>
struct Codec<Schema> {
    static void write(const Schema& schema, Archive& archive);
    static Schema read(const Archive& archive);
};

template <>
struct Codec<SvcModel> {
    static constexpr std::string_view kind = "svc";
    static void write(const SvcModel& model, Archive& archive);
    static SvcModel read(const Archive& archive);
    /// Throws `InvalidArgument` unless the schema gives the model's features and explains its answers.
    static void check(const SvcModel& model, const Schema& schema);
};

}  // namespace mercer::io
