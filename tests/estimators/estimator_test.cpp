#include <fmt/format.h>

#include <cmath>

#include "estimators/libsvm/libsvm_training.hpp"
#include "io/file_test.hpp"
#include "mercer/mercer.hpp"

namespace mercer::io_test {
namespace {

Context cpu() { return Context({.device = "cpu"}); }

class Estimators : public FileTest {
protected:
    /// The price is 1000 + 10 × size, and 200 more in the south.
    Table houses() const {
        std::string text = "size,region,price\n";
        for (int i = 0; i < 60; ++i)
            text += fmt::format("{},{},{}\n", 50 + i, i % 2 == 0 ? "north" : "south", 1500 + 10 * i + 200 * (i % 2));
        return read(text, {.normalize = Normalize::standard});
    }

    /// Three classes that first appear in the order 7, -2, 3.
    static std::string clouds() {
        std::string text;
        for (int i = 0; i < 90; ++i) {
            text += fmt::format("{} 1:{} 2:{} 4:{}\n", std::array{7, -2, 3}.at(i % 3), i % 3 + std::sin(i),
                                (i % 3 == 1 ? 1 : 0) + std::cos(3 * i), std::sin(7 * i));
        }
        return text;
    }
};

TEST_F(Estimators, TakeRawRowsAndAnswerInTheUnitsOfTheFile) {
    const Table table = houses();
    Dataset data = dataset_of(table, Task::regression);
    data.standardize_y = true;
    save(fit(cpu(), "svr", data, {{"kernel", "linear"}, {"C", 100}, {"epsilon", 0}, {"tol", 1e-6}}),
         folder() / "model");

    const Estimator loaded = load(folder() / "model");
    EXPECT_EQ(loaded.kind().name, "svr");
    EXPECT_EQ(loaded.parameters()["C"], Value(100));
    const Table fresh = read("region,size\nsouth,70\nnorth,200\n", loaded.read_options());
    EXPECT_THAT(rows_of(predict(cpu(), loaded, fresh).values),
                ElementsAre(ElementsAre(DoubleNear(1900, 0.1)), ElementsAre(DoubleNear(3000, 0.1))));
    const std::array<double, 2> south = {70, 1};
    EXPECT_NEAR(predict(cpu(), loaded, MatrixView(south.data(), 1, 2)).values(0, 0), 1900, 0.1);
}

TEST_F(Estimators, RefuseATableThatWasEncodedOtherwise) {
    const Estimator estimator = fit(cpu(), "kernel-ridge", houses());
    const Table other = read("size,region,price\n70,south,1\n90,north,2\n", {.normalize = Normalize::standard});
    EXPECT_THAT([&] { predict(cpu(), estimator, other); }, ThrowsMessage<InvalidArgument>(HasSubstr("read_options()")));
}

TEST_F(Estimators, NameAParameterThatIsWrong) {
    const Table table = read(clouds());
    const auto refuses = [&](const Parameters& parameters, const char* message) {
        EXPECT_THAT([&] { fit(cpu(), "svc", table, parameters); }, ThrowsMessage<ParameterError>(HasSubstr(message)));
    };
    refuses({{"gama", 1}}, "did you mean 'gamma'");
    refuses({{"C", -1}}, "`C` must be positive, not -1");
    refuses({{"shrinking", 1}}, "`shrinking` must be True or False");
    EXPECT_THAT([&] { fit(cpu(), table.x, class_labels(table), SvcOptions{.tol = 0}); },
                ThrowsMessage<ParameterError>(HasSubstr("`tol` must be positive")));
}

TEST_F(Estimators, KeepTheOptionsOfATypedFitThroughAFile) {
    const Table table = read(clouds());
    save(fit(cpu(), table.x, class_labels(table), SvcOptions{.C = 10}), folder() / "first");
    save(load<SvcModel>(folder() / "first").model, folder() / "second");
    EXPECT_EQ(load(folder() / "second").parameters(), complete_parameters("svc", {{"C", 10}}));
}

TEST_F(Estimators, RefuseACheckpointOfOtherParametersByName) {
    const Table table = houses();
    const Context context(
        {.device = "cpu", .checkpoint = checkpoint_file(folder() / "state"), .checkpoint_seconds = 0});
    fit(context, "mlp-regressor", table, {{"max_iter", 2}, {"momentum", 0.5}});
    fit(context, "mlp-regressor", table, {{"momentum", 0.5}, {"max_iter", 2}});
    EXPECT_THAT([&] { fit(context, "mlp-regressor", table, {{"max_iter", 2}}); },
                ThrowsMessage<InvalidArgument>(HasSubstr("it had momentum=0.5, max_iter=2")));
}

TEST_F(Estimators, LearnAProcessWithinItsBounds) {
    std::vector<double> x(40);
    std::vector<double> y(40);
    for (int i = 0; i < 40; ++i) y[i] = std::sin((x[i] = i) / 5.0);
    const auto scale_under = [&](std::map<std::string, Bounds> bounds) {
        const GaussianProcessOptions options{.alpha = {1e-4}, .fixed = {"factor"}, .bounds = std::move(bounds)};
        const std::string text =
            fit(cpu(), {x.data(), 40, 1}, {y.data(), 40, 1}, options).parts().expansion.kernel.to_string();
        return std::stod(text.substr(text.find('=') + 1));
    };
    EXPECT_GT(scale_under({}), 5);
    EXPECT_NEAR(scale_under({{"scale", {0.5, 2}}}), 2, 1e-6);
}

TEST_F(Estimators, ReadAndWriteLibsvmsModels) {
    const io::LibsvmRows rows = io::read_libsvm_rows(write(clouds()));
    const io::LibsvmModel original = io::libsvm_train(cpu(), rows, {.kernel = {.gamma = 0.5}, .probability = true});
    ASSERT_THAT(original.labels, ElementsAre(7, -2, 3));
    const io::LibsvmAnswers votes = io::libsvm_predict(cpu(), original, rows, false);
    const Matrix expected = io::libsvm_predict(cpu(), original, rows, true).probabilities;
    io::write_libsvm_model(original, folder() / "model");

    const Estimator estimator = load_libsvm(folder() / "model");
    EXPECT_THAT(estimator.classes(), ElementsAre(-2, 3, 7));
    const Predictions found =
        predict(cpu(), estimator, read(clouds(), estimator.read_options()), {.probabilities = true});
    EXPECT_EQ(std::vector<double>(found.labels.begin(), found.labels.end()), votes.values);
    for (Index i = 0; i < expected.rows(); ++i) {
        // The coupling of the pairs ends at a tolerance, and takes the classes in order.
        for (Index k = 0; k < 3; ++k) EXPECT_NEAR(found.probabilities(i, k), expected(i, (k + 1) % 3), 5e-3);
    }
    save_libsvm(estimator, folder() / "again");
    EXPECT_EQ(io::libsvm_predict(cpu(), io::read_libsvm_model(folder() / "again"), rows, false).values, votes.values);
}

TEST_F(Estimators, WriteAScaledTargetButNoScaledFeaturesForLibsvm) {
    const Table table = read(clouds());
    Dataset data = dataset_of(table, Task::regression);
    data.standardize_y = true;
    const Estimator estimator = fit(cpu(), "svr", data);
    save_libsvm(estimator, folder() / "model");
    const std::vector<double> found = io::libsvm_predict(cpu(), io::read_libsvm_model(folder() / "model"),
                                                         io::read_libsvm_rows(write(clouds())), false)
                                          .values;
    const Matrix expected = predict(cpu(), estimator, table).values;
    for (Index i = 0; i < table.rows(); ++i) EXPECT_NEAR(found[i], expected(i, 0), 1e-9);
    EXPECT_THAT([&] { save_libsvm(fit(cpu(), "svr", houses()), folder() / "model"); },
                ThrowsMessage<InvalidArgument>(HasSubstr("features were scaled")));
}

TEST(Metrics, CountRowsByTheirWeights) {
    const std::vector<Label> truth = {0, 0, 1, 1};
    const std::vector<double> weights = {1, 3, 2, 2};
    // Of the 16 weighted pairs, 2 + 2 + 6 are in order and 6 are tied.
    EXPECT_DOUBLE_EQ(roc_auc(truth, 1, std::vector{0.1, 0.5, 0.5, 0.9}, weights), 13.0 / 16);
    EXPECT_DOUBLE_EQ(balanced_accuracy(truth, std::vector<Label>{0, 1, 1, 1}, weights), (0.25 + 1) / 2);
    EXPECT_TRUE(std::isnan(roc_auc(truth, 2, weights)));
    EXPECT_THROW(accuracy(truth, std::vector<Label>{0}), InvalidArgument);
    EXPECT_EQ(balanced_weights(std::vector<Label>{5, 5, 5, 9}), (std::map<Label, double>{{5, 4.0 / 6}, {9, 2}}));
}

}  // namespace
}  // namespace mercer::io_test
