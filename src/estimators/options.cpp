#include "estimators/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "io/text/text.hpp"

namespace mercer::estimators {
namespace {

std::string describe(Interval range) {
    if (range.low == -infinity) return "finite";
    if (range.high == infinity && range.low == 0 && range.has_low) return "finite and not negative";
    if (range.high == infinity && range.low == 0) return range.has_high ? "positive" : "positive and finite";
    if (range.has_low && range.has_high) return fmt::format("from {} to {}", range.low, range.high);
    return fmt::format("{} {} and {} {}", range.has_low ? "at least" : "above", range.low,
                       range.has_high ? "at most" : "under", range.high);
}

Matrix to_rows(std::string_view name, const Value& value) {
    const auto is_row = [&](const Value& row) {
        return row.is<Value::List>() && row.list().size() == value.list().front().list().size() &&
               std::ranges::all_of(row.list(), &Value::is_number);
    };
    if (!value.is<Value::List>() || value.list().empty() || !std::ranges::all_of(value.list(), is_row))
        refuse(name, "one or more rows of numbers, of one length", value);
    Matrix rows(DType::float64, std::ssize(value.list()), std::ssize(value.list().front().list()));
    for (Index i = 0; i < rows.rows(); ++i) {
        for (Index k = 0; k < rows.cols(); ++k)
            rows.mutable_view().at<double>(i, k) = value.list()[i].list()[k].number();
    }
    return rows;
}

}  // namespace

void refuse(std::string_view name, std::string_view expected, const Value& value) {
    throw ParameterError(fmt::format("`{}` must be {}, not {}", name, expected, to_string(value)));
}

double to_number(std::string_view name, const Value& value, Interval range) {
    if (!value.is_number()) refuse(name, "a number", value);
    const double number = value.number();
    const bool is_inside = (range.has_low ? number >= range.low : number > range.low) &&
                           (range.has_high ? number <= range.high : number < range.high);
    if (!is_inside) refuse(name, describe(range), value);
    return number;
}

Index to_integer(std::string_view name, const Value& value, Index least, Index most) {
    if (!value.is<Index>() || value.integer() < least)
        refuse(name, least == INT64_MIN ? "an integer" : fmt::format("an integer of at least {}", least), value);
    if (value.integer() > most) refuse(name, fmt::format("at most {}", most), value);
    return value.integer();
}

std::size_t to_choice(std::string_view name, const Value& value, Names names, std::string_view others) {
    // A command line's "none" arrives as null.
    const std::string text = value.is<std::string>() ? value.text() : to_string(value);
    const auto found = std::ranges::find(names, text);
    if (found != names.end()) return found - names.begin();
    throw ParameterError(fmt::format("`{}` must be {}{}one of '{}', not {}{}", name, others,
                                     others.empty() ? "" : " or ", fmt::join(names, "', '"), to_string(value),
                                     io::suggestion(text, std::vector<std::string>(names.begin(), names.end()))));
}

std::vector<double> to_numbers(std::string_view name, const Value& value, Interval range) {
    if (!value.is<Value::List>()) return {to_number(name, value, range)};
    if (value.list().empty()) refuse(name, "a number or a list of numbers", value);
    std::vector<double> numbers;
    for (const Value& item : value.list()) numbers.push_back(to_number(name, item, range));
    return numbers;
}

Value::List items_of(const Value& value, std::string_view separators) {
    if (value.is<Value::List>()) return value.list();
    if (!value.is<std::string>()) return value.is_null() ? Value::List() : Value::List(1, value);
    const std::string_view text = value.text();
    Value::List items;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
        const std::string_view piece = io::trim(text.substr(start, end - start));
        const Value integer = io::parse_integer(piece);
        const Value number = integer.is_null() ? io::parse_number(piece) : integer;
        items.push_back(number.is_null() ? piece : number);
        start = end + 1;
    }
    return items;
}

Value one_or_all(const std::vector<double>& values) {
    return values.size() == 1 ? Value(values.front()) : Value(values);
}

Option& Option::written(Syntax syntax, Names choices) {
    info.syntax = syntax;
    info.choices.assign(choices.begin(), choices.end());
    if (info.form.empty()) info.form = fmt::to_string(fmt::join(choices, "|"));
    return *this;
}

Option& Option::free_on_resume() {
    binds_checkpoint = false;
    return *this;
}

Option& OptionTable::number(std::string_view name, double& variable, Interval range, std::string_view help) {
    return custom(
        name, range.high <= 1 ? "FRACTION" : "NUMBER", help, [&variable] { return variable; },
        [=, &variable](const Value& value) { variable = to_number(name, value, range); });
}

Option& OptionTable::number(std::string_view name, std::optional<double>& variable, Interval range,
                            std::string_view help) {
    const auto set = [=, &variable](const Value& value) {
        variable = value.is_null() ? std::nullopt : std::optional(to_number(name, value, range));
    };
    return custom(name, range.high <= 1 ? "FRACTION" : "NUMBER", help, [&variable] { return variable; }, set);
}

Option& OptionTable::numbers(std::string_view name, std::vector<double>& variable, Interval range,
                             std::string_view help) {
    return custom(
        name, "NUMBER", help, [&variable] { return one_or_all(variable); },
        [=, &variable](const Value& value) { variable = to_numbers(name, value, range); });
}

Option& OptionTable::integer(std::string_view name, Index& variable, Index least, std::string_view help, Index most) {
    return custom(
        name, "N", help, [&variable] { return variable; },
        [=, &variable](const Value& value) { variable = to_integer(name, value, least, most); });
}

Option& OptionTable::integer(std::string_view name, std::optional<Index>& variable, Index least,
                             std::string_view help) {
    const auto set = [=, &variable](const Value& value) {
        variable = value.is_null() ? std::nullopt : std::optional(to_integer(name, value, least));
    };
    return custom(name, "N", help, [&variable] { return variable; }, set);
}

Option& OptionTable::rows(std::string_view name, std::optional<MatrixView>& variable, std::string_view help) {
    const auto get = [&variable] { return variable && variable->space().is_host() ? Value(*variable) : Value(); };
    const auto set = [name, &variable, copy = std::make_shared<Matrix>()](const Value& value) {
        variable.reset();
        if (value.is_null()) return;
        *copy = to_rows(name, value);
        variable = *copy;
    };
    return custom(name, "DATA", help, get, set).written(Syntax::rows);
}

Option& OptionTable::boolean(std::string_view name, bool& variable, std::string_view help) {
    const auto set = [=, &variable](const Value& value) {
        if (!value.is<bool>()) refuse(name, "True or False (yes or no in the shell)", value);
        variable = value.boolean();
    };
    return custom(name, "yes|no", help, [&variable] { return variable; }, set);
}

Option& OptionTable::seed(std::uint64_t& variable) {
    const auto is_given = std::make_shared<bool>(variable != 0);
    const auto set = [is_given, &variable](const Value& value) {
        *is_given = !value.is_null();
        variable = *is_given ? to_integer("random_state", value, 0) : 0;
    };
    const auto get = [is_given, &variable] { return *is_given ? Value(variable & INT64_MAX) : Value(); };
    // The ranks may differ in it. A fit whose progress depends on it hashes it with the data.
    return custom("random_state", "N", "Decides every random choice", get, set).free_on_resume();
}

Option& OptionTable::custom(std::string_view name, std::string_view form, std::string_view help,
                            std::function<Value()> get, std::function<void(const Value&)> set) {
    return options_.emplace_back(
        Option{{std::string(name), std::string(help), {}, std::string(form)}, std::move(get), std::move(set)});
}

void OptionTable::set(const Parameters& given) {
    std::vector<std::string> names;
    names.reserve(options_.size());
    for (const Option& option : options_) names.push_back(option.info.name);
    for (const auto& [name, value] : given) {
        const auto found = std::ranges::find(names, name);
        if (found == names.end()) {
            throw ParameterError(
                fmt::format("this kind of model has no parameter {}{}", io::quote(name), io::suggestion(name, names)));
        }
        options_[found - names.begin()].set(value);
    }
}

Parameters OptionTable::values() const {
    Parameters values;
    for (const Option& option : options_) values.set(option.info.name, option.get());
    return values;
}

Parameters OptionTable::binding_values(const KindInfo& kind) const {
    Parameters values;
    for (std::size_t i = 0; i < options_.size(); ++i) {
        if (!options_[i].binds_checkpoint) continue;
        if (const Value value = options_[i].get(); value != kind.parameters[i].default_value)
            values.set(options_[i].info.name, value);
    }
    return values;
}

std::vector<ParameterInfo> OptionTable::infos() const {
    std::vector<ParameterInfo> infos;
    for (const Option& option : options_) infos.emplace_back(option.info).default_value = option.get();
    return infos;
}

}  // namespace mercer::estimators
