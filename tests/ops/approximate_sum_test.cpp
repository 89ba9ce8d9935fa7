#include "ops/approximate/approximate_sum.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/context_impl.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

using enum SumMethod;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr DType f32 = DType::float32;
constexpr DType f64 = DType::float64;

struct Problem {
    Matrix targets;
    Matrix sources;
    Matrix weights;
};

Problem normal_problem(DType dtype, Index targets, Index sources, Index dims, Index columns = 1) {
    return {normal(dtype, targets, dims, 1), normal(dtype, sources, dims, 2), normal(dtype, sources, columns, 3)};
}

/// Each value of `matrix` replaced by change(value, row, column).
Matrix changed(const Matrix& matrix, const std::function<double(double, Index, Index)>& change) {
    return generate(matrix.dtype(), matrix.rows(), matrix.cols(),
                    [&](Index i, Index k) { return change(matrix(i, k), i, k); });
}

/// The largest error over max_j Σ_i |w_i| k_ij, in the worst column, judged at the first `checked` targets.
double relative_error(const ReferenceKernel& kernel, const Problem& problem, const Matrix& sums, Index checked = 400) {
    const Index columns = sums.cols();
    const Index sources = problem.sources.rows();
    const Matrix wide = generate(f64, sources, columns, [&](Index i, Index r) { return problem.weights(i, r); });
    const auto* weights = static_cast<const double*>(wide.view().data());
    std::vector<PairValue> row(sources);
    PairValue* pairs = row.data();
    std::vector<double> errors(columns);
    std::vector<double> peaks(columns);
    const MatrixView from = problem.sources;
    const MatrixView to = problem.targets;
    for (Index j = 0; j < std::min(checked, sums.rows()); ++j) {
        for (Index i = 0; i < sources; ++i) pairs[i] = kernel.evaluate(from, i, to, j);
        for (Index r = 0; r < columns; ++r) {
            double sum = 0;
            double size = 0;
            for (Index i = 0; i < sources; ++i) {
                sum += weights[i * columns + r] * pairs[i].value;
                size += std::fabs(weights[i * columns + r]) * pairs[i].size;
            }
            if (!std::isfinite(sums(j, r))) return infinity;
            errors[r] = std::max(errors[r], std::abs(sums(j, r) - sum));
            peaks[r] = std::max(peaks[r], size);
        }
    }
    double worst = 0;
    for (Index r = 0; r < columns; ++r) worst = std::max(worst, errors[r] == 0 ? 0 : errors[r] / peaks[r]);
    return worst;
}

class ApproximateSum : public BackendTest {
protected:
    struct Result {
        Matrix sums;
        std::set<SumMethod> methods;
        std::vector<double> progress;
    };

    Result run(const Kernel& kernel, const Problem& problem, double tol, std::optional<SumMethod> preferred,
               const ContextOptions& options = {}) const {
        Result result{Matrix(problem.targets.dtype(), problem.targets.rows(), problem.weights.cols()), {}, {}};
        result.methods = approximate_sum(
            *context(options).impl().backend_for({}), kernel, {problem.targets, {"targets"}}, problem.sources,
            problem.weights, result.sums.mutable_view(), tol,
            [&](double fraction) { result.progress.push_back(fraction); }, preferred);
        return result;
    }

    /// Checks that `method` takes the problem and keeps the bound, and returns its error.
    double check(SumMethod method, const ReferenceKernel& kernel, const Problem& problem, double tol) const {
        SCOPED_TRACE(kernel.kernel.to_string() + (method == gauss_transform ? " by the Gauss transform" : " by tiles"));
        const Result result = run(kernel.kernel, problem, tol, method);
        EXPECT_THAT(result.methods, ElementsAre(method));
        const double error = relative_error(kernel, problem, result.sums);
        EXPECT_LE(error, tol);
        return error;
    }
};

TEST_P(ApproximateSum, SanitizeBothMethods) {
    const Problem problem = normal_problem(f32, 401, 801, 3, 2);
    check(tiles, gaussian(0.3), problem, 1e-3);
    check(gauss_transform, gaussian(0.3), problem, 1e-3);
}

TEST_P(ApproximateSum, GaussTransformKeepsTheBoundAtEveryDimensionAndTolerance) {
    for (const Index dims : {1, 2, 3}) {
        const Problem problem = normal_problem(f64, 150, 500, dims);
        for (const double tol : {0.3, 1e-4, 1e-8}) {
            for (const double scale : {0.4, 30.0}) check(gauss_transform, gaussian(scale), problem, tol);
        }
    }
    check(gauss_transform, 3 * gaussian({0.5, 2}), normal_problem(f32, 150, 500, 2), 1e-4);
    check(gauss_transform, periodic(0.7, 2), normal_problem(f32, 150, 500, 1), 1e-4);
}

TEST_P(ApproximateSum, GaussTransformErrorOfOneSourceComesNearTheBound) {
    // Nothing averages out here, and a grid far finer than it need be would fail too.
    for (const double offset : {0.0, 0.16, 0.33}) {
        const Matrix line = generate(f64, 400, 1, [&](Index j, Index) { return offset + 0.03 * (j - 200); });
        EXPECT_GT(check(gauss_transform, gaussian(1), {line, column(f64, {0}), column(f64, {1})}, 1e-4), 1e-5);
    }
}

TEST_P(ApproximateSum, TilesKeepTheBoundForEveryDecayingKernel) {
    // One tile of targets in a corner of the sources, whose positive weights let no errors cancel.
    const auto positive = [](double value, Index, Index) { return std::abs(value); };
    const Problem problem{changed(normal(f64, 40, 2, 1, 0.05, 0.5), positive),
                          changed(normal(f64, 4000, 2, 2), positive), changed(normal(f64, 4000, 1, 3), positive)};
    for (const ReferenceKernel& kernel : {gaussian({0.15, 0.2}), matern(0.06, 0.5), matern(0.1, 1.5), matern(0.1, 2.5),
                                          absdiff(0.2), sentropic(0.2, false), sentropic(0.25, true)}) {
        EXPECT_GT(check(tiles, kernel, problem, 0.1), 1e-11) << "no tile was dropped: " << kernel.kernel.to_string();
        check(tiles, kernel, problem, 1e-6);
    }
    for (const ReferenceKernel& kernel : {epanechnikov(0.4), tophat(0.4), periodic(0.2, 3) * gaussian(1)}) {
        check(tiles, kernel, problem, 1e-6);
    }
    check(tiles, gaussian(0.5), normal_problem(f32, 400, 1000, 9), 1e-4);
}

TEST_P(ApproximateSum, HugeOffsets) {
    for (const auto& [dtype, offset] : {std::pair(f32, 1e5), std::pair(f64, -1e14)}) {
        const Problem problem{normal(dtype, 100, 2, 1, 1, offset), normal(dtype, 2000, 2, 2, 1, offset),
                              normal(dtype, 2000, 1, 3)};
        for (const SumMethod method : {tiles, gauss_transform}) check(method, gaussian(0.1), problem, 1e-4);
    }
}

TEST_P(ApproximateSum, ClustersDuplicatesAndOutliers) {
    Problem problem = normal_problem(f64, 200, 2000, 3);
    problem.sources = changed(problem.sources, [](double x, Index i, Index) { return i % 3 * (2 + 0.01 * x); });
    set(problem.sources, 5, 0, 1e200);
    set(problem.targets, 7, 1, -1e30);
    for (const SumMethod method : {tiles, gauss_transform}) check(method, gaussian(0.3), problem, 1e-5);

    set(problem.targets, 9, 0, 1e200);  // No grid spans both outliers.
    const Result result = run(Kernel::gaussian(0.3), problem, 1e-5, gauss_transform);
    EXPECT_FALSE(result.methods.contains(gauss_transform));
    EXPECT_LE(relative_error(gaussian(0.3), problem, result.sums), 1e-5);
}

TEST_P(ApproximateSum, SetsFarApartKeepTheirTinySums) {
    for (const double distance : {3.0, 8.0, 25.0, 1e3}) {
        const Problem problem{normal(f64, 100, 1, 1, 0.3, distance), normal(f64, 1500, 1, 2, 0.3),
                              normal(f64, 1500, 1, 3)};
        check(tiles, gaussian(1), problem, 1e-4);
        EXPECT_LE(relative_error(gaussian(1), problem, run(Kernel::gaussian(), problem, 1e-4, gauss_transform).sums),
                  1e-4);
    }
}

TEST_P(ApproximateSum, EachColumnHasItsOwnBound) {
    Problem problem{normal(f64, 60, 1, 1, 0.1), normal(f64, 3000, 1, 2), normal(f64, 3000, 4, 3)};
    problem.weights = changed(problem.weights, [&](double w, Index i, Index r) {
        const bool far = problem.sources(i, 0) > 1;
        const double by_column[] = {1e-200 * w, 0, far ? 1e9 : 0, far ? 1e200 * w : 1e195};
        return by_column[r];
    });
    for (const SumMethod method : {tiles, gauss_transform}) check(method, gaussian(0.25), problem, 1e-3);
}

TEST_P(ApproximateSum, OneTargetOutsideTheSampleHoldsThePeak) {
    Problem problem = normal_problem(f64, 400, 800, 2);
    problem.targets = changed(problem.targets, [](double y, Index j, Index) { return j == 3 ? 0 : y + 1e3; });
    check(tiles, gaussian(0.2), problem, 1e-4);
}

TEST_P(ApproximateSum, ExtremeScalesAreSummedExactly) {
    const Problem problem = normal_problem(f64, 20, 50, 2);
    for (const double scale : {1e-200, 1e200}) {
        const Problem symmetric{problem.sources, problem.sources, problem.weights};
        const Result result = run(Kernel::gaussian(scale), symmetric, 1e-4, gauss_transform);
        EXPECT_THAT(result.methods, ElementsAre(exact));
        EXPECT_LE(relative_error(gaussian(scale), symmetric, result.sums), 1e-12);
    }
}

TEST_P(ApproximateSum, EachTermTakesItsOwnMethod) {
    const Problem problem = normal_problem(f64, 100, 1000, 2);
    const ReferenceKernel kernel = 2 * gaussian(0.5) + 0.01 * linear();
    const Result result = run(kernel.kernel, problem, 1e-6, gauss_transform);
    EXPECT_THAT(result.methods, ElementsAre(exact, gauss_transform));
    EXPECT_LE(relative_error(kernel, problem, result.sums), 1e-6);
    check(tiles, 3 * matern(0.1, 1.5) + tophat(0.3), problem, 1e-4);
}

TEST_P(ApproximateSum, WorksChunkAgainstChunkInASmallBudget) {
    const Problem problem = normal_problem(f32, 700, 900, 2, 2);
    for (const SumMethod method : {tiles, gauss_transform}) {
        const Result result = run(Kernel::gaussian(0.3), problem, 1e-4, method, {.max_memory = 300'000});
        EXPECT_THAT(result.methods, ElementsAre(method));
        EXPECT_LE(relative_error(gaussian(0.3), problem, result.sums, 700), 1e-4);
        EXPECT_GT(result.progress.size(), 2 * run(Kernel::gaussian(0.3), problem, 1e-4, method).progress.size());
        EXPECT_TRUE(std::ranges::is_sorted(result.progress));
        EXPECT_EQ(result.progress.back(), 1);
    }
    EXPECT_FALSE(run(Kernel::gaussian(1e-3), problem, 1e-4, gauss_transform, {.max_memory = 300'000})
                     .methods.contains(gauss_transform));
    EXPECT_THROW(run(Kernel::gaussian(), problem, 1e-4, tiles, {.max_memory = 10}), OutOfMemory);
}

TEST_P(ApproximateSum, ChoosesByCostAndRepeatsToTheBit) {
    EXPECT_THAT(run(Kernel::gaussian(0.01), normal_problem(f32, 500, 500, 3), 1e-4, {}).methods, ElementsAre(exact));

    const Index count = device() == "cpu" ? 40'000 : 400'000;
    const Problem problem = normal_problem(f32, count, count, 3);
    for (const auto& [scale, method] : {std::pair(0.01, tiles), std::pair(1.0, gauss_transform)}) {
        const Result result = run(Kernel::gaussian(scale), problem, 1e-4, {}, {.threads = 2});
        EXPECT_THAT(result.methods, ElementsAre(method));
        EXPECT_LE(relative_error(gaussian(scale), problem, result.sums, 20), 1e-4);
        EXPECT_TRUE(same_bits(result.sums, run(Kernel::gaussian(scale), problem, 1e-4, {}, {.threads = 2}).sums));
    }
}

TEST_P(ApproximateSum, NamesTheArrayAndRowThatIsNotFinite) {
    for (const auto& [array, name] : {std::pair(&Problem::targets, "targets"), std::pair(&Problem::sources, "sources"),
                                      std::pair(&Problem::weights, "weights")}) {
        Problem problem = normal_problem(f32, 900, 900, 2);
        set(problem.*array, 850, 0, NAN);
        EXPECT_THAT([&] { run(Kernel::gaussian(), problem, 1e-4, tiles, {.max_memory = 300'000}); },
                    ThrowsMessage<InvalidArgument>(testing::AllOf(HasSubstr(name), HasSubstr("850"))));
    }
}

INSTANTIATE_TEST_SUITE_P(, ApproximateSum, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
