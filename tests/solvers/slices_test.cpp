// Work can be stopped only between calls of a back end, so no call may be long. These tests give a slice no time at
// all, and watch the products that the solvers then ask for.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/context_impl.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "support/arrays.hpp"
#include "support/forwarding_backend.hpp"

namespace mercer::test {
namespace {

std::shared_ptr<const Backend> cpu() { return Context({.device = "cpu"}).impl().backend_for({}); }

class WatchedProducts final : public DenseOps {
public:
    mutable Index longest_side = 0;
    mutable Index most_operations = 0;

private:
    void note(MatrixView out, Index depth) const {
        longest_side = std::max({longest_side, out.rows(), out.cols(), depth});
        most_operations = std::max(most_operations, out.rows() * out.cols() * depth);
    }

    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override {
        note(out, a.cols());
        cpu_->dense().multiply(factor, a, b, keep, out);
    }
    void add_gram(double factor, MatrixView a, MutableMatrixView out) const override {
        note(out, a.cols());
        cpu_->dense().add_gram(factor, a, out);
    }
    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const override {
        note(x, x.rows());
        cpu_->dense().solve_triangular(lower, transpose, x);
    }
    void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const override {
        cpu_->dense().column_dots(a, b, out);
    }
    bool factorise(MutableMatrixView matrix) const override { return cpu_->dense().factorise(matrix); }
    std::vector<double> diagonalise(MutableMatrixView matrix) const override {
        return cpu_->dense().diagonalise(matrix);
    }
    Index panel_width() const override { return cpu_->dense().panel_width(); }

    std::shared_ptr<const Backend> cpu_ = cpu();
};

class WatchedCpu final : public ForwardingBackend {
public:
    explicit WatchedCpu(const std::shared_ptr<const DenseOps>& products) : ForwardingBackend(cpu(), with(products)) {}

    double operations_per_slice() const override { return 1; }

private:
    static Operators with(const std::shared_ptr<const DenseOps>& products) {
        Operators operators = cpu()->operators();
        operators.dense = products;
        return operators;
    }
};

constexpr Index points = 6 * 256 + 1;  // The last slice has one.

void ignore(double /*fraction*/) {}

std::shared_ptr<const KernelSystem> system_on(std::shared_ptr<const Backend> backend) {
    return std::make_shared<const KernelSystem>(std::move(backend), std::make_shared<const Communicator>(),
                                                Kernel::gaussian(1.0), normal(DType::float64, points, 3, 1),
                                                std::vector{0.1});
}

void expect_near(MatrixView found, MatrixView expected, double tolerance) {
    double worst = 0;
    for (Index i = 0; i < found.rows(); ++i) {
        for (Index k = 0; k < found.cols(); ++k) {
            const double error = std::abs(found(i, k) - expected(i, k));
            if (!(error <= worst)) worst = std::isnan(error) ? infinity : error;
        }
    }
    EXPECT_LE(worst, tolerance);
}

TEST(Slices, ThePreconditionerNeverTakesAllThePointsAtOnce) {
    const Matrix b = normal(DType::float64, points, 2, 2);
    Matrix expected(DType::float64, points, 2);
    const auto direct = direct_inverse(system_on(cpu()), ignore);
    direct->solve(b, expected.mutable_view(), 0, {}, ignore);

    const auto watched = std::make_shared<const WatchedProducts>();
    const auto iterative = iterative_inverse(system_on(std::make_shared<const WatchedCpu>(watched)), 2, ignore);
    Matrix x(DType::float64, points, 2);
    EXPECT_LT(iterative->solve(b, x.mutable_view(), 1e-10, {}, ignore).steps, 15);
    expect_near(x, expected, 1e-7);
    EXPECT_NEAR(iterative->determinant(b, x.mutable_view(), 1, ignore).logarithm,
                direct->exact_log_determinant().value_or(0), 0.5);
    EXPECT_LT(watched->longest_side, points / 2);
}

TEST(Slices, ACovarianceIsConditionedPieceByPiece) {
    constexpr Index targets = 600;
    const auto conditioned = [&](std::shared_ptr<const Backend> backend) {
        Matrix rows = normal(DType::float64, targets, points, 2);
        Matrix prior = normal(DType::float64, targets, targets, 3);
        direct_inverse(system_on(std::move(backend)), ignore)
            ->condition(rows.mutable_view(), prior.mutable_view(), 0, ignore);
        return prior;
    };
    const auto watched = std::make_shared<const WatchedProducts>();
    expect_near(conditioned(std::make_shared<const WatchedCpu>(watched)), conditioned(cpu()), 1e-7);
    EXPECT_LE(watched->most_operations, 256 * targets * targets);
}

}  // namespace
}  // namespace mercer::test
