#include "parameter_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "console.hpp"
#include "io/text/text.hpp"

namespace mercer::cli {
namespace {

std::string flag_of(std::string_view name) {
    std::string flag = fmt::format("--{}", name);
    std::ranges::replace(flag, '_', '-');
    return flag;
}

/// As it would be typed.
std::string to_word(const Value& value, std::string_view separator = ",") {  // NOLINT(misc-no-recursion)
    if (value.is<bool>()) return value.boolean() ? "yes" : "no";
    if (value.is<std::string>()) return value.text();
    if (!value.is<Value::List>()) return value.is_null() ? "" : to_string(value);
    std::vector<std::string> words;
    for (const Value& item : value.list()) words.push_back(to_word(item, ":"));
    return fmt::to_string(fmt::join(words, separator));
}

/// Cuts at the commas outside brackets and parentheses.
std::vector<std::string_view> split_items(std::string_view text) {
    std::vector<std::string_view> items;
    int depth = 0;
    for (std::size_t start = 0, i = 0; i <= text.size(); ++i) {
        if (i < text.size())
            depth +=
                static_cast<int>(text[i] == '(' || text[i] == '[') - static_cast<int>(text[i] == ')' || text[i] == ']');
        if (i < text.size() && (text[i] != ',' || depth > 0)) continue;
        items.push_back(io::trim(text.substr(start, i - start)));
        start = i + 1;
    }
    return items;
}

Value to_scalar(const ParameterInfo& parameter, std::string_view word) {
    if (parameter.default_value.is<bool>() && (word == "yes" || word == "true")) return true;
    if (parameter.default_value.is<bool>() && (word == "no" || word == "false")) return false;
    if (const std::optional<Index> integer = io::parse_integer(word)) return integer;
    if (const std::optional<double> number = io::parse_number(word)) return number;
    return word == "none" ? Value() : word;
}

Value to_value(const ParameterInfo& parameter, std::string_view text) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (parameter.syntax == Syntax::text || parameter.syntax == Syntax::items) return text == "none" ? Value() : text;
    Value::List list;
    for (const std::string_view word : split_items(text)) list.push_back(to_scalar(parameter, word));
    return list.size() == 1 ? list.front() : list;
}

bool is_valid(const KindInfo& kind, const ParameterInfo& parameter, const Value& value) try {
    complete_parameters(kind.name, {{parameter.name, value}});
    return true;
} catch (const ParameterError&) {
    return false;
}

/// The values to try, of which numbers ascend. Items that make a value together stay together.
Value::List to_values(const KindInfo& kind, const ParameterInfo& parameter, std::string_view text) {
    if (parameter.syntax == Syntax::items && is_valid(kind, parameter, text)) return Value::List(1, text);
    Value::List values;
    for (const std::string_view item : split_items(text)) {
        if (Value value = to_value(parameter, item); std::ranges::count(values, value) == 0)
            values.push_back(std::move(value));
    }
    if (std::ranges::all_of(values, &Value::is_number)) std::ranges::sort(values, {}, &Value::number);
    return values;
}

}  // namespace

void ParameterFlags::add_to(Command& command) {
    for (const ParameterInfo& parameter : kind_.parameters) {
        if (parameter.name == "random_state" || parameter.name == "normalize_y") continue;
        std::string flag = flag_of(parameter.name);
        if (command.has_option(flag)) flag = flag_of("model_" + parameter.name);
        if (parameter.name.size() == 1) flag = fmt::format("-{},{}", parameter.name, flag);
        const Parameters& overrides = kind_.first_try.parameters;
        const std::string usual =
            to_word(overrides.contains(parameter.name) ? overrides[parameter.name] : parameter.default_value);
        std::string& typed = typed_[parameter.name];
        if (parameter.syntax == Syntax::flag) {
            command.add_flag(flag, parameter.help, typed);
        } else {
            command.add_option(flag, parameter.form,
                               usual.empty() ? parameter.help : fmt::format("{} (default: {})", parameter.help, usual),
                               [&typed](const std::string& text) { typed = text; });
        }
    }
}

Parameters ParameterFlags::parameters(Record* grid) const {
    Parameters given;
    for (const ParameterInfo& parameter : kind_.parameters) {
        const auto typed = typed_.find(parameter.name);
        if (typed == typed_.end() || typed->second.empty() || parameter.syntax == Syntax::rows) continue;
        const Value::List values = grid != nullptr ? to_values(kind_, parameter, typed->second)
                                                   : Value::List(1, to_value(parameter, typed->second));
        for (const Value& value : values) complete_parameters(kind_.name, {{parameter.name, value}});
        if (values.size() == 1) given.set(parameter.name, values.front());
        if (values.size() > 1 && grid != nullptr) grid->set(parameter.name, values);
    }
    if (grid == nullptr || grid->begin() == grid->end()) return first_try_parameters(kind_.name, given);
    // What has no effect at one point of a grid may have at another.
    Parameters all = kind_.first_try.parameters;
    all.update(given);
    return all;
}

std::map<std::string, std::string> ParameterFlags::files() const {
    std::map<std::string, std::string> files;
    for (const ParameterInfo& parameter : kind_.parameters) {
        if (parameter.syntax == Syntax::rows && !typed_.at(parameter.name).empty())
            files[parameter.name] = typed_.at(parameter.name);
    }
    return files;
}

std::string with_flags(std::string_view message) {
    std::string text;
    for (std::size_t open = 0, close = 0;
         (close = message.find('`', (open = message.find('`')) + 1)) != std::string_view::npos;) {
        const std::string_view quoted = message.substr(open + 1, close - open - 1);
        const std::size_t equals = std::min(quoted.find('='), quoted.size());
        text += fmt::format("{}{}", message.substr(0, open), flag_of(quoted.substr(0, equals)));
        if (equals < quoted.size()) text += fmt::format(" {}", quoted.substr(equals + 1));
        message.remove_prefix(close + 1);
    }
    return text.append(message);
}

void warn_all(std::span<const Warning> warnings) {
    for (const Warning& warning : warnings) warn(with_flags(warning.message));
}

}  // namespace mercer::cli
