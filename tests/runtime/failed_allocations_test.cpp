// A device's memory runs out at one allocation after another, in a fit and the prediction that follows it.

#include <gtest/gtest.h>

#include <cmath>

#include "mercer/mercer.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/failing_backend.hpp"

namespace mercer::test {
namespace {

constexpr DType f64 = DType::float64;
constexpr Index for_ever = Index{1} << 60;

/// Asks a fitted model, or calls a function that has nothing to fit.
using Answer = std::function<Matrix(const Context&)>;

struct Data {
    Matrix x = normal(f64, 60, 3, 1);
    Matrix others = normal(f64, 1500, 3, 2);
    Matrix y = generate(f64, 60, 1, [&](Index i, Index) { return std::sin(x(i, 0)) + x(i, 1); });
    std::span<const double> targets{&y.view().at<double>(0, 0), 60};
    std::vector<Label> labels;

    Data() {
        for (const double target : targets) labels.push_back(target < -0.5 ? 0 : target < 0.5 ? 1 : 2);
    }
};

const Data& data() {
    static const Data made;
    return made;
}

Matrix as_matrix(Matrix matrix) { return matrix; }

template <class T>
Matrix as_matrix(const std::vector<T>& values) {
    return generate(f64, std::ssize(values), 1, [&](Index i, Index) { return values[i]; });
}

template <class Model>
Answer predictor(const Model& model) {
    return [model](const Context& context) { return as_matrix(predict(context, model, data().others)); };
}

template <class Options>
Answer fit_classes(const Context& context, const Options& options) {
    return predictor(fit(context, data().x, data().labels, options));
}

struct Job {
    const char* name;
    Answer (*prepare)(const Context&);
};

const std::vector<Job> jobs = {
    {"svc", [](const Context& c) { return fit_classes(c, SvcOptions{.tol = 1e-8, .probability = true}); }},
    {"svr", [](const Context& c) { return predictor(fit(c, data().x, data().targets, SvrOptions{.tol = 1e-8})); }},
    {"one_class", [](const Context& c) { return predictor(fit(c, data().x, OneClassOptions{.tol = 1e-8})); }},
    {"density",
     [](const Context& c) {
         return predictor(fit(c, data().x, KernelDensityOptions{.bandwidth = BandwidthRule::cv}));
     }},
    {"mean_shift", [](const Context& c) { return predictor(fit(c, data().x, MeanShiftOptions{})); }},
    {"gaussian_process",
     [](const Context& c) -> Answer {
         const auto model = fit(c, data().x, data().y, GaussianProcessOptions{.alpha = {0.1}});
         return [model](const Context& later) { return predict_deviation(later, model, data().others); };
     }},
    {"gaussian_process_update",
     [](const Context& c) -> Answer {
         const MatrixView x = data().x;
         const MatrixView y = data().y;
         auto model = fit(c, x.row_range(0, 58), y.row_range(0, 58),
                          GaussianProcessOptions{.alpha = {0.1}, .learn_kernel = false});
         for (const Index row : {58, 59}) model = update(c, model, x.row_range(row, 1), y.row_range(row, 1));
         return [model](const Context& later) {
             return predict_deviation_gradient(later, model, data().others.view().row_range(0, 5));
         };
     }},
    {"gaussian_process_classifier",
     [](const Context& c) -> Answer {
         const auto model =
             fit(c, data().x, data().labels, GaussianProcessClassifierOptions{.fixed = {"factor", "scale"}});
         return [model](const Context& later) { return predict_proba(later, model, data().others); };
     }},
    {"kernel_ridge_by_cg",
     [](const Context& c) {
         return predictor(
             fit(c, data().x, data().y,
                 KernelRidgeOptions{.kernel = Kernel::gaussian(), .tol = 1e-9, .solver = LinearSolver::cg}));
     }},
    {"nystrom_ridge",
     [](const Context& c) {
         return predictor(
             fit(c, data().others, data().others.view().col_range(0, 1),
                 KernelRidgeOptions{
                     .kernel = Kernel::gaussian(), .tol = 1e-9, .solver = LinearSolver::cg, .center_count = 80}));
     }},
    {"kernel_pca",
     [](const Context& c) {
         return predictor(fit(c, data().others.view().row_range(0, 180),
                              KernelPcaOptions{.components = 2, .kernel = Kernel::gaussian(), .tol = 1e-9}));
     }},
    {"rbf",
     [](const Context& c) {
         return predictor(fit(c, data().x, data().y, RbfOptions{.centers = 5, .max_iterations = 2}));
     }},
    {"ranker", [](const Context& c) { return predictor(fit(c, data().x, data().targets, RankerOptions{})); }},
    {"sparse_grid",
     [](const Context& c) { return fit_classes(c, SparseGridClassifierOptions{{.level = 2, .refinements = 1}}); }},
    {"network",
     [](const Context& c) { return fit_classes(c, NetClassifierOptions{{.hidden_layer_sizes = {8}, .max_iter = 3}}); }},
    {"kernel_sum",
     [](const Context&) -> Answer {
         return [](const Context& c) {
             return kernel_sum(c, data().others, data().others, {}, {Kernel::gaussian(0.1), 1e-7});
         };
     }},
    {"nearest",
     [](const Context& c) -> Answer {
         const auto model = fit(c, data().x, NearestNeighborsOptions{});
         return [model](const Context& later) { return nearest(later, data().others, model, 3).distances; };
     }},
    {"kernel_matrix",
     [](const Context&) -> Answer { return [](const Context& c) { return kernel_matrix(c, data().x); }; }},
    {"sheather_jones",
     [](const Context&) -> Answer {
         return [](const Context& c) { return as_matrix(sheather_jones(c, data().x, {.exact = true})); };
     }},
    {"segment_image",
     [](const Context&) -> Answer {
         const Matrix image = generate(f64, 120, 3, [](Index p, Index) { return p % 12 < 6 ? 50 : 200; });
         return [image](const Context& c) { return segment_image(c, image, 12).filtered; };
     }},
};

/// A smaller plan may add in another order.
void expect_near(const Matrix& found, const Matrix& expected) {
    ASSERT_EQ(found.rows(), expected.rows());
    for (Index i = 0; i < found.rows(); ++i) ASSERT_NEAR(found(i, 0), expected(i, 0), 1e-5) << "row " << i;
}

class FailedAllocations : public OnBackend, public testing::WithParamInterface<std::tuple<Job, std::string>> {
protected:
    std::string backend() const override { return std::get<std::string>(GetParam()); }

    Answer prepare(const Context& given) const { return std::get<Job>(GetParam()).prepare(given); }
    Context failing(Index max_memory) { return FailingBackend::around(context({.max_memory = max_memory}), ledger); }

    /// All of the first few, then ever fewer, and the last.
    std::vector<Index> some_of_the_requests() const {
        std::vector<Index> numbers;
        for (Index number = 0; number + 1 < ledger.requests; number += 1 + number / 4) numbers.push_back(number);
        if (ledger.requests > 0) numbers.push_back(ledger.requests - 1);
        return numbers;
    }

    AllocationLedger ledger;
};

TEST_P(FailedAllocations, AreRetriedOrReportedAndLeakNothing) {
    for (const Index max_memory : {0, 400'000}) {
        const Context given = failing(max_memory);
        ledger.start({});
        const Matrix expected = prepare(given)(given);
        ASSERT_GT(ledger.requests, 0);
        for (const Index number : some_of_the_requests()) {
            SCOPED_TRACE(testing::Message() << "allocation " << number << ", max_memory " << max_memory);
            ledger.start({number, 1});
            expect_near(prepare(given)(given), expected);
            ledger.start({number, for_ever});
            EXPECT_THROW(prepare(given)(given), OutOfMemory);
            ASSERT_EQ(ledger.live, 0);
        }
    }
}

TEST_P(FailedAllocations, SpoilNoModel) {
    const Context given = failing(400'000);
    const Matrix expected = prepare(context({.max_memory = 400'000}))(given);
    for (const Index number : some_of_the_requests()) {
        SCOPED_TRACE(testing::Message() << "allocation " << number);
        const Answer answer = prepare(context({.max_memory = 400'000}));
        ledger.start({number, for_ever});
        EXPECT_THROW(answer(given), OutOfMemory);
        ledger.start({});
        expect_near(answer(given), expected);
    }
    EXPECT_EQ(ledger.live, 0);
}

INSTANTIATE_TEST_SUITE_P(All, FailedAllocations,
                         testing::Combine(testing::ValuesIn(jobs), testing::ValuesIn(both_devices())),
                         [](const auto& given) {
                             return std::get<0>(given.param).name + ("_" + std::get<1>(given.param));
                         });

}  // namespace
}  // namespace mercer::test
