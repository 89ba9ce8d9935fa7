#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace mercer::test {
namespace {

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

ReferenceKernel gaussian(double scale) {
    return {Kernel::gaussian(scale), [=](MatrixView a, Index i, MatrixView b, Index j) -> PairValue {
                double squares = 0;
                for (Index k = 0; k < a.cols(); ++k) {
                    const double difference = (a(i, k) - b(j, k)) / scale;
                    squares += difference * difference;
                }
                return {std::exp(-squares / 2), std::exp(-squares / 2)};
            }};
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
