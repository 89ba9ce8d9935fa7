// The C++ interface of the networks, on every set of instructions. The Python tests hold the wider comparisons.

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "mercer/network.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

class Networks : public BackendTest {};

TEST_P(Networks, PerPatternStepsSolveExclusiveOrSanitize) {
    std::vector<float> x;
    std::vector<Label> labels;
    for (int i = 0; i < 44; ++i) {
        x.insert(x.end(), {static_cast<float>(i % 2), static_cast<float>(i / 2 % 2)});
        labels.push_back(i % 2 == i / 2 % 2 ? 7 : -3);
    }
    const NetClassifierOptions options{{.hidden_layer_sizes = {150},
                                        .activation = Activation::tanh,
                                        .solver = NetSolver::sgd,
                                        .batch_size = 1,
                                        .learning_rate_init = 0.02,
                                        .max_iter = 10,
                                        .momentum = 0,
                                        .init_deviation = 0.8}};
    const MatrixView rows(x.data(), 44, 2);
    EXPECT_EQ(predict(context(), fit(context(), rows, labels, options), rows), labels);
}

TEST_P(Networks, ConvolutionsTellDistortedStripesApartSanitize) {
    constexpr Index side = 14;
    std::vector<float> x;
    std::vector<Label> labels;
    for (Index image = 0; image < 90; ++image) {
        labels.push_back(image % 3);
        for (Index pixel = 0; pixel < side * side; ++pixel) {
            x.push_back(image % 3 == 2 ? 0 : (image % 3 == 0 ? pixel / side : pixel % side) / 3 % 2);
        }
    }
    const MatrixView rows(x.data(), 90, side * side);
    for (const Augment augment : {Augment::affine, Augment::elastic}) {
        NetClassifierOptions options = simard_net();
        options.augment = augment;
        options.learning_rate_init = 0.01;
        options.max_iter = 20;
        EXPECT_EQ(predict(context(), fit(context(), rows, labels, options), rows), labels);
    }
}

TEST_P(Networks, LbfgsFindsALinearMap) {
    const std::vector<double> x = {0, 0, 1, 0, 0, 1, 2, 3};
    const std::vector<double> y = {5, 7, 2, 0};  // 5 + 2 x0 - 3 x1
    const NetRegressorOptions options{{.hidden_layer_sizes = {}, .solver = NetSolver::lbfgs, .alpha = 0, .tol = 1e-9}};
    const NetRegressorModel model = fit(context(), {x.data(), 4, 2}, MatrixView(y.data(), 4, 1), options);
    EXPECT_NEAR(model.weights(0)(0, 0), 2, 1e-3);
    EXPECT_NEAR(model.weights(0)(1, 0), -3, 1e-3);
    EXPECT_NEAR(model.biases(0)(0, 0), 5, 1e-3);
    EXPECT_EQ(predict(context(), model, {x.data(), 0, 2}).rows(), 0);
}

TEST_P(Networks, ActivationsAreRightOverTheirWholeRange) {
    const std::vector<float> x = {-1e30F, -200, -20, -1, -1e-3F, 0, 0.3F, 5, 90, 1e30F};
    const std::vector<float> weights = {1, 1, 0, 0};
    const auto answers = [&](Activation activation) {
        const NetShape shape{.features = 1, .hidden = {1}, .outputs = 1, .activation = activation};
        return predict(context(), NetRegressorModel({shape, Matrix::copy_of({weights.data(), 1, 4}), {}}),
                       {x.data(), 10, 1});
    };
    const Matrix tanh = answers(Activation::tanh);
    const Matrix logistic = answers(Activation::logistic);
    for (Index i = 0; i < 10; ++i) {
        EXPECT_NEAR(tanh(i, 0), std::tanh(double{x[i]}), 4e-7) << x[i];
        EXPECT_NEAR(logistic(i, 0), 1 / (1 + std::exp(-double{x[i]})), 2e-7) << x[i];
    }
}

INSTANTIATE_TEST_SUITE_P(All, Networks, testing::ValuesIn(all_backends()), backend_name);

TEST(NetSteps, ALargeBatchCanBeStoppedAndTakesTheSameStep) {
    // A thread's slice is about 2,000 rows of this net, so one takes the batch in three pieces, and three in one.
    constexpr Index rows = 4500;
    std::vector<float> x(rows);
    for (Index i = 0; i < rows; ++i) x[i] = static_cast<float>(i) / rows;
    const MatrixView column(x.data(), rows, 1);
    const NetRegressorOptions options{{.hidden_layer_sizes = {1000, 1000},
                                       .solver = NetSolver::sgd,
                                       .alpha = 0,
                                       .batch_size = rows,
                                       .learning_rate_init = 0.1,
                                       .max_iter = 1,
                                       .momentum = 0}};
    const auto step_on = [&](int threads) {
        int chances = 0;
        const Context context({.device = "cpu", .threads = threads, .should_stop = [&] { return ++chances < 0; }});
        const NetRegressorModel model = fit(context, column, column, options);
        return std::pair(model, chances);
    };
    const auto [in_pieces, more_chances] = step_on(1);
    const auto [at_once, chances] = step_on(3);
    EXPECT_EQ(more_chances, chances + 2);
    EXPECT_NEAR(in_pieces.parts().history.loss, at_once.parts().history.loss, 1e-6);
    for (Index unit = 0; unit < 1000; ++unit)
        ASSERT_NEAR(in_pieces.weights(2)(unit, 0), at_once.weights(2)(unit, 0), 1e-6);
}

TEST(NetParts, AreChecked) {
    const std::vector<double> weights = {1, 2, NAN};
    const auto parts = [&](Index first, Index count, OutputLink link, std::vector<Label> classes) {
        return NetParts{{.features = 1, .outputs = 1, .link = link},
                        Matrix::copy_of({&weights[first], 1, count}),
                        std::move(classes)};
    };
    EXPECT_EQ(predict(Context(), NetRegressorModel(parts(0, 2, OutputLink::identity, {})), {&weights[1], 1, 1})(0, 0),
              4);
    EXPECT_THROW(NetRegressorModel(parts(0, 1, OutputLink::identity, {})), InvalidArgument);
    EXPECT_THROW(NetRegressorModel(parts(1, 2, OutputLink::identity, {})), InvalidArgument);
    EXPECT_THROW(NetRegressorModel(parts(0, 2, OutputLink::softmax, {})), InvalidArgument);
    EXPECT_THROW(NetClassifierModel(parts(0, 2, OutputLink::logistic, {1, 2, 3})), InvalidArgument);
    EXPECT_THROW(NetClassifierModel(parts(0, 2, OutputLink::logistic, {2, 1})), InvalidArgument);
}

}  // namespace
}  // namespace mercer::test
