#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "io/limits.hpp"
#include "mercer/error.hpp"

namespace mercer::io {

using Json = nlohmann::json;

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
    if (!value.is_object()) throw FormatError(std::string(what) + " is not a JSON object");
    return value;
}

}  // namespace mercer::io
