#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace mercer {

/// A kernel function k(x, y). Immutable and cheap to copy.
class Kernel {
public:
    /// exp(-|x - y|² / (2 scale²)).
    static Kernel gaussian(double scale = 1);
    /// exp(-gamma |x - y|²): the Gaussian as LIBSVM writes it.
    static Kernel rbf(double gamma);
    /// x·y.
    static Kernel linear();
    /// (gamma x·y + coef0)^degree.
    static Kernel polynomial(int degree = 3, double gamma = 1, double coef0 = 0);
    /// tanh(gamma x·y + coef0).
    static Kernel sigmoid(double gamma = 1, double coef0 = 0);

    /// Reads a name or a call, such as "linear", "gaussian(0.5)" or "polynomial(2, coef0=1)".
    static Kernel parse(std::string_view expression);
    /// An expression with every argument named, which `parse` turns back into exactly this kernel.
    std::string to_string() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    explicit Kernel(const Impl& impl);
    std::shared_ptr<const Impl> impl_;
};

}  // namespace mercer
