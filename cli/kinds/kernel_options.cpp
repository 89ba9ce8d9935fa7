#include "kinds/kernel_options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "io/text/text.hpp"
#include "mercer/error.hpp"
#include "option_values.hpp"

namespace mercer::cli {

void KernelOptions::add_to(Command& command, bool with_gamma) {
    command.add_option("--kernel", "KERNEL", "rbf (the default), poly, linear, sigmoid, or such as 'matern(0.5)'",
                       [this](const std::string& text) { set_kernel(text); });
    if (with_gamma) {
        command.add_option("--gamma", "scale|auto|NUMBER",
                           "1 / (features × variance) (the default), 1 / features, or this",
                           [this](const std::string& text) { parse_gamma(text); });
    }
    command.add_option("--degree", "N", "Of poly (default: 3)", [this](const std::string& text) {
        degree_ = static_cast<int>(to_integer(text, 0, std::numeric_limits<int>::max()));
        has_arguments_ = true;
    });
    command.add_option("--coef0", "NUMBER", "Of poly and sigmoid (default: 0)", [this](const std::string& text) {
        coef0_ = to_number(text);
        has_arguments_ = true;
    });
}

void KernelOptions::set_kernel(const std::string& text) {
    const std::vector<std::string> names = {"rbf", "poly", "linear", "sigmoid"};
    name_ = text;
    if (std::ranges::find(names, text) != names.end()) return;
    try {
        expression_ = Kernel::parse(text);
    } catch (const InvalidArgument& error) {
        throw UsageError(error.what() + io::suggestion(text, names));
    }
}

void KernelOptions::parse_gamma(const std::string& text) {
    has_arguments_ = true;
    if (io::parse_number(text)) {
        gamma_ = to_positive(text);
    } else if (text == "scale" || text == "auto") {
        gamma_ = text;
    } else {
        throw UsageError(io::quote(text) + " is not scale, auto or a number such as 0.5");
    }
}

void KernelOptions::check() const {
    if (!expression_ || !has_arguments_) return;
    throw UsageError(
        fmt::format("--gamma, --degree and --coef0 go with --kernel rbf, poly or sigmoid; an expression holds its own "
                    "arguments, as in {}",
                    io::quote(expression_->to_string())));
}

Kernel KernelOptions::resolve(const Context& context, const Samples& x) const {
    if (expression_) return *expression_;
    if (name_ == "linear") return Kernel::linear();
    double gamma = 1 / static_cast<double>(x.cols());
    if (std::holds_alternative<double>(gamma_)) {
        gamma = std::get<double>(gamma_);
    } else if (std::get<std::string>(gamma_) == "scale") {
        gamma = scale_gamma(context, x);
    }
    if (name_ == "poly") return Kernel::polynomial(degree_, gamma, coef0_);
    return name_ == "sigmoid" ? Kernel::sigmoid(gamma, coef0_) : Kernel::rbf(gamma);
}

Json KernelOptions::parameters() const {
    return {{"kernel", expression_ ? expression_->to_string() : name_},
            {"gamma", std::visit([](const auto& gamma) { return Json(gamma); }, gamma_)},
            {"degree", degree_},
            {"coef0", coef0_}};
}

}  // namespace mercer::cli
