#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace mercer::test {
namespace {

double entry(const PerFeature& given, Index k) { return given.values()[given.values().size() == 1 ? 0 : k]; }

/// value(Σ_k term(x_k, y_k, k)).
template <class Term, class Value>
ReferenceKernel of_terms(Kernel kernel, const Term& term, const Value& value) {
    return {std::move(kernel), [=](MatrixView a, Index i, MatrixView b, Index j) -> PairValue {
                double sum = 0;
                for (Index k = 0; k < a.cols(); ++k) sum += term(a(i, k), b(j, k), k);
                const double result = value(sum);
                return {result, std::abs(result)};
            }};
}

template <class Value>
ReferenceKernel of_distance(Kernel kernel, const PerFeature& scale, const Value& value) {
    const auto term = [=](double x, double y, Index k) { return std::pow((x - y) / entry(scale, k), 2); };
    return of_terms(std::move(kernel), term, [=](double sum) { return value(std::sqrt(sum)); });
}

template <class Join>
ReferenceKernel combined(Kernel kernel, const ReferenceKernel& first, const ReferenceKernel& second, const Join& join) {
    return {std::move(kernel), [=](MatrixView a, Index i, MatrixView b, Index j) -> PairValue {
                const PairValue x = first.evaluate(a, i, b, j);
                const PairValue y = second.evaluate(a, i, b, j);
                return {join(x.value, y.value), join(x.size, y.size)};
            }};
}

ReferenceKernel of_product(Kernel kernel, const std::function<double(double)>& value,
                           const std::function<double(double)>& size) {
    return {std::move(kernel), [=](MatrixView a, Index i, MatrixView b, Index j) -> PairValue {
                double product = 0;
                double a_squared = 0;
                double b_squared = 0;
                for (Index k = 0; k < a.cols(); ++k) {
                    product += a(i, k) * b(j, k);
                    a_squared += a(i, k) * a(i, k);
                    b_squared += b(j, k) * b(j, k);
                }
                return {value(product), size(std::sqrt(a_squared) * std::sqrt(b_squared))};
            }};
}

/// A Euclidean norm in extended range. NaN stays NaN.
class Norm {
public:
    void add(long double value) { squares_ += value * value; }
    double over(const Norm& other) const {
        return squares_ == 0 ? 0 : static_cast<double>(std::sqrt(squares_ / other.squares_));
    }

private:
    long double squares_ = 0;
};

double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

}  // namespace

ReferenceKernel gaussian(const PerFeature& scale) {
    return of_distance(Kernel::gaussian(scale), scale, [](double r) { return std::exp(-r * r / 2); });
}

ReferenceKernel matern(const PerFeature& scale, double nu) {
    return of_distance(Kernel::matern(scale, nu), scale, [=](double r) -> double {
        const double z = std::min(std::sqrt(2 * nu) * r, 1e4);
        if (nu != 0.5 && nu != 1.5 && nu != 2.5 && z > 0) {
            return z > 700 ? 0 : 2 * std::pow(z / 2, nu) * std::cyl_bessel_k(nu, z) / std::tgamma(nu);
        }
        return (1 + (nu > 1 ? z : 0) + (nu > 2 ? z * z / 3 : 0)) * std::exp(-z);
    });
}

ReferenceKernel rational_quadratic(const PerFeature& scale, double alpha) {
    return of_distance(Kernel::rational_quadratic(scale, alpha), scale,
                       [=](double r) { return static_cast<double>(std::pow(1 + r * r / (2.0L * alpha), -alpha)); });
}

ReferenceKernel radial(const std::function<double(double)>& function, const PerFeature& scale) {
    return of_distance(Kernel::radial(function, scale), scale, function);
}

ReferenceKernel laplacian(const PerFeature& scale) {
    return of_terms(
        Kernel::laplacian(scale), [=](double x, double y, Index k) { return std::abs(x - y) / entry(scale, k); },
        [](double sum) { return std::exp(-sum); });
}

ReferenceKernel chi2(double gamma) {
    return of_terms(
        Kernel::chi2(gamma), [](double x, double y, Index) { return x + y > 0 ? (x - y) * (x - y) / (x + y) : 0; },
        [=](double sum) { return std::exp(-gamma * sum); });
}

ReferenceKernel epanechnikov(const PerFeature& scale) {
    return of_distance(Kernel::epanechnikov(scale), scale, [](double r) { return std::max(0.0, 1 - r * r); });
}

ReferenceKernel tophat(const PerFeature& scale) {
    return of_distance(Kernel::tophat(scale), scale, [](double r) { return r <= 1 ? 1 : 0; });
}

ReferenceKernel periodic(const PerFeature& scale, const PerFeature& period) {
    const auto term = [=](double x, double y, Index k) {
        const double turns = std::remainder(x - y, entry(period, k)) / entry(period, k);
        return std::pow(std::sin(std::numbers::pi * turns) / entry(scale, k), 2);
    };
    return of_terms(Kernel::periodic(scale, period), term, [](double sum) { return std::exp(-2 * sum); });
}

ReferenceKernel absdiff(double scale) {
    return of_terms(
        Kernel::absdiff(scale), [](double x, double y, Index) { return std::abs(x - y); },
        [=](double sum) { return std::exp(-std::sqrt(sum) / (2 * scale * scale)); });
}

ReferenceKernel sentropic(double scale, bool root) {
    const auto term = [](double x, double y, Index) {
        return (std::max(x, 1e-6) - std::max(y, 1e-6)) * std::log(std::max(x, 1e-6) / std::max(y, 1e-6));
    };
    return of_terms(Kernel::sentropic(scale, root), term,
                    [=](double sum) { return std::exp(-(root ? std::sqrt(sum) : sum) / (scale * scale)); });
}

ReferenceKernel operator+(const ReferenceKernel& a, const ReferenceKernel& b) {
    return combined(a.kernel + b.kernel, a, b, std::plus());
}

ReferenceKernel operator*(const ReferenceKernel& a, const ReferenceKernel& b) {
    return combined(a.kernel * b.kernel, a, b, std::multiplies());
}

ReferenceKernel operator*(double factor, const ReferenceKernel& kernel) {
    return combined(factor * kernel.kernel, kernel, kernel, [=](double value, double) { return factor * value; });
}

ReferenceKernel linear() { return of_product(Kernel::linear(), std::identity(), std::identity()); }

ReferenceKernel polynomial(int degree, double gamma, double coef0) {
    return of_product(
        Kernel::polynomial(degree, gamma, coef0), [=](double s) { return std::pow(gamma * s + coef0, degree); },
        [=](double s) { return std::pow(std::abs(gamma) * s + std::abs(coef0), degree); });
}

ReferenceKernel sigmoid(double gamma, double coef0) {
    return of_product(
        Kernel::sigmoid(gamma, coef0), [=](double s) { return std::tanh(gamma * s + coef0); },
        [=](double s) { return std::tanh(std::abs(gamma) * s + std::abs(coef0)); });
}

SumError sum_error(const ReferenceKernel& kernel, MatrixView targets, MatrixView sources, MatrixView weights,
                   MatrixView sums) {
    std::vector<Norm> errors(weights.cols());
    std::vector<Norm> sizes(weights.cols());
    Norm all_errors;
    Norm all_results;
    for (Index j = 0; j < targets.rows(); ++j) {
        std::vector<long double> exact(weights.cols());
        std::vector<double> size(weights.cols());
        for (Index i = 0; i < sources.rows(); ++i) {
            const PairValue pair = kernel.evaluate(sources, i, targets, j);
            for (Index r = 0; r < weights.cols(); ++r) {
                exact[r] += weights(i, r) * pair.value;
                size[r] += std::abs(weights(i, r)) * pair.size;
            }
        }
        for (Index r = 0; r < weights.cols(); ++r) {
            errors[r].add(sums(j, r) - exact[r]);
            sizes[r].add(size[r]);
            all_errors.add(sums(j, r) - exact[r]);
            all_results.add(exact[r]);
        }
    }
    SumError error{0, all_errors.over(all_results)};
    for (Index r = 0; r < weights.cols(); ++r) error.promised = worse(error.promised, errors[r].over(sizes[r]));
    return error;
}

double matrix_error(const ReferenceKernel& kernel, MatrixView a, MatrixView b, MatrixView values) {
    double error = 0;
    double size = 0;
    for (Index i = 0; i < a.rows(); ++i) {
        for (Index j = 0; j < b.rows(); ++j) {
            const PairValue pair = kernel.evaluate(a, i, b, j);
            error = worse(error, std::abs(values(i, j) - pair.value));
            size = std::max(size, pair.size);
        }
    }
    return error == 0 ? 0 : error / size;
}

}  // namespace mercer::test
