#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "console.hpp"
#include "io/text/text.hpp"

namespace mercer::cli {
namespace {

constexpr std::size_t most_items_shown = 12;
constexpr std::size_t most_rows_shown = 60;

std::size_t count_characters(std::string_view utf8) {
    return std::ranges::count_if(utf8, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string align(const std::vector<std::vector<std::string>>& rows) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], count_characters(row[i]));
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            line += row[i] + std::string(widths[i] + 2 - count_characters(row[i]), ' ');
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text;
}

std::string heading(std::string key) {
    std::ranges::replace(key, '_', ' ');
    return key;
}

/// A value for a reader: bare text, short numbers, and only the start of a long list.
std::string to_text(const Json& value) {
    if (value.is_null()) return "";
    if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
    if (value.is_number_float()) return fmt::format("{:.7g}", value.get<double>());
    if (value.is_number()) return value.dump();
    if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        const bool has_control = std::ranges::any_of(text, [](unsigned char c) { return c < ' '; });
        return has_control ? io::quote(text) : text;
    }
    std::string text;
    std::size_t shown = 0;
    for (const auto& [key, item] : value.items()) {
        if (item.is_null()) continue;
        if (shown == most_items_shown) return fmt::format("{}, ... ({} in all)", text, value.size());
        text +=
            fmt::format("{}{}{}", shown++ > 0 ? ", " : "", value.is_object() ? to_text(key) + "=" : "", to_text(item));
    }
    return text;
}

}  // namespace

void Report::add(const std::string& key, const Json& value, const std::string& text) {
    if (object_.contains(key)) return;
    object_[key] = value;
    if (const std::string shown = text.empty() ? to_text(value) : text; !shown.empty()) {
        lines_.push_back({heading(key), shown});
    }
}

void Report::add_seconds(double seconds) { add("seconds", seconds, fmt::format("{:.3f}", seconds)); }

void Report::add_table(const std::string& key, const Json& rows) {
    object_[key] = rows;
    if (rows.empty()) return;
    std::vector<std::vector<std::string>> cells(1);
    for (const auto& column : rows.front().items()) cells.front().push_back(heading(column.key()));
    for (std::size_t i = 0; i < std::min(rows.size(), most_rows_shown); ++i) {
        auto& row = cells.emplace_back();
        for (const Json& value : rows[i]) row.push_back(to_text(value));
    }
    tables_ += fmt::format("\n{}", align(cells));
    if (rows.size() > most_rows_shown) tables_ += fmt::format("... --json lists all {}\n", rows.size());
}

void Report::add_all(const Record& record) {
    for (const auto& [name, value] : record) {
        const bool is_table = value.is<Value::List>() && !value.list().empty() && value.list().front().is<Record>();
        is_table ? add_table(name, to_json(value)) : add(name, to_json(value));
    }
}

void Report::add_scores(const Record& scores, Index rows) {
    const bool has_classes = scores.contains("accuracy");
    const std::string scope =
        scores.contains("positive") ? to_text(to_json(scores["positive"])) + " is positive" : "mean of the classes";
    for (const auto& [name, value] : scores) {
        std::string text = has_classes && value.is<double>() ? fmt::format("{:.4f}", value.number()) : "";
        if (name == "accuracy")
            text += fmt::format(" ({:.0f} of {})", value.number() * static_cast<double>(rows), rows);
        if (name == "outliers") text = fmt::format("{} of {}", value.integer(), rows);
        if (!text.empty() && (name == "sensitivity" || name == "specificity" || name == "f1" || name == "roc_auc"))
            text += fmt::format(" ({})", scope);
        if (name == "confusion_matrix") add_confusion_matrix(to_json(scores["classes"]), to_json(value));
        if (name == "positive") object_[name] = value.text();
        add(name, to_json(value), text);
    }
}

void Report::add_confusion_matrix(const Json& classes, const Json& counts) {
    constexpr std::size_t most_classes_shown = 30;
    object_["confusion_matrix"] = counts;
    if (classes.size() > most_classes_shown) return;
    std::vector<std::vector<std::string>> cells = {{"true \\ predicted"}};
    for (std::size_t i = 0; i < classes.size(); ++i) {
        cells.front().push_back(to_text(classes[i]));
        cells.push_back({to_text(classes[i])});
        for (const Json& count : counts[i]) cells.back().push_back(to_text(count));
    }
    tables_ += fmt::format("\n{}", align(cells));
}

Json to_json(const Value& value) {
    return io::json_of<Json>(value, [](double real) { return std::isnan(real) ? Json() : Json(real); });
}

void Report::print(bool as_json) const {
    // A file's name need not be UTF-8.
    cli::print(as_json ? object_.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n" : align(lines_) + tables_);
}

}  // namespace mercer::cli
