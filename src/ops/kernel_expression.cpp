// Kernels as text.
//
//     sum      = product { "+" product }
//     product  = factor { "*" factor }
//     factor   = number | "(" sum ")" | name [ "(" [ argument { "," argument } ] ")" ]
//     argument = [ name "=" ] ( number | "true" | "false" | "[" number { "," number } "]" )

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <vector>

#include "core/checks.hpp"
#include "ops/kernel_impl.hpp"

namespace mercer {
namespace {

using Value = std::vector<double>;
using Values = std::vector<Value>;

struct Signature {
    std::string_view name;
    std::vector<std::string_view> parameters;
    Kernel (*make)(const Values& arguments);
};

double single(const Value& value) {
    require(value.size() == 1, "[{}] stands where this kernel takes a single number", fmt::join(value, ", "));
    return value.front();
}

int whole_degree(double degree) {
    require(degree == std::floor(degree) && std::abs(degree) < 1e9, "degree must be a whole number, not {}", degree);
    return static_cast<int>(degree);
}

bool flag(double root) {
    require(root == 0 || root == 1, "root must be true or false, not {}", root);
    return root == 1;
}

/// In the order of `Family`.
const std::vector<Signature>& signatures() {
    static const std::vector<Signature> all = {
        {"gaussian", {"scale"}, [](const Values& x) { return Kernel::gaussian(x[0]); }},
        {"matern", {"scale", "nu"}, [](const Values& x) { return Kernel::matern(x[0], single(x[1])); }},
        {"periodic", {"scale", "period"}, [](const Values& x) { return Kernel::periodic(x[0], x[1]); }},
        {"epanechnikov", {"scale"}, [](const Values& x) { return Kernel::epanechnikov(x[0]); }},
        {"tophat", {"scale"}, [](const Values& x) { return Kernel::tophat(x[0]); }},
        {"absdiff", {"scale"}, [](const Values& x) { return Kernel::absdiff(single(x[0])); }},
        {"sentropic",
         {"scale", "root"},
         [](const Values& x) { return Kernel::sentropic(single(x[0]), flag(single(x[1]))); }},
        {"linear", {}, [](const Values&) { return Kernel::linear(); }},
        {"polynomial",
         {"degree", "gamma", "coef0"},
         [](const Values& x) { return Kernel::polynomial(whole_degree(single(x[0])), single(x[1]), single(x[2])); }},
        {"sigmoid", {"gamma", "coef0"}, [](const Values& x) { return Kernel::sigmoid(single(x[0]), single(x[1])); }},
    };
    return all;
}

Value value_of(const BasicKernel& kernel, std::string_view parameter) {
    if (parameter == "scale") return kernel.scale;
    if (parameter == "period") return kernel.period;
    if (parameter == "nu") return {kernel.nu};
    if (parameter == "root") return {kernel.root ? 1.0 : 0.0};
    if (parameter == "degree") return {static_cast<double>(kernel.degree)};
    return {parameter == "gamma" ? kernel.gamma : kernel.coef0};
}

std::string call_text(const BasicKernel& kernel) {
    const Signature& signature = signatures().at(static_cast<int>(kernel.family));
    std::vector<std::string> arguments;
    for (const std::string_view parameter : signature.parameters) {
        const Value value = value_of(kernel, parameter);
        if (parameter == "root") {
            arguments.push_back(fmt::format("root={}", kernel.root));
        } else if (value.size() == 1) {
            arguments.push_back(fmt::format("{}={}", parameter, value.front()));
        } else {
            arguments.push_back(fmt::format("{}=[{}]", parameter, fmt::join(value, ", ")));
        }
    }
    return fmt::format("{}({})", signature.name, fmt::join(arguments, ", "));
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
        while (accept('+')) kernel = kernel + product(depth);
        return kernel;
    }

    Kernel product(int depth) {
        double factor = 1;
        std::optional<Kernel> kernel;
        for (bool more = true; more; more = accept('*')) {
            skip_spaces();
            if (rest_.find_first_of("0123456789.-") == 0) {
                factor *= number();
                continue;
            }
            const bool nested = accept('(');
            const Kernel next = nested ? sum(depth + 1) : call();
            if (nested && !accept(')')) fail("expected ')'");
            kernel = kernel ? *kernel * next : next;
        }
        if (!kernel) fail("a number must multiply a kernel");
        return factor * *kernel;
    }

    Kernel call() {
        const Signature& signature = find_signature(name());
        Values values;
        for (const std::string_view parameter : signature.parameters) values.push_back(value_of({}, parameter));
        if (accept('(') && !accept(')')) {
            read_arguments(signature, values);
            if (!accept(')')) fail("expected ',' or ')'");
        }
        return signature.make(values);
    }

    const Signature& find_signature(std::string_view wanted) const {
        std::vector<std::string_view> names;
        for (const Signature& signature : signatures()) {
            if (signature.name == wanted) return signature;
            names.push_back(signature.name);
        }
        fail(fmt::format("there is no kernel '{}'; choose from {}", wanted, fmt::join(names, ", ")));
    }

    void read_arguments(const Signature& signature, Values& values) {
        const auto& parameters = signature.parameters;
        std::vector<bool> given(parameters.size());
        for (std::size_t position = 0; position == 0 || accept(','); ++position) {
            std::size_t slot = position;
            const std::string_view before = rest_;
            if (const std::string keyword = name(); accept('=')) {
                slot = std::ranges::find(parameters, keyword) - parameters.begin();
            } else {
                rest_ = before;
            }
            if (slot >= parameters.size()) {
                fail(fmt::format("the form is {}({})", signature.name, fmt::join(parameters, ", ")));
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
        if (!accept('[')) return {number()};
        Value numbers = {number()};
        while (accept(',')) numbers.push_back(number());
        if (!accept(']')) fail("expected ',' or ']'");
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
// NOLINTEND(misc-no-recursion)

}  // namespace

Kernel Kernel::parse(std::string_view expression) { return Parser(expression).parse(); }

std::string Kernel::to_string() const {
    std::vector<std::string> terms;
    for (const KernelTerm& term : impl().terms) {
        std::vector<std::string> factors;
        if (term.factor != 1) factors.push_back(fmt::to_string(term.factor));
        for (const BasicKernel& part : term.parts) factors.push_back(call_text(part));
        terms.push_back(fmt::to_string(fmt::join(factors, "*")));
    }
    return fmt::to_string(fmt::join(terms, " + "));
}

}  // namespace mercer
