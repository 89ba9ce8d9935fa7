// Kernels as text.
//
//     sum      = product { "+" product }
//     product  = power { "*" power }
//     power    = factor [ ( "**" | "^" ) number ]
//     factor   = number | "(" sum ")" | name [ "(" [ argument { "," argument } ] ")" ]
//     argument = [ name "=" ] ( number | "true" | "false" | "[" number { "," number } "]" )

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <vector>

#include "core/checks.hpp"
#include "kernels/kernel_families.hpp"

namespace mercer {
namespace {

using Value = std::vector<double>;
using Values = FamilyRow::Arguments;

std::string call_text(const BasicKernel& kernel, bool with_table) {
    const FamilyRow& row = row_of(kernel.family);
    std::vector<std::string> arguments;
    for (const std::string_view parameter : row.parameters) {
        if (parameter == "table" && !with_table) continue;
        const Value value = parameter_of(kernel, parameter);
        if (parameter == "root") {
            arguments.push_back(fmt::format("root={}", kernel.root));
        } else if (value.size() == 1) {
            arguments.push_back(fmt::format("{}={}", parameter, value.front()));
        } else {
            arguments.push_back(fmt::format("{}=[{}]", parameter, fmt::join(value, ", ")));
        }
    }
    return fmt::format("{}({})", row.name, fmt::join(arguments, ", "));
}

std::string term_text(const KernelTerm& term, bool with_tables) {
    if (term.family() == Family::constant) return fmt::format("constant(value={})", term.factor);
    std::vector<std::string> factors;
    if (term.factor != 1) factors.push_back(fmt::to_string(term.factor));
    for (const BasicKernel& part : term.parts) factors.push_back(call_text(part, with_tables));
    return fmt::to_string(fmt::join(factors, "*"));
}

std::string sum_text(const Kernel& kernel, bool with_tables) {
    std::vector<std::string> terms;
    for (const KernelTerm& term : kernel.impl().terms) terms.push_back(term_text(term, with_tables));
    return fmt::to_string(fmt::join(terms, " + "));
}

/// Python writes RationalQuadratic.
bool is_spelling_of(std::string_view name, std::string word) {
    std::string plain(name);
    std::erase(plain, '_');
    std::erase(word, '_');
    return plain == word;
}

// NOLINTBEGIN(misc-no-recursion): parentheses nest, to a limited depth.
class Parser {
public:
    explicit Parser(std::string_view text) : text_(text), rest_(text) {}

    Kernel parse() {
        Kernel kernel = sum(0);
        skip_spaces();
        if (!rest_.empty()) fail(fmt::format("unexpected '{}'", rest_));
        return kernel;
    }

private:
    Kernel sum(int depth) {
        if (depth > 32) fail("its parentheses nest too deeply");
        Kernel kernel = product(depth);
        while (accept("+")) kernel = kernel + product(depth);
        return kernel;
    }

    Kernel product(int depth) {
        Kernel kernel = power(depth);
        while (accept("*")) kernel = kernel * power(depth);
        return kernel;
    }

    Kernel power(int depth) {
        Kernel base = factor(depth);
        if (!accept("**") && !accept("^")) return base;
        const double exponent = number();
        if (!(exponent == std::floor(exponent) && std::abs(exponent) < 1e9)) fail("an exponent must be a whole number");
        return base.pow(static_cast<int>(exponent));
    }

    Kernel factor(int depth) {
        skip_spaces();
        if (rest_.find_first_of("0123456789.-") == 0) return number() * Kernel::constant();
        if (!accept("(")) return call();
        Kernel nested = sum(depth + 1);
        if (!accept(")")) fail("expected ')'");
        return nested;
    }

    Kernel call() {
        const FamilyRow& row = find_family(name());
        Values values;
        for (const std::string_view parameter : row.parameters) values.push_back(parameter_of({}, parameter));
        if (accept("(") && !accept(")")) {
            read_arguments(row, values);
            if (!accept(")")) fail("expected ',' or ')'");
        }
        return row.make(values);
    }

    const FamilyRow& find_family(const std::string& wanted) const {
        std::vector<std::string_view> names;
        for (const FamilyRow& row : named_families()) {
            if (is_spelling_of(row.name, wanted)) return row;
            if (row.family != Family::radial) names.push_back(row.name);
        }
        fail(fmt::format("there is no kernel '{}'; choose from {}", wanted, fmt::join(names, ", ")));
    }

    void read_arguments(const FamilyRow& row, Values& values) {
        const auto& parameters = row.parameters;
        std::vector<bool> given(parameters.size());
        for (std::size_t position = 0; position == 0 || accept(","); ++position) {
            std::size_t slot = position;
            const std::string_view before = rest_;
            if (const std::string keyword = name(); accept("=")) {
                slot = std::ranges::find(parameters, keyword) - parameters.begin();
            } else {
                rest_ = before;
            }
            if (slot >= parameters.size()) {
                fail(fmt::format("the form is {}({})", row.name, fmt::join(parameters, ", ")));
            }
            if (given[slot]) fail(fmt::format("{} is given twice", parameters[slot]));
            given[slot] = true;
            values[slot] = value();
        }
    }

    Value value() {
        const std::string_view before = rest_;
        if (const std::string word = name(); word == "true" || word == "false") return {word == "true" ? 1.0 : 0.0};
        rest_ = before;
        if (!accept("[")) return {number()};
        Value numbers = {number()};
        while (accept(",")) numbers.push_back(number());
        if (!accept("]")) fail("expected ',' or ']'");
        return numbers;
    }

    /// In lower case, so that Python's spelling reads too.
    std::string name() {
        skip_spaces();
        std::string word;
        for (const unsigned char letter : rest_) {
            if (std::isalnum(letter) == 0 && letter != '_') break;
            word.push_back(static_cast<char>(std::tolower(letter)));
        }
        rest_.remove_prefix(word.size());
        return word;
    }

    double number() {
        accept("+");
        double value = 0;
        const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
        if (error != std::errc()) fail(fmt::format("expected a number at '{}'", rest_));
        rest_.remove_prefix(end - rest_.data());
        return value;
    }

    bool accept(std::string_view symbol) {
        skip_spaces();
        if (!rest_.starts_with(symbol)) return false;
        rest_.remove_prefix(symbol.size());
        return true;
    }

    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

    [[noreturn]] void fail(std::string_view cause) const {
        throw InvalidArgument(fmt::format("cannot read the kernel '{:.500}': {:.500}", text_, cause));
    }

    std::string_view text_;
    std::string_view rest_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Kernel Kernel::parse(std::string_view expression) { return Parser(expression).parse(); }

std::string Kernel::to_string() const { return sum_text(*this, true); }

std::string readable_text(const Kernel& kernel) { return sum_text(kernel, false); }

}  // namespace mercer
