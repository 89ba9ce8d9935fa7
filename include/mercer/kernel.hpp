#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mercer/error.hpp"

namespace mercer {

/// One number for all the features, or one for each.
class PerFeature {
public:
    PerFeature(double value) : values_{value} {}
    PerFeature(std::initializer_list<double> values) : values_(values) {}
    PerFeature(std::vector<double> values) : values_(std::move(values)) {}

    const std::vector<double>& values() const { return values_; }

private:
    std::vector<double> values_;
};

/// A kernel function k(x, y). Immutable and cheap to copy. Below, r = |(x - y) / scale|.
class Kernel {
public:
    /// exp(-r²/2).
    static Kernel gaussian(const PerFeature& scale = 1);
    /// exp(-gamma |x - y|²): the Gaussian as LIBSVM writes it.
    static Kernel rbf(double gamma);
    /// 2^(1 - nu) z^nu K_nu(z) / Γ(nu) with z = √(2 nu) r, for any nu > 0. It is fastest for 0.5, 1.5 and 2.5.
    static Kernel matern(const PerFeature& scale = 1, double nu = 1.5);
    /// (1 + r² / (2 alpha))^-alpha.
    static Kernel rational_quadratic(const PerFeature& scale = 1, double alpha = 1);
    /// function(r). It is called here alone, to make a table. Throws `InvalidArgument` if no table can follow it to the
    /// promised accuracy.
    static Kernel radial(const std::function<double(double)>& function, const PerFeature& scale = 1);
    /// exp(-Σ |x_k - y_k| / scale_k).
    static Kernel laplacian(const PerFeature& scale = 1);
    /// exp(-2 Σ sin²(π (x_k - y_k) / period_k) / scale_k²).
    static Kernel periodic(const PerFeature& scale = 1, const PerFeature& period = 1);
    /// max(0, 1 - r²).
    static Kernel epanechnikov(const PerFeature& scale = 1);
    /// 1 if r ≤ 1, else 0.
    static Kernel tophat(const PerFeature& scale = 1);
    /// exp(-√(Σ |x_k - y_k|) / (2 scale²)).
    static Kernel absdiff(double scale = 1);
    /// exp(-gamma Σ (x_k - y_k)² / (x_k + y_k)). For histograms: negative entries are an error.
    static Kernel chi2(double gamma = 1);
    /// exp(-D / scale²) with D = Σ (x_k - y_k) ln(x_k / y_k), or with √D for D if `root`. For histograms:
    /// entries under 1e-6 count as 1e-6, and negative ones are an error.
    static Kernel sentropic(double scale = 1, bool root = false);
    /// The value must be positive.
    static Kernel constant(double value = 1);
    /// x·y.
    static Kernel linear();
    /// (gamma x·y + coef0)^degree.
    static Kernel polynomial(int degree = 3, double gamma = 1, double coef0 = 0);
    /// tanh(gamma x·y + coef0).
    static Kernel sigmoid(double gamma = 1, double coef0 = 0);

    friend Kernel operator+(const Kernel& a, const Kernel& b);
    friend Kernel operator+(const Kernel& kernel, double value) { return kernel + constant(value); }
    friend Kernel operator+(double value, const Kernel& kernel) { return constant(value) + kernel; }
    /// The factor must be positive.
    friend Kernel operator*(double factor, const Kernel& kernel);
    friend Kernel operator*(const Kernel& kernel, double factor) { return factor * kernel; }
    friend Kernel operator*(const Kernel& a, const Kernel& b);
    /// The product of `exponent` copies.
    Kernel pow(int exponent) const;

    /// Reads an expression such as "linear", "matern([1, 2], nu=2.5)" or "gaussian(50) + 2*periodic(period=365.25)".
    static Kernel parse(std::string_view expression);
    /// A sum of products with every argument named, which `parse` turns back into exactly this kernel.
    std::string to_string() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    explicit Kernel(Impl impl);
    std::shared_ptr<const Impl> impl_;
};

}  // namespace mercer
