#include "core/communicator.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <numeric>
#include <thread>

#include "mercer/context.hpp"
#include "mercer/kernel_sum.hpp"
#include "mercer/mean_shift.hpp"

namespace mercer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int rank_count = 3;

/// Where threads that play ranks leave their bytes for each other.
struct Board {
    std::barrier<> meeting{rank_count};
    std::array<std::span<const std::byte>, rank_count> posts;
};

class ThreadTransport final : public Transport {
public:
    ThreadTransport(Board& board, int rank) : board_(board), rank_(rank) {}

    int rank() const override { return rank_; }
    int size() const override { return rank_count; }
    int local_rank() const override { return rank_; }
    int local_size() const override { return rank_count; }

    void all_gather(std::span<const std::byte> own, std::span<const std::int64_t> sizes,
                    std::span<std::byte> all) const override {
        EXPECT_EQ(std::ssize(own), sizes[rank_]);
        board_.posts[rank_] = own;
        board_.meeting.arrive_and_wait();
        for (auto next = all.begin(); const auto post : board_.posts) next = std::ranges::copy(post, next).out;
        board_.meeting.arrive_and_wait();
    }

    void sum(std::span<double> values) const override {
        std::vector<double> all(rank_count * values.size());
        all_gather(std::as_bytes(values), std::vector<std::int64_t>(rank_count, values.size_bytes()),
                   std::as_writable_bytes(std::span(all)));
        std::ranges::fill(values, 0);
        for (std::size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
    }

private:
    Board& board_;
    int rank_;
};

void on_every_rank(const std::function<void(const std::shared_ptr<const Transport>&)>& work) {
    Board board;
    std::array<std::jthread, rank_count> threads;
    for (int rank = 0; rank < rank_count; ++rank)
        threads[rank] = std::jthread([&, rank] { work(std::make_shared<const ThreadTransport>(board, rank)); });
}

TEST(Communicator, ReducesAndGathersInTheOrderOfTheRanks) {
    on_every_rank([](const auto& transport) {
        const Communicator ranks(transport);
        const int rank = ranks.rank();
        EXPECT_EQ(ranks.sum_of(rank + 0.5), 4.5);
        EXPECT_EQ(ranks.max_of(rank == 1 ? 7 : -1), 7);
        EXPECT_THAT(ranks.gather(std::vector(rank, 10 * rank)), ElementsAre(10, 20, 20));
        EXPECT_EQ(ranks.place_of(rank + 1), (Range{rank * (rank + 1) / 2, rank + 1}));
        EXPECT_EQ(ranks.total(ranks.share_of(100).count), 100);
    });
}

TEST(Communicator, ThrowsOneRanksErrorOnAllAndStaysUsable) {
    on_every_rank([](const auto& transport) {
        const Communicator ranks(transport);
        for (const int exchanges_left : {0, 2}) {
            const auto inner = [&] {
                if (ranks.rank() > 0) throw FileError(ranks.rank() == 1 ? "first" : "second");
                for (int i = 0; i < exchanges_left; ++i) ranks.sum_of(1);
            };
            EXPECT_THAT([&] { ranks.together([&] { ranks.together(inner); }); },
                        ThrowsMessage<FileError>("rank 1: first"));
        }
        EXPECT_THAT([&] { ranks.together([] { throw OutOfMemory("everywhere"); }); },
                    ThrowsMessage<OutOfMemory>("everywhere"));
        EXPECT_EQ(ranks.total(1), rank_count);
    });
}

TEST(Communicator, NoticesRanksThatAreOutOfStep) {
    on_every_rank([](const auto& transport) {
        const Communicator ranks(transport);
        std::vector<double> values(ranks.rank() == 2 ? 2 : 1);
        EXPECT_THAT([&] { ranks.together([&] { ranks.sum(values); }); },
                    ThrowsMessage<Error>(HasSubstr("out of step")));
    });
}

TEST(Transport, OfTheCallersOwnShardsASumAndIsRefusedByMeanShift) {
    on_every_rank([](const auto& transport) {
        const Context context({.device = "cpu", .transport = transport});
        const double point = transport->rank() + 1;
        const MatrixView own(&point, 1, 1);
        EXPECT_EQ(kernel_sum(context, own, own, std::nullopt, {Kernel::linear()})(0, 0), point * (1 + 2 + 3));
        EXPECT_THAT([&] { fit(context, own, MeanShiftOptions()); },
                    ThrowsMessage<InvalidArgument>(HasSubstr("cannot be sharded")));
    });
}

}  // namespace
}  // namespace mercer
