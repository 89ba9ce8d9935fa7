// Kernels as text. The grammar is   name [ "(" [ argument { "," argument } ] ")" ],   argument = [ name "=" ] number.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <vector>

#include "core/checks.hpp"
#include "ops/kernel_impl.hpp"

namespace mercer {
namespace {

struct Signature {
    std::string_view name;
    std::vector<std::string_view> parameters;
    std::vector<double> defaults;
    Kernel (*make)(const std::vector<double>& arguments);
};

int whole_degree(double degree) {
    require(degree == std::floor(degree) && std::abs(degree) < 1e9, "degree must be a whole number, not {}", degree);
    return static_cast<int>(degree);
}

const std::vector<Signature>& signatures() {
    static const std::vector<Signature> all = {
        {"gaussian", {"scale"}, {1}, [](const auto& x) { return Kernel::gaussian(x[0]); }},
        {"linear", {}, {}, [](const auto&) { return Kernel::linear(); }},
        {"polynomial",
         {"degree", "gamma", "coef0"},
         {3, 1, 0},
         [](const auto& x) { return Kernel::polynomial(whole_degree(x[0]), x[1], x[2]); }},
        {"sigmoid", {"gamma", "coef0"}, {1, 0}, [](const auto& x) { return Kernel::sigmoid(x[0], x[1]); }},
    };
    return all;
}

class Parser {
public:
    explicit Parser(std::string_view text) : text_(text), rest_(text) {}

    Kernel parse() {
        const Signature& signature = find_signature(name());
        std::vector<double> values = signature.defaults;
        if (accept('(') && !accept(')')) {
            read_arguments(signature, values);
            if (!accept(')')) fail("expected ',' or ')'");
        }
        skip_spaces();
        if (!rest_.empty()) fail(fmt::format("unexpected '{}'", rest_));
        return signature.make(values);
    }

private:
    const Signature& find_signature(std::string_view wanted) const {
        std::vector<std::string_view> names;
        for (const Signature& signature : signatures()) {
            if (signature.name == wanted) return signature;
            names.push_back(signature.name);
        }
        fail(fmt::format("there is no kernel '{}'; choose from {}", wanted, fmt::join(names, ", ")));
    }

    void read_arguments(const Signature& signature, std::vector<double>& values) {
        const auto& parameters = signature.parameters;
        std::vector<bool> given(parameters.size());
        for (std::size_t position = 0; position == 0 || accept(','); ++position) {
            std::size_t slot = position;
            const std::string_view before = rest_;
            if (const std::string_view keyword = name(); accept('=')) {
                slot = std::ranges::find(parameters, keyword) - parameters.begin();
            } else {
                rest_ = before;
            }
            if (slot >= parameters.size()) {
                fail(fmt::format("the form is {}({})", signature.name, fmt::join(parameters, ", ")));
            }
            if (given[slot]) fail(fmt::format("{} is given twice", parameters[slot]));
            given[slot] = true;
            values[slot] = number();
        }
    }

    std::string_view name() {
        skip_spaces();
        const auto* end = std::ranges::find_if_not(rest_, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
        const std::string_view word(rest_.begin(), end);
        rest_.remove_prefix(word.size());
        return word;
    }

    double number() {
        accept('+');
        double value = 0;
        const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
        if (error != std::errc()) fail(fmt::format("expected a number at '{}'", rest_));
        rest_.remove_prefix(end - rest_.data());
        return value;
    }

    bool accept(char symbol) {
        skip_spaces();
        if (!rest_.starts_with(symbol)) return false;
        rest_.remove_prefix(1);
        return true;
    }

    void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

    [[noreturn]] void fail(std::string_view cause) const {
        throw InvalidArgument(fmt::format("cannot read the kernel '{}': {}", text_, cause));
    }

    std::string_view text_;
    std::string_view rest_;
};

}  // namespace

Kernel Kernel::parse(std::string_view expression) { return Parser(expression).parse(); }

std::string Kernel::to_string() const {
    const Impl& k = impl();
    switch (k.family) {
        case Family::gaussian:
            return fmt::format("gaussian(scale={})", k.scale);
        case Family::polynomial:
            return fmt::format("polynomial(degree={}, gamma={}, coef0={})", k.degree, k.gamma, k.coef0);
        case Family::sigmoid:
            return fmt::format("sigmoid(gamma={}, coef0={})", k.gamma, k.coef0);
        case Family::linear:
            break;
    }
    return "linear()";
}

}  // namespace mercer
