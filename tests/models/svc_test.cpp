#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "mercer/error.hpp"
#include "mercer/svm.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Labels = std::vector<Label>;
using Svc = BackendTest;
constexpr DType f32 = DType::float32;
constexpr DType f64 = DType::float64;

struct Blobs {
    Matrix x;
    Labels labels;

    /// Classes 0, 10, 20, ... in turn, each around its own axis.
    Blobs(DType dtype, Index rows, Index classes, double deviation) {
        const Matrix noise = normal(dtype, rows, classes, 1, deviation);
        x = generate(dtype, rows, classes, [&](Index i, Index k) { return noise(i, k) + (i % classes == k ? 1 : 0); });
        for (Index i = 0; i < rows; ++i) labels.push_back(i % classes * 10);
    }
};

void expect_scores(const Matrix& scores, const std::vector<double>& expected, double tolerance) {
    ASSERT_EQ(scores.rows(), std::ssize(expected));
    for (Index i = 0; i < scores.rows(); ++i) EXPECT_NEAR(scores(i, 0), expected[i], tolerance);
}

TEST_P(Svc, TakesTheMiddleInterceptWhenNoCoefficientIsFree) {
    const Matrix x = column(f64, {1, 2, 3, 4});
    const SvcModel model = fit(context(), x, Labels{-1, -1, 1, 1}, {.kernel = Kernel::linear(), .C = 0.01});
    expect_scores(decision_function(context(), model, x), {0.06, 0.02, -0.02, -0.06}, 1e-12);
}

TEST_P(Svc, IgnoresAnOffset) {
    const Matrix x = column(f32, {10000, 10001, 10002, 10003});
    const SvcModel model = fit(context(), x, Labels{-1, -1, 1, 1}, {.kernel = Kernel::rbf(1)});
    expect_scores(decision_function(context(), model, x), {1, 0.8595, -0.8595, -1}, 1e-3);
}

TEST_P(Svc, MovesToFloat64WhereFloat32WouldSwampTheTolerance) {
    const Blobs blobs(f32, 120, 2, 0.6);
    const auto fit_at = [&](DType dtype, double offset) {
        const Matrix x =
            generate(dtype, 120, 2, [&](Index i, Index k) { return static_cast<float>(blobs.x(i, k) + offset); });
        return fit(context(), x, blobs.labels, {.kernel = Kernel::linear()}).parts();
    };
    EXPECT_EQ(std::get<Matrix>(fit_at(f32, 0).support.vectors).dtype(), f32);
    for (const double offset : {40, 1000}) {
        const SvcParts shifted = fit_at(f32, offset);
        EXPECT_EQ(std::get<Matrix>(shifted.support.vectors).dtype(), f64);
        EXPECT_NEAR(shifted.summary.objectives[0] / fit_at(f64, 0).summary.objectives[0], 1,
                    1e-4);  // A shift changes only the intercept.
    }
}

TEST_P(Svc, RefusesToPredictFromAnOverflow) {
    const SvcModel model = fit(context(), column(f32, {-1, 0, 1}), Labels{0, 1, 0}, {.kernel = Kernel::polynomial()});
    EXPECT_THAT([&] { predict(context(), model, column(f32, {0, 1e15})); },
                ThrowsMessage<InvalidArgument>(HasSubstr("overflows on the row of X with index 1")));
}

TEST_P(Svc, FinishesWithAnIndefiniteKernel) {
    const SvcModel model =
        fit(context(), column(f64, {1, 3, 1.5, 4}), Labels{0, 1, 0, 1}, {.kernel = Kernel::sigmoid()});
    EXPECT_TRUE(model.parts().summary.converged);
    EXPECT_LE(model.parts().summary.objectives[0], 0);
}

TEST_P(Svc, DecisionsFollowTheDocumentedLayout) {
    const Blobs blobs(f32, 330, 11, 0.4);
    const SvcModel model = fit(context(), blobs.x, blobs.labels, {.kernel = Kernel::gaussian(0.9)});
    const SvcParts& parts = model.parts();
    const Matrix queries = normal(f32, 20, 11, 5, 0.5);
    const Matrix scores = decision_function(context(), model, queries);
    for (Index row = 0; row < queries.rows(); ++row) {
        for (Index a = 0, pair = 0; a < 11; ++a) {
            for (Index b = a + 1; b < 11; ++b, ++pair) {
                double expected = parts.intercepts[pair];
                for (Index i = 0; i < std::ssize(parts.support.rows); ++i) {
                    const Index vector_class = blobs.labels[parts.support.rows[i]] / 10;
                    if (vector_class != a && vector_class != b) continue;
                    expected += parts.coefficients(vector_class == a ? b - 1 : a, i) *
                                gaussian(0.9).evaluate(blobs.x, parts.support.rows[i], queries, row).value;
                }
                ASSERT_NEAR(scores(row, pair), expected, 1e-5);
            }
        }
    }
}

TEST_P(Svc, PredictsInTheGivenLabelsFromAnyThreadAndBudget) {
    const Blobs blobs(f64, 300, 4, 0.1);
    const SvcModel model = fit(context(), blobs.x, blobs.labels, {});
    EXPECT_THAT(model.parts().classes, ElementsAre(0, 10, 20, 30));
    EXPECT_THAT(model.parts().summary.device, testing::StartsWith(device()));
    std::vector<std::jthread> threads;
    for (const Index budget : {0, 0, 20'000, 8'000}) {
        threads.emplace_back(
            [&, budget] { EXPECT_EQ(predict(context({.max_memory = budget}), model, blobs.x), blobs.labels); });
    }
}

TEST_P(Svc, RowsAndClassesWithoutWeightKeepTheirPlaces) {
    const Matrix x = column(f64, {0, 1, 2, 3, 4, 5});
    const std::vector<double> weights = {0, 0, 1, 1, 1, 1};
    const SvcModel model = fit(context(), x, Labels{0, 0, 1, 1, 2, 2}, {.kernel = Kernel::linear(), .C = 10}, weights);
    EXPECT_THAT(model.parts().support.rows, ElementsAre(3, 4));
    EXPECT_THAT(model.parts().support_counts, ElementsAre(0, 1, 1));
    EXPECT_THAT(predict(context(), model, x), ElementsAre(1, 1, 1, 1, 2, 2));
}

TEST_P(Svc, FitsManyTinyClasses) {
    constexpr Index classes = 200;  // More pairs than one batch holds.
    const Matrix x =
        generate(f32, 3 * classes, 1, [](Index i, Index) { return static_cast<double>(i + (i - i % 3) * 2); });
    Labels labels;
    for (Index i = 0; i < x.rows(); ++i) labels.push_back(i / 3);
    EXPECT_EQ(predict(context(), fit(context(), x, labels, {.kernel = Kernel::gaussian(3)}), x), labels);
}

TEST_P(Svc, ReportsProgressAndStops) {
    const Blobs blobs(f32, 3000, 3, 0.6);
    std::vector<double> shares;
    fit(context({.on_progress = [&](const Progress& p) { shares.push_back(p.fraction); }}), blobs.x, blobs.labels, {});
    EXPECT_GT(shares.size(), 3U);
    EXPECT_TRUE(std::ranges::is_sorted(shares));
    EXPECT_EQ(shares.back(), 1);
    int polls = 0;
    EXPECT_THROW(fit(context({.should_stop = [&] { return ++polls > 2; }}), blobs.x, blobs.labels, {}), Cancelled);
}

TEST_P(Svc, ScaleGammaIsOneOverFeaturesTimesVariance) {
    const Matrix x = generate(f64, 1000, 2, [](Index i, Index k) { return 1e6 + static_cast<double>(2 * i + k); });
    const double variance = (2000.0 * 2000 - 1) / 12;
    EXPECT_NEAR(scale_gamma(context(), x) * 2 * variance, 1, 1e-12);
    EXPECT_NEAR(scale_gamma(context({.max_memory = 1000}), x) * 2 * variance, 1, 1e-12);
    EXPECT_EQ(scale_gamma(context(), generate(f64, 999, 3, [](Index, Index) { return 0.1; })), 1);
}

TEST_P(Svc, NamesBadInput) {
    Matrix x = column(f32, {1, 2, 3, 4});
    const auto refused = [&](const Labels& labels, const SvcOptions& options, const std::vector<double>& weights,
                             const char* cause) {
        EXPECT_THAT([&] { fit(context(), x, labels, options, weights); },
                    ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
    };
    const Labels good = {1, 1, 0, 0};
    refused({0, 1}, {}, {}, "4 rows but 2 labels");
    refused({3, 3, 3, 3}, {}, {}, "1 class");
    refused(good, {.C = 0}, {}, "`C` must be positive");
    refused(good, {.tol = NAN}, {}, "`tol` must be positive");
    refused(good, {.class_weight = {{1, -1}}}, {}, "`class_weight` must be finite and not negative");
    refused(good, {}, {1, -1, 1, 1}, "-1 at index 1");
    refused(good, {}, {0, 0, 1, 1}, "only one class");
    refused(good, {.kernel = Kernel::polynomial(400)}, {}, "values overflow");
    set(x, 1, 0, NAN);
    refused(good, {.kernel = Kernel::linear()}, {}, "X contains NaN or infinity, in the row with index 1");
}

TEST_P(Svc, RefusesPartsThatDoNotFitTogether) {
    const Blobs blobs(f64, 30, 3, 0.3);
    const SvcModel model = fit(context(), blobs.x, blobs.labels, {});
    const std::function<void(SvcParts&)> damages[] = {
        [](SvcParts& p) { p.classes[1] = p.classes[0]; }, [](SvcParts& p) { p.support_counts[0] += 1; },
        [](SvcParts& p) { p.support.rows.pop_back(); },   [](SvcParts& p) { p.intercepts.pop_back(); },
        [](SvcParts& p) { p.intercepts[0] = NAN; },       [](SvcParts& p) { p.coefficients = {}; },
    };
    for (const auto& damage : damages) {
        SvcParts parts = model.parts();
        damage(parts);
        EXPECT_THROW(SvcModel{parts}, InvalidArgument);
    }
    EXPECT_THAT([&] { predict(context(), model, column(f64, {1})); },
                ThrowsMessage<InvalidArgument>(HasSubstr("X has 1 features, but the model was trained on 3")));
}

INSTANTIATE_TEST_SUITE_P(, Svc, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
