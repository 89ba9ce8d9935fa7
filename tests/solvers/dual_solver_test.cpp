// The solver is judged by the optimality conditions, recomputed with the plain reference kernel.

#include "solvers/smo/dual_solver.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "core/context_impl.hpp"
#include "solvers/smo/dual_batch_planner.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"
#include "support/reference.hpp"

namespace mercer::test {
namespace {

struct Terms {
    double bound = 0;
    double linear = 0;
    double start = 0;
};

/// A problem given by its two segments and a rule for the variable of each side and row.
struct Problem {
    std::array<int, 2> segments;
    std::function<Terms(int side, Index row)> terms;

    std::vector<double> coefficients = {};
    DualSolution solution = {};
    EarlierSolve earlier = {};
};

class Formulation final : public DualProblems {
public:
    Formulation(Matrix points, std::vector<Range> segments, std::vector<Problem> given)
        : problems(std::move(given)), points_(std::move(points)), segments_(std::move(segments)) {}

    Index count() const override { return std::ssize(problems); }
    std::array<int, 2> segments(Index i) const override { return problems[i].segments; }
    void describe(Index i, const DualTerms& out) const override {
        for (std::size_t v = 0; const auto& [row, terms] : variables(problems[i])) {
            out.bounds[v] = terms.bound;
            out.linear[v] = terms.linear;
            out.start[v++] = terms.start;
        }
    }
    EarlierSolve earlier_solve(Index i) const override { return problems[i].earlier; }
    void take(const SolvedWave& wave) override {
        const std::vector<double> beta = wave.download(wave.batch.coefficients);
        for (std::size_t i = 0; i < wave.problems.size(); ++i) {
            const auto first = beta.begin() + wave.layouts[i].offset;
            problems[wave.problems[i]].coefficients.assign(first, first + wave.layouts[i].variables());
            problems[wave.problems[i]].solution = wave.solutions[i];
        }
    }

    void solve(const Context& context, const ReferenceKernel& kernel, const DualOptions& options = {}) {
        const auto backend = context.impl().backend_for({});
        const auto rows = dense_rows(*backend, kernel.kernel, points_, {}, points_.dtype());
        options_ = options;
        solve_duals({*backend, *rows, segments_}, *this, options, [](double) {});
    }

    bool stores_values(const Context& context, const ReferenceKernel& kernel) const {
        const auto backend = context.impl().backend_for({});
        const auto rows = dense_rows(*backend, kernel.kernel, points_, {}, points_.dtype());
        const KernelSource source{*backend, *rows, segments_};
        return DualBatchPlanner(source, *this).next().value_or(BatchPlan()).stores_values;
    }

    void expect_optimal(const ReferenceKernel& kernel, double tolerance = 1e-3) const {
        const double rounding = points_.dtype() == DType::float32 ? 1e-4 : 1e-10;
        for (const Problem& problem : problems) {
            const auto all = variables(problem);
            const std::vector<double>& beta = problem.coefficients;
            ASSERT_EQ(beta.size(), all.size());
            std::vector<std::size_t> nonzero;
            for (std::size_t w = 0; w < all.size(); ++w) {
                if (beta[w] != 0) nonzero.push_back(w);
            }
            const double factor = options_.bound_factors.back();
            std::array<smo::Extremes, 2> extremes;
            std::array<double, 2> drift = {};
            double objective = 0;
            for (std::size_t v = 0; v < all.size(); ++v) {
                const auto& [row, terms] = all[v];
                const int group =
                    options_.groups == 2 && std::cmp_greater_equal(v, segments_[problem.segments[0]].count);
                double gradient = terms.linear;
                for (const std::size_t w : nonzero)
                    gradient -= beta[w] * kernel.evaluate(points_, row, points_, all[w].first).value;
                const double bottom = std::min(factor * terms.bound, 0.0);
                const double top = std::max(factor * terms.bound, 0.0);
                ASSERT_EQ(beta[v], std::clamp(beta[v], bottom, top));
                if (beta[v] < top) extremes[group].highest = std::max(extremes[group].highest, gradient);
                if (beta[v] > bottom) extremes[group].lowest = std::min(extremes[group].lowest, gradient);
                objective -= beta[v] * (terms.linear + gradient) / 2;
                drift[group] += beta[v] - factor * terms.start;
            }
            double violation = 0;
            for (int group = 0; group < options_.groups; ++group) {
                const auto [highest, lowest] = extremes[group];
                violation = std::max(violation, highest - lowest);
                EXPECT_NEAR(drift[group], 0, 1e-9);
                EXPECT_GE(problem.solution.levels[group], std::min(highest, lowest) - rounding);
                EXPECT_LE(problem.solution.levels[group], std::max(highest, lowest) + rounding);
            }
            EXPECT_LE(problem.solution.violation, tolerance);
            EXPECT_NEAR(problem.solution.violation, violation, rounding);
            EXPECT_NEAR(problem.solution.objective, objective, rounding * std::abs(objective));
        }
    }

    std::vector<Problem> problems;

private:
    std::vector<std::pair<Index, Terms>> variables(const Problem& problem) const {
        std::vector<std::pair<Index, Terms>> all;
        for (int side = 0; side < 2; ++side) {
            const Range rows = segments_[problem.segments[side]];
            for (Index row = rows.first; row < rows.end(); ++row) all.emplace_back(row, problem.terms(side, row));
        }
        return all;
    }

    Matrix points_;
    std::vector<Range> segments_;
    DualOptions options_;
};

Problem classifier(int a, int b, double cost, Index held_out_fold = -1) {
    return {{a, b}, [=](int side, Index row) -> Terms {
                const double y = side == 0 ? 1 : -1;
                return {row % 3 == held_out_fold ? 0 : y * cost, y};
            }};
}

/// Overlapping classes of uneven sizes, with a problem for every pair.
Formulation all_pairs(DType dtype, const std::vector<Index>& sizes, Index dims) {
    std::vector<Range> segments;
    std::vector<int> class_of;
    std::vector<Problem> problems;
    for (int c = 0; c < std::ssize(sizes); ++c) {
        segments.push_back({std::ssize(class_of), sizes[c]});
        class_of.insert(class_of.end(), sizes[c], c);
        for (int other = 0; other < c; ++other) problems.push_back(classifier(other, c, 2));
    }
    const Matrix noise = normal(dtype, std::ssize(class_of), dims, 1, 1 / std::sqrt(dims));
    return {generate(dtype, noise.rows(), dims,
                     [&](Index i, Index k) { return noise(i, k) + (k == class_of[i] ? 1.2 : 0); }),
            segments, problems};
}

using DualSolver = BackendTest;

TEST_P(DualSolver, SolvesPairsLargerAndSmallerThanAWorkingSet) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        Formulation pairs = all_pairs(dtype, {900, 1, 37, 650}, 5);
        pairs.solve(context(), gaussian(1));
        pairs.expect_optimal(gaussian(1));
    }
}

TEST_P(DualSolver, ChecksSolutionsWithoutAMatrixUnlessItIsCheaper) {
    Formulation pairs = all_pairs(DType::float64, {6000, 6000, 6000}, 70);
    EXPECT_TRUE(pairs.stores_values(context(), gaussian(1)));
    for (Problem& problem : pairs.problems) problem.earlier.support = 100;
    EXPECT_FALSE(pairs.stores_values(context(), gaussian(1)));
    for (Problem& problem : pairs.problems) problem.earlier.support = 12'000;
    EXPECT_TRUE(pairs.stores_values(context(), gaussian(1)));
}

TEST_P(DualSolver, SolvesFoldsAndCostsInOneBatch) {
    Formulation grid = all_pairs(DType::float32, {150, 170}, 70);
    for (const double cost : {0.1, 3.0}) {
        for (Index fold = 0; fold < 3; ++fold) grid.problems.push_back(classifier(0, 1, cost, fold));
    }
    grid.solve(context(), gaussian(1));
    grid.expect_optimal(gaussian(1));
}

TEST_P(DualSolver, SolvesRegressionAndNoveltyDetection) {
    const Matrix points = normal(DType::float64, 600, 2, 1);
    const Problem regression{{0, 0}, [&](int side, Index row) -> Terms {
                                 const double y = side == 0 ? 1 : -1;
                                 return {y * 3, std::sin(2 * points(row, 0)) - y * 0.1};
                             }};
    const Problem novelty{{0, 1}, [](int, Index row) -> Terms { return {1, 0, row < 120 ? 1.0 : 0.0}; }};
    Formulation both(points, {{0, 600}, {600, 0}}, {regression, novelty});
    both.solve(context(), gaussian(0.8));
    both.expect_optimal(gaussian(0.8));
}

TEST_P(DualSolver, HoldsTheSumOfEachGroup) {
    const Matrix points = normal(DType::float64, 700, 2, 1);
    const Problem nu_regression{{0, 0}, [&](int side, Index row) -> Terms {
                                    const double y = side == 0 ? 1 : -1;
                                    return {y, std::sin(2 * points(row, 0)) + std::sin(99.0 * row) / 4,
                                            row < 90 ? y : 0};
                                }};
    Formulation groups(points, {{0, 700}}, {nu_regression});
    groups.solve(context(), gaussian(0.8), {.groups = 2, .bound_factors = {1, 2}});
    groups.expect_optimal(gaussian(0.8));
}

// On a GPU, a lone problem of this size takes wide rounds once SMO has run for some thousands of steps.
TEST_P(DualSolver, SolvesALoneProblemOfEachKind) {
    constexpr Index rows = 1300;
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Matrix points = normal(dtype, rows, 2, 1);
        const auto regression = [&](double cost, Index started) {
            return Problem{{0, 0}, [=](int side, Index row) -> Terms {
                               const double y = side == 0 ? 1 : -1;
                               const double bound = y * cost * (1 + static_cast<double>(row % 3) / 7);
                               return {bound, std::sin(2 * points(row, 0)) + std::sin(99.0 * row) / 4 - y * 0.1,
                                       row < started ? bound : 0};
                           }};
        };
        const Problem novelty{{0, 1}, [](int, Index row) -> Terms { return {1, 0, row < 120 ? 1.0 : 0.0}; }};
        const std::vector<std::pair<Problem, DualOptions>> cases = {{regression(1e-3, 0), {}},
                                                                    {regression(10, 0), {.bound_factors = {1, 4}}},
                                                                    {regression(30, 90), {.groups = 2}},
                                                                    {novelty, {}}};
        for (const auto& [problem, options] : cases) {
            Formulation lone(points, {{0, rows}, {rows, 0}}, {problem});
            lone.solve(context(), gaussian(0.5), options);
            lone.expect_optimal(gaussian(0.5));
        }
    }
}

TEST_P(DualSolver, SanitizeALoneProblemAtALargeCost) {
    Formulation lone = all_pairs(DType::float64, {700, 500}, 3);
    lone.problems = {classifier(0, 1, 300, 0)};
    lone.solve(context(), gaussian(0.3), {.tolerance = 0.01});
    lone.expect_optimal(gaussian(0.3), 0.01);
}

TEST_P(DualSolver, StartsEachBoundFromTheSolutionBefore) {
    Formulation path = all_pairs(DType::float64, {200, 180, 150}, 3);
    path.solve(context(), gaussian(1), {.bound_factors = {1, 2, 16}});
    path.expect_optimal(gaussian(1));
}

// The budget is too small to store the kernel values.
TEST_P(DualSolver, ShrinksALargeProblemToTheSameSolution) {
    Formulation shrunk = all_pairs(DType::float32, {2600, 2400}, 2);
    Formulation whole = shrunk;
    shrunk.solve(context({.max_memory = 2'400'000}), gaussian(1));
    shrunk.expect_optimal(gaussian(1));
    whole.solve(context({.max_memory = 2'400'000}), gaussian(1), {.shrinking = false});
    EXPECT_NE(shrunk.problems[0].coefficients, whole.problems[0].coefficients);
    EXPECT_NEAR(shrunk.problems[0].solution.objective / whole.problems[0].solution.objective, 1, 1e-6);
}

// Large enough for a GPU to spread its passes over many blocks. The linear kernel keeps the check quick.
TEST_P(DualSolver, SanitizeAProblemOfManyVariables) {
    constexpr Index rows = 17'000;
    const Matrix points = normal(DType::float64, rows, 1, 1);
    for (const int groups : {1, 2}) {
        const Problem regression{{0, 0}, [&](int side, Index row) -> Terms {
                                     const double y = side == 0 ? 1 : -1;
                                     const double target = points(row, 0) + std::pow(std::sin(99.0 * row), 999);
                                     return {y, target - y * 0.99, groups == 2 && row < 20 ? y : 0};
                                 }};
        Formulation large(points, {{0, rows}}, {regression});
        large.solve(context({.max_memory = 24'000'000}), linear(), {.tolerance = 0.01, .groups = groups});
        large.expect_optimal(linear(), 0.01);
    }
}

// From one batch with evictions, through several batches, to values that are never stored.
TEST_P(DualSolver, SolvesWithinAnyBudget) {
    for (const Index budget : {12'000'000, 5'000'000, 1'500'000, 700'000}) {
        SCOPED_TRACE(budget);
        Formulation pairs = all_pairs(DType::float32, {420, 400, 380, 390}, 20);
        pairs.solve(context({.max_memory = budget}), gaussian(1));
        pairs.expect_optimal(gaussian(1));
    }
    EXPECT_THAT([&] { all_pairs(DType::float32, {400, 400}, 2).solve(context({.max_memory = 20'000}), gaussian(1)); },
                testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("raise max_memory")));
}

TEST_P(DualSolver, SolvesOnMappedFeatures) {
    for (const ReferenceKernel& kernel : {periodic(2, 3), matern({0.02, 1, 2}, 1.5)}) {
        Formulation pair = all_pairs(DType::float32, {150, 130}, 3);
        pair.solve(context(), kernel);
        pair.expect_optimal(kernel);
    }
}

TEST_P(DualSolver, SolvesOnRowsOfMostlyZeros) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        for (const double offset : {0, 1000}) {
            const Matrix noise = normal(dtype, 300, 50, 1);
            const Matrix points = generate(dtype, 300, 50, [&](Index i, Index k) {
                return (noise(i, k) > 1.4 ? noise(i, k) / 2 : 0) + (k == 7 ? offset : 0);
            });
            for (const ReferenceKernel& kernel : {gaussian(1.5), offset == 0 ? linear() : gaussian(3)}) {
                Formulation pair(points, {{0, 160}, {160, 140}}, {classifier(0, 1, 2)});
                pair.solve(context(), kernel);
                pair.expect_optimal(kernel);
            }
        }
    }
}

TEST_P(DualSolver, MeetsATightTolerance) {
    Formulation pair = all_pairs(DType::float64, {700, 600}, 4);
    pair.solve(context(), polynomial(2, 0.5, 1), {.tolerance = 1e-8});
    pair.expect_optimal(polynomial(2, 0.5, 1), 1e-8);
}

TEST_P(DualSolver, StopsAtItsCapAndSaysHowFarItGot) {
    Formulation pair = all_pairs(DType::float64, {200, 200}, 4);
    pair.solve(context(), gaussian(1), {.max_steps = 7});
    EXPECT_EQ(pair.problems[0].solution.steps, 7);
    EXPECT_GT(pair.problems[0].solution.violation, 0.1);
    pair.expect_optimal(gaussian(1), infinity);
}

TEST_P(DualSolver, EndsWhenTheToleranceIsBelowRounding) {
    Formulation pair = all_pairs(DType::float32, {90, 80}, 4);
    pair.solve(context(), gaussian(1), {.tolerance = 1e-300});
    EXPECT_LT(pair.problems[0].solution.steps, 1'000'000);
    pair.expect_optimal(gaussian(1), 1e-6);
}

TEST_P(DualSolver, RepeatsToTheBit) {
    Formulation first = all_pairs(DType::float32, {800, 700, 600}, 8);
    Formulation second = first;
    first.solve(context(), gaussian(1));
    second.solve(context(), gaussian(1));
    for (int i = 0; i < 3; ++i) EXPECT_EQ(first.problems[i].coefficients, second.problems[i].coefficients);
}

TEST_P(DualSolver, SanitizeStoredAndRecomputedValues) {
    for (const Index budget : {400'000, 70'000}) {
        Formulation pairs = all_pairs(DType::float32, {110, 70, 3}, 3);
        pairs.solve(context({.max_memory = budget}), gaussian(1), {.tolerance = 0.2});
        pairs.expect_optimal(gaussian(1), 0.2);
    }
}

INSTANTIATE_TEST_SUITE_P(, DualSolver, testing::ValuesIn(all_backends()), backend_name);

}  // namespace
}  // namespace mercer::test
