#pragma once

#include <optional>
#include <string>
#include <variant>

#include "command_line.hpp"
#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/svm.hpp"
#include "report.hpp"

namespace mercer::cli {

/// An SVM's kernel: one of scikit-learn's names with --gamma, --degree and --coef0, or an expression.
class KernelOptions {
public:
    void add_to(Command& command, bool with_gamma = true);
    void check() const;
    bool has_gamma() const { return !expression_ && name_ != "linear"; }
    void set_gamma(double gamma) { gamma_ = gamma; }
    Kernel resolve(const Context& context, const Samples& x) const;
    /// As Python names them.
    Json parameters() const;

private:
    void set_kernel(const std::string& text);
    void parse_gamma(const std::string& text);

    std::string name_ = "rbf";
    std::optional<Kernel> expression_;
    std::variant<std::string, double> gamma_ = "scale";
    int degree_ = 3;
    double coef0_ = 0;
    bool has_arguments_ = false;
};

}  // namespace mercer::cli
