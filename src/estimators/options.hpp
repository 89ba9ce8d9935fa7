#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/numeric.hpp"
#include "mercer/kinds.hpp"

namespace mercer::estimators {

/// The numbers that an option takes.
struct Interval {
    double low = -infinity;
    double high = infinity;
    bool has_low = false;
    bool has_high = false;
};

inline constexpr Interval finite{};
inline constexpr Interval above_zero{0, infinity};
inline constexpr Interval not_negative{0, infinity, true};
inline constexpr Interval open_unit{0, 1};
inline constexpr Interval closed_unit{0, 1, true, true};
constexpr Interval above_and_up_to(double low, double high) { return {low, high, false, true}; }
constexpr Interval from_and_under(double low, double high) { return {low, high, true, false}; }

using Names = std::span<const std::string_view>;

// These check one value of the option `name`, and throw `ParameterError`.
[[noreturn]] void refuse(std::string_view name, std::string_view expected, const Value& value);
double to_number(std::string_view name, const Value& value, Interval range);
Index to_integer(std::string_view name, const Value& value, Index least, Index most = INT64_MAX);
/// Its place among `names`. `others` says what else the option takes, such as "a number".
std::size_t to_choice(std::string_view name, const Value& value, Names names, std::string_view others = {});
/// One number, or a list of at least one.
std::vector<double> to_numbers(std::string_view name, const Value& value, Interval range);

/// The items of a list, none for null, and otherwise the value alone. Text is cut at any of the separators, and its
/// pieces are read as numbers where they can be.
Value::List items_of(const Value& value, std::string_view separators = ",");

/// A number if there is one, and else a list.
Value one_or_all(const std::vector<double>& values);

/// One option: what users are told of it, and its tie to the variable that a fit reads.
struct Option {
    ParameterInfo info;
    std::function<Value()> get;
    std::function<void(const Value&)> set;  ///< Throws `ParameterError`.
    bool binds_checkpoint = true;

    /// Makes it a switch on the command line, in place of yes or no.
    Option& as_flag() { return written(Syntax::flag); }
    Option& written(Syntax syntax, Names choices = {});
    /// Lets a fit with another value of it go on from a checkpoint.
    Option& free_on_resume();
};

/// The options of one trainer. Each is declared once, by its name, variable, range and help; its default is what the
/// variable starts as. Flags, help, checks, Python's arguments, stored parameters and checkpoints derive from that.
/// A reference to an `Option` lasts until the next declaration.
class OptionTable {
public:
    Option& number(std::string_view name, double& variable, Interval range, std::string_view help);
    /// Null leaves it unset.
    Option& number(std::string_view name, std::optional<double>& variable, Interval range, std::string_view help);
    /// One number, or a list.
    Option& numbers(std::string_view name, std::vector<double>& variable, Interval range, std::string_view help);
    Option& integer(std::string_view name, Index& variable, Index least, std::string_view help, Index most = INT64_MAX);
    /// Null leaves it unset.
    Option& integer(std::string_view name, std::optional<Index>& variable, Index least, std::string_view help);
    /// A list of rows, of which the table keeps a copy. Null leaves it unset.
    Option& rows(std::string_view name, std::optional<MatrixView>& variable, std::string_view help);
    Option& boolean(std::string_view name, bool& variable, std::string_view help);

    /// An enumeration or a boolean, whose values have these names in order.
    template <class Enum>
    Option& choice(std::string_view name, Enum& variable, Names names, std::string_view help) {
        const auto set = [=, &variable](const Value& value) {
            variable = static_cast<Enum>(to_choice(name, value, names));
        };
        const auto get = [=, &variable] { return names[static_cast<std::size_t>(variable)]; };
        return custom(name, {}, help, get, set).written(Syntax::value, names);
    }

    /// `random_state`. Null stands for 0.
    Option& seed(std::uint64_t& variable);

    /// `form` is how help shows a value. Without one, it shows the choices.
    Option& custom(std::string_view name, std::string_view form, std::string_view help, std::function<Value()> get,
                   std::function<void(const Value&)> set);

    void set(const Parameters& given);
    Parameters values() const;
    /// The values that a checkpoint must agree on, where they are not the defaults.
    Parameters binding_values(const KindInfo& kind) const;
    std::vector<ParameterInfo> infos() const;

private:
    std::vector<Option> options_;
};

}  // namespace mercer::estimators
