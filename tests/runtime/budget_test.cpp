#include "runtime/budget.hpp"

#include <gmock/gmock.h>

#include "core/retry.hpp"
#include "ops/device/backend.hpp"
#include "support/thread_ranks.hpp"

namespace mercer {
namespace {

constexpr Index gigabyte = Index{1} << 30;
constexpr DeviceMemory idle = {64 * gigabyte, 60 * gigabyte};
constexpr DeviceMemory crowded = {64 * gigabyte, 4 * gigabyte};

TEST(Budget, FollowsWhatIsAvailableOnlyOnceThatIsShort) {
    const ContextOptions options{.threads = 16};
    EXPECT_EQ(gpu_budget(idle, {options}).working, 32 * gigabyte);
    EXPECT_EQ(gpu_budget({64 * gigabyte, 45 * gigabyte}, {options}).working, 32 * gigabyte);
    EXPECT_EQ(gpu_budget(crowded, {options}).working, 3 * gigabyte);
    EXPECT_EQ(host_budget(crowded, 16, {options}).working, 3 * gigabyte);
    EXPECT_LT(gpu_budget(crowded, {{.max_memory = 20 * gigabyte}}).limit, 4 * gigabyte);
}

TEST(Budget, AFewOfTheCoresGetThatPartOfThePlanButMayHoldAllTheirData) {
    const MemoryBudget budget = host_budget(idle, 16, {{.threads = 2}});
    EXPECT_EQ(budget.working, 4 * gigabyte);
    EXPECT_GT(budget.limit, 50 * gigabyte);
    EXPECT_THAT(budget.cache, testing::AllOf(testing::Gt(gigabyte), testing::Le(2'000'000'000)));
}

TEST(Budget, RanksDivideADevice) {
    const ContextOptions options{.threads = 16};
    EXPECT_EQ(host_budget(idle, 16, {options, 4}).working, 8 * gigabyte);
    EXPECT_EQ(gpu_budget(idle, {options, 4}).working, 8 * gigabyte);
}

TEST(Budget, WhatIsGivenReplacesTheDefault) {
    EXPECT_EQ(host_budget(idle, 16, {{.threads = 1, .max_memory = 9 * gigabyte}}).cache, 9 * gigabyte);
    EXPECT_EQ(host_budget(idle, 16, {{.threads = 1, .max_cache = 9 * gigabyte}}).cache, 9 * gigabyte);
    EXPECT_EQ(host_budget(idle, 16, {{.threads = 1, .max_cache = 1000}}).cache, 1000);
}

Index working_bytes(const Context& context) { return context.impl().backend_for({})->memory_budget(); }

TEST(Retries, AFailedAllocationGetsSmallerPlansAndARefusalDoesNot) {
    const Context context({.device = "cpu", .max_memory = gigabyte});
    const auto needs_a_small_plan = [](const Context& attempt) {
        if (working_bytes(attempt) > gigabyte / 4) throw AllocationFailure("full");
        return working_bytes(attempt);
    };
    EXPECT_EQ(with_retries(context, needs_a_small_plan), gigabyte / 8);
    EXPECT_EQ(working_bytes(context), gigabyte);

    int tries = 0;
    const auto refused = [&](const Context&) { throw OutOfMemory(std::to_string(++tries)); };
    EXPECT_THROW(with_retries(context, refused), OutOfMemory);
    EXPECT_EQ(tries, 1);
}

TEST(Retries, AllRanksStartAgainWhenOneFails) {
    on_every_rank([](const std::shared_ptr<const Transport>& transport) {
        const Context context({.device = "cpu", .max_memory = gigabyte, .transport = transport});
        const Index total = together_with_retries(context, [](const Context& attempt, const Communicator& ranks) {
            if (ranks.rank() == 1 && working_bytes(attempt) == gigabyte) throw AllocationFailure("full");
            return ranks.total(working_bytes(attempt));
        });
        EXPECT_EQ(total, rank_count * gigabyte / 2);
    });
}

}  // namespace
}  // namespace mercer
