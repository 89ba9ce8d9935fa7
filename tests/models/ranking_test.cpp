#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "models/ranking/swept_pairs.hpp"

namespace mercer::test {
namespace {

struct Sweeps {
    const char* name;
    Index rows;
    std::function<double(Index row, double noise)> grade;
    std::function<double(Index row, double noise)> score;
    Index queries = 1;
};

double three_grades(Index /*row*/, double noise) { return noise < -0.5 ? 0 : noise < 0.5 ? 1 : 2; }
double as_it_is(Index /*row*/, double noise) { return noise; }

std::vector<Sweeps> cases() {
    return {
        {"three_grades", 5000, three_grades, as_it_is},
        {"all_grades_differ", 4500, as_it_is, [](Index, double noise) { return 3 * noise; }},
        {"equal_scores", 4500, three_grades, [](Index, double) { return 0.0; }},
        {"scores_within_a_cell", 4500, three_grades, [](Index row, double) { return row % 2 == 0 ? 0 : 0.1249; }},
        {"wide_scores", 3000, as_it_is, [](Index, double noise) { return 1e3 * noise; }},
        {"outliers", 3000, three_grades, [](Index row, double noise) { return (row % 500 == 0 ? 1e100 : 1) * noise; }},
        {"an_offset", 3000, three_grades, [](Index, double noise) { return 1e9 + noise; }},
        {"few_preferred", 40'000, [](Index row, double) { return row < 50 ? static_cast<double>(row) : -1; }, as_it_is},
        {"many_queries", 3000, three_grades, as_it_is, 700},
    };
}

class SweptPairsTest : public testing::TestWithParam<Sweeps> {};

TEST_P(SweptPairsTest, SanitizeAndMatchEveryPair) {
    const Sweeps& given = GetParam();
    std::mt19937_64 engine(given.rows);
    std::normal_distribution<double> normal;
    std::vector<double> grades;
    std::vector<double> scores;
    std::vector<std::int64_t> qid;
    for (Index row = 0; row < given.rows; ++row) {
        grades.push_back(given.grade(row, normal(engine)));
        scores.push_back(given.score(row, normal(engine)));
        qid.push_back(static_cast<std::int64_t>(engine() % given.queries));
    }
    const Preferences preferences(grades, qid);

    long double loss = 0;
    std::vector<long double> expected(given.rows);
    for (Index i = 0; i < given.rows; ++i) {
        long double row_loss = 0;
        for (const Index j : numbers_in(preferences.partners[i].lower)) {
            const double lead = scores[i] - scores[j];
            row_loss += std::max(-lead, 0.0) + std::log1p(std::exp(-std::abs(lead)));
            const double pull = 1 / (1 + std::exp(lead));
            expected[i] -= pull;
            expected[j] += pull;
        }
        loss += row_loss;
    }

    std::vector<double> derivatives(given.rows);
    const double found = SweptPairs(preferences, preferences.queries, 3, [] {}).evaluate(scores, derivatives);
    EXPECT_NEAR(found, loss, SweptPairs::tolerance * std::max<long double>(loss, preferences.pairs));
    for (Index i = 0; i < given.rows; ++i) {
        const auto& [lower, higher] = preferences.partners[i];
        ASSERT_NEAR(derivatives[i], expected[i], SweptPairs::tolerance * (lower.count + higher.count)) << i;
    }

    std::vector<double> alone(given.rows);
    EXPECT_EQ(SweptPairs(preferences, preferences.queries, 1, [] {}).evaluate(scores, alone), found);
    EXPECT_EQ(alone, derivatives);
}

INSTANTIATE_TEST_SUITE_P(All, SweptPairsTest, testing::ValuesIn(cases()),
                         [](const auto& given) { return given.param.name; });

}  // namespace
}  // namespace mercer::test
