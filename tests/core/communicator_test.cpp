#include "core/communicator.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "mercer/context.hpp"
#include "mercer/kernel_sum.hpp"
#include "mercer/mean_shift.hpp"
#include "support/thread_ranks.hpp"

namespace mercer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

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
        const MatrixView local(&point, 1, 1);
        EXPECT_EQ(kernel_sum(context, local, local, std::nullopt, {Kernel::linear()})(0, 0), point * (1 + 2 + 3));
        EXPECT_THAT([&] { fit(context, local, MeanShiftOptions()); },
                    ThrowsMessage<InvalidArgument>(HasSubstr("cannot be sharded")));
    });
}

}  // namespace
}  // namespace mercer
