#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "io/limits.hpp"
#include "mercer/error.hpp"
#include "mercer/parameters.hpp"

/// The library would cast any number to an integer, even 1e300. Every file includes it through this header.
template <class Integer>
struct nlohmann::adl_serializer<Integer, std::enable_if_t<std::is_integral_v<Integer> && (sizeof(Integer) > 1)>> {
    template <class AnyJson>
    static void to_json(AnyJson& json, Integer value) {
        nlohmann::to_json(json, value);
    }

    template <class AnyJson>
    static void from_json(const AnyJson& json, Integer& value) {
        const auto* natural = json.template get_ptr<const typename AnyJson::number_unsigned_t*>();
        const auto* whole = json.template get_ptr<const typename AnyJson::number_integer_t*>();
        if (natural != nullptr ? !std::in_range<Integer>(*natural)
                               : whole == nullptr || !std::in_range<Integer>(*whole)) {
            throw mercer::FormatError("a count or an index is not a whole number within range");
        }
        value = natural != nullptr ? static_cast<Integer>(*natural) : static_cast<Integer>(*whole);
    }
};

namespace mercer::io {

using Json = nlohmann::json;

/// JSON has neither infinity nor NaN, so `of_real` says how a real number is written.
template <class AnyJson>
AnyJson json_of(const Value& value, AnyJson (*of_real)(double)) {  // NOLINT(misc-no-recursion): values nest.
    if (value.is<bool>()) return value.boolean();
    if (value.is<Index>()) return value.integer();
    if (value.is<double>()) return of_real(value.number());
    if (value.is<std::string>()) return value.text();
    AnyJson json;
    if (value.is<Record>()) {
        json = AnyJson::object();
        for (const auto& [name, item] : value.record()) json[name] = json_of(item, of_real);
    } else if (value.is<Value::List>()) {
        json = AnyJson::array();
        for (const Value& item : value.list()) json.push_back(json_of(item, of_real));
    }
    return json;
}

/// Throws `FormatError`, which calls the text `what`, unless it is a JSON object.
inline Json parse_object(std::string_view text, std::string_view what) {
    // Copying and printing a value recurse, so its depth must be bounded.
    constexpr int deepest = 64;
    const auto limit_depth = [what, values = Index{0}](int depth, Json::parse_event_t /*event*/,
                                                       Json& /*value*/) mutable {
        if (depth > deepest) throw FormatError(std::string(what) + " is nested too deeply");
        if (++values > limits::json_values) {
            throw FormatError(std::string(what) + " has more than the limit of " + std::to_string(limits::json_values) +
                              " values");
        }
        return true;
    };
    Json value = Json::parse(text, limit_depth, /*allow_exceptions=*/false);
    // The parser takes a zero byte for the end.
    if (!value.is_object() || text.find('\0') != std::string_view::npos)
        throw FormatError(std::string(what) + " is not a JSON object");
    return value;
}

}  // namespace mercer::io
