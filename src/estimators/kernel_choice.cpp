#include "estimators/kernel_choice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/text/text.hpp"
#include "mercer/svm.hpp"

namespace mercer::estimators {

Kernel to_kernel(const Value& value, Names names) {
    if (!value.is<std::string>()) refuse("kernel", "a name or an expression", value);
    try {
        return Kernel::parse(value.text());
    } catch (const InvalidArgument& error) {
        const std::string others = names.empty() ? "" : fmt::format("; or give one of '{}'", fmt::join(names, "', '"));
        throw ParameterError(
            fmt::format("`kernel`: {}{}{}", error.what(), others,
                        io::suggestion(value.text(), std::vector<std::string>(names.begin(), names.end()))));
    }
}

void KernelChoice::declare(OptionTable& table, Names names) {
    const auto set_kernel = [this, names](const Value& value) {
        const bool is_name = value.is<std::string>() && std::ranges::count(names, value.text()) > 0;
        expression = is_name ? std::nullopt : std::optional(to_kernel(value, names));
        name = value.text();
    };
    table
        .custom(
            "kernel", "KERNEL", fmt::format("{}, or an expression such as 'matern(0.5)'", fmt::join(names, ", ")),
            [this] { return expression ? expression->to_string() : name; }, set_kernel)
        .written(Syntax::text, names);

    static constexpr std::array<std::string_view, 2> rules = {"scale", "auto"};
    const auto set_gamma = [this, may_be_null = gamma.is_null()](const Value& value) {
        if (!value.is_number() && !(value.is_null() && may_be_null)) to_choice("gamma", value, rules, "a number");
        gamma = value.is_number() ? to_number("gamma", value, not_negative) : value;
    };
    table.custom(
        "gamma", "scale|auto|NUMBER", "scale is 1 / (features × variance), and auto 1 / features",
        [this] { return gamma; }, set_gamma);

    const auto set_degree = [this](const Value& value) {
        const bool is_whole =
            value.is<double>() && std::abs(value.number()) < 1e9 && value.number() == std::floor(value.number());
        degree = to_integer("degree", is_whole ? static_cast<Index>(value.number()) : value, 0, INT32_MAX);
    };
    table.custom("degree", "N", "Of poly", [this] { return degree; }, set_degree);
    table.number("coef0", coef0, finite, "Of poly and sigmoid");
}

std::string KernelChoice::why_unused(std::string_view option, bool is_searched) const {
    if (is_searched && option == "gamma" && !has_gamma()) return "goes with a kernel that has it, such as `kernel=rbf`";
    if (!expression || (option != "gamma" && option != "degree" && option != "coef0")) return {};
    return fmt::format(
        "goes with a kernel's name, such as `kernel=rbf`; an expression holds its own arguments, as in {}",
        io::quote(expression->to_string()));
}

Kernel KernelChoice::resolve(const Context& context, const Samples& x) const {
    if (expression) return *expression;
    if (!has_gamma()) return Kernel::linear();
    double value = gamma.is_null() && name == "chi2" ? 1 : 1 / static_cast<double>(std::max<Index>(x.cols(), 1));
    if (gamma.is_number()) value = gamma.number();
    if (gamma == "scale") value = scale_gamma(context, x);
    if (name == "rbf") return Kernel::rbf(value);
    if (name == "sigmoid") return Kernel::sigmoid(value, coef0);
    if (name == "laplacian") return Kernel::laplacian(1 / value);
    return name == "chi2" ? Kernel::chi2(value) : Kernel::polynomial(static_cast<int>(degree), value, coef0);
}

}  // namespace mercer::estimators
