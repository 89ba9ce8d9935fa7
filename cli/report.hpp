#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/archive/json.hpp"
#include "mercer/parameters.hpp"

namespace mercer::cli {

using Json = nlohmann::ordered_json;

/// A command's result: one JSON object, or aligned lines for a reader.
class Report {
public:
    /// The line is headed by the key, with spaces for underscores, and shows `text` or else the value. A key
    /// that is there already keeps its first value.
    void add(const std::string& key, const Json& value, const std::string& text = {});
    /// A list of records becomes a table.
    void add_all(const Record& record);
    /// As `mercer::score` gives them for so many rows.
    void add_scores(const Record& scores, Index rows);
    void add_seconds(double seconds);
    /// A list of objects with the same keys, shown as a table below the lines.
    void add_table(const std::string& key, const Json& rows);

    void print(bool as_json) const;

private:
    void add_confusion_matrix(const Json& classes, const Json& counts);

    Json object_ = Json::object();
    std::vector<std::vector<std::string>> lines_;
    std::string tables_;
};

Json to_json(const Value& value);

}  // namespace mercer::cli
