#include "mercer/linear_svm.hpp"

#include <algorithm>
#include <cmath>

#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

constexpr Index rows = 900;
constexpr Index features = 60;
constexpr double c = 0.05;

/// Plain code for one class against the rest.
struct OneClass {
    MatrixView x;
    std::vector<double> signs;
    bool is_squared;

    double margin(Index i, const std::vector<double>& w) const {
        double sum = w[features];
        for (Index j = 0; j < features; ++j) sum += w[j] * x(i, j);
        return signs[i] * sum;
    }

    double objective(const std::vector<double>& w) const {
        double sum = 0;
        for (const double weight : w) sum += weight * weight / 2;
        for (Index i = 0; i < rows; ++i) sum += c * std::pow(std::max(1 - margin(i, w), 0.0), is_squared ? 2 : 1);
        return sum;
    }

    /// By dual coordinate descent.
    std::vector<double> solve() const {
        std::vector<double> w(features + 1);
        std::vector<double> alphas(rows);
        const double ridge = is_squared ? 0.5 / c : 0;
        for (Index step = 0; step < 1500 * rows; ++step) {
            const Index i = step % rows;
            double norm = 1 + ridge;
            for (Index j = 0; j < features; ++j) norm += x(i, j) * x(i, j);
            const double free = alphas[i] + (1 - margin(i, w) - ridge * alphas[i]) / norm;
            const double change = std::clamp(free, 0.0, is_squared ? 1e9 : c) - alphas[i];
            alphas[i] += change;
            for (Index j = 0; j <= features; ++j) w[j] += change * signs[i] * (j < features ? x(i, j) : 1);
        }
        return w;
    }
};

class LinearSvm : public BackendTest {};

TEST_P(LinearSvm, SanitizeKeptAndStreamedRowsAgainstCoordinateDescent) {
    const Matrix noise = normal(DType::float32, rows, features, 1);
    const Matrix dense = generate(DType::float32, rows, features, [&](Index i, Index j) {
        return std::max(noise(i, j) - (j % 3 == i % 3 ? 0.5 : 1), 0.0);
    });
    const SparseMatrix sparse = SparseMatrix::from_dense(dense);
    std::vector<Label> labels;
    std::vector<double> signs;
    for (Index i = 0; i < rows; ++i) {
        labels.push_back(10 * (i % 3));
        signs.push_back(i % 3 == 1 ? 1 : -1);
    }
    for (const bool is_squared : {true, false}) {
        const OneClass middle{dense, signs, is_squared};
        const double best = middle.objective(middle.solve());
        for (const Samples& x : {Samples(dense), Samples(sparse)}) {
            for (const Index max_memory : {0, 200'000}) {
                const Context device = context({.max_memory = max_memory});
                const LinearSvcModel model =
                    fit(device, x, labels, LinearSvcOptions{.C = c, .squared_loss = is_squared});
                std::vector<double> w(features + 1, model.parts().intercepts[1]);
                for (Index j = 0; j < features; ++j) w[j] = model.parts().weights(1, j);
                EXPECT_TRUE(model.parts().converged);
                EXPECT_NEAR(middle.objective(w), best, 1e-4 * best);
                EXPECT_NEAR(decision_function(device, model, x)(rows - 2, 1), middle.margin(rows - 2, w), 1e-6);
            }
        }
    }
}

TEST_P(LinearSvm, SanitizeAnL1PenaltyOnSeparableRows) {
    // Four rows at ±2 in the first feature: |w| + 4 C (1 - 2 w)² is least at w = 1/2 - 1 / (32 C).
    const std::vector<double> x = {2, 1, 2, -1, -2, 1, -2, -1};
    const std::vector<Label> labels = {1, 1, 0, 0};
    const LinearSvcOptions options{.C = 2, .penalty = LinearPenalty::l1, .tol = 1e-12};
    const LinearSvcModel model = fit(context(), MatrixView(x.data(), 4, 2), labels, options);
    EXPECT_NEAR(model.parts().weights(0, 0), 0.5 - 1.0 / 64, 1e-6);
    EXPECT_EQ(model.parts().weights(0, 1), 0);
    EXPECT_EQ(predict(context(), model, MatrixView(x.data(), 4, 2)), labels);
}

TEST(LinearSvmParts, MustFitTogether) {
    const Matrix weights = normal(DType::float64, 2, 3, 1);
    EXPECT_THROW(LinearSvcModel({weights, {0, 0}, {1, 2}}), InvalidArgument);
    EXPECT_THROW(LinearSvrModel({column(DType::float64, {NAN}), {0}}), InvalidArgument);
    EXPECT_THROW(LinearSvcModel({column(DType::float64, {1}), {0}, {2, 1}}), InvalidArgument);
}

INSTANTIATE_TEST_SUITE_P(All, LinearSvm, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
