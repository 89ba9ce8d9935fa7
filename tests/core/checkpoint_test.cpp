#include "core/checkpoint.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/svm.hpp"
#include "support/thread_ranks.hpp"

namespace mercer {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct MemoryStore final : CheckpointStore {
    std::string name() const override { return "memory"; }
    std::string load() const override { return bytes; }
    void save(std::string_view given) const override {
        bytes = given;
        ++saves;
    }

    mutable std::string bytes;
    mutable int saves = 0;
};

Checkpoint open(const Context& context, double parameter) {
    return {context.impl(), [&](Fingerprint& fit) { fit.add(parameter); }};
}

TEST(Checkpoint, GivesItsStateBackToTheSameFitAlone) {
    const auto store = std::make_shared<MemoryStore>();
    const Context context({.checkpoint = store});
    Checkpoint first = open(context, 1);
    first.save({{"a", {1, 2}}, {"b", {}}});
    first.save({{"a", {3}}});
    EXPECT_EQ(open(context, 1).state(), (CheckpointState{{"a", {3}}, {"b", {}}}));
    EXPECT_THAT([&] { open(context, 2); }, ThrowsMessage<InvalidArgument>(HasSubstr("other data")));
}

TEST(Checkpoint, MustBeAskedForOnEveryRank) {
    on_every_rank([](const std::shared_ptr<const Transport>& transport) {
        const Context context(
            {.transport = transport, .checkpoint = transport->rank() == 0 ? std::make_shared<MemoryStore>() : nullptr});
        EXPECT_THAT([&] { open(context, 1); },
                    ThrowsMessage<InvalidArgument>(HasSubstr("whether there is a checkpoint")));
    });
}

TEST(Checkpoint, RefusesEveryChangedByteAndEveryCut) {
    const auto store = std::make_shared<MemoryStore>();
    const Context context({.checkpoint = store});
    open(context, 1).save({{"weights", {1, 2, 3}}});
    const std::string whole = store->bytes;
    for (std::size_t i = 0; i < whole.size(); ++i) {
        store->bytes = whole;
        store->bytes[i] ^= 4;
        EXPECT_THROW(open(context, 1), FormatError) << i;
        store->bytes = whole.substr(0, std::max<std::size_t>(i, 1));
        EXPECT_THROW(open(context, 1), FormatError) << i;
    }
}

/// Stops a fit a few saves short of its end. With one at every step, the saves of the next run count the steps that
/// were left.
void expect_to_resume(const GaussianProcessOptions& options, int saves_left) {
    constexpr Index rows = 400;
    RandomBits bits(0);
    std::vector<double> x(2 * rows);
    std::vector<double> y(rows);
    for (double& value : x) value = 4 * uniform(bits);
    for (Index i = 0; i < rows; ++i) y[i] = std::sin(x[2 * i]) * x[2 * i + 1] + 0.1 * standard_normal(bits);
    const auto run = [&](const std::shared_ptr<MemoryStore>& store, int most_saves) {
        store->saves = 0;
        const Context context({.device = "cpu",
                               .should_stop = [&] { return store->saves >= most_saves; },
                               .checkpoint = store,
                               .checkpoint_seconds = 0});
        return predict(Context(), fit(context, {x.data(), rows, 2}, {y.data(), rows, 1}, options), {x.data(), 20, 2});
    };
    const auto uninterrupted = std::make_shared<MemoryStore>();
    const Matrix expected = run(uninterrupted, INT32_MAX);

    const auto store = std::make_shared<MemoryStore>();
    EXPECT_THROW(run(store, uninterrupted->saves - saves_left), Cancelled);
    const Matrix resumed = run(store, INT32_MAX);
    EXPECT_LT(store->saves, uninterrupted->saves * 3 / 4);
    for (Index i = 0; i < resumed.rows(); ++i) EXPECT_NEAR(resumed(i, 0), expected(i, 0), 1e-3);
}

TEST(Checkpoint, ResumesTheSearchOfAProcess) { expect_to_resume({.learn_noise = true, .restarts = 2}, 4); }

TEST(Checkpoint, ResumesConjugateGradients) {
    expect_to_resume({.kernel = Kernel::gaussian(0.1),
                      .alpha = {0.01},
                      .learn_kernel = false,
                      .solver = LinearSolver::cg,
                      .tol = 1e-8},
                     4);
}

/// The problem is large enough to shrink, so most of its rounds are those of a smaller one.
void expect_svm_to_resume(const std::shared_ptr<const Transport>& transport) {
    const Communicator ranks(transport);
    const Index rows = ranks.share_of(15'000).count;
    RandomBits bits(ranks.rank());
    std::vector<double> x(3 * rows);
    std::vector<Label> labels(rows);
    for (double& value : x) value = standard_normal(bits);
    for (Index i = 0; i < rows; ++i) labels[i] = x[3 * i] * x[3 * i + 1] + 0.3 * standard_normal(bits) > 0 ? 1 : 0;
    const auto run = [&](const std::shared_ptr<MemoryStore>& store, int most_saves) {
        const Context context({.device = "cpu",
                               .threads = 1,
                               .should_stop = [&] { return store->saves >= most_saves; },
                               .transport = transport,
                               .checkpoint = store,
                               .checkpoint_seconds = 0});
        return fit(context, MatrixView(x.data(), rows, 3), labels, SvcOptions{.C = 10}).parts().summary;
    };
    const auto uninterrupted = std::make_shared<MemoryStore>();
    const FitSummary expected = run(uninterrupted, INT32_MAX);

    const auto store = std::make_shared<MemoryStore>();
    const int saves = ranks.each(uninterrupted->saves).front();
    EXPECT_THROW(run(store, saves * 9 / 10), Cancelled);
    const FitSummary resumed = run(store, INT32_MAX);
    EXPECT_LT(resumed.iterations.front(), expected.iterations.front() / 2);
    EXPECT_NEAR(resumed.objectives.front() / expected.objectives.front(), 1, 1e-6);
}

TEST(Checkpoint, ResumesAShrunkSvm) { expect_svm_to_resume(nullptr); }

TEST(Checkpoint, ResumesAShrunkSvmOnSeveralRanks) { on_every_rank(expect_svm_to_resume); }

}  // namespace
}  // namespace mercer
